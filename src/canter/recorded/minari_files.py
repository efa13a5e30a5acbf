"""Minari's data sets, in its folder on this machine. Nothing is downloaded."""

import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from canter.errors import InputError, require_extra
from canter.recorded.dataset import Dataset
from canter.spaces.group import Group


def folder_of(dataset_id: str) -> Path:
    require_extra("minari", "minari")
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(
            f"{dataset_id!r} is not a Minari id, such as 'expert-v0' or 'cartpole/expert-v0'."
        ) from None
    return get_dataset_path(dataset_id)


def read_minari(dataset_id: str) -> Dataset:
    folder, name = folder_of(dataset_id), f"The data set {dataset_id}"
    from minari import load_dataset
    from minari.dataset.minari_storage import MinariStorage

    if not folder.is_dir():
        raise InputError(
            f"There is no data set {dataset_id} at {folder}. Make it with `canter record`, or "
            f"fetch a published one with `minari download {dataset_id}`."
        )
    try:
        # Minari would find missing spaces by importing whatever the file names.
        notes = MinariStorage.read_raw_metadata(folder / "data")
        if not {"observation_space", "action_space"} <= notes.keys():
            raise ValueError("it doesn't state its spaces")
        stored = load_dataset(dataset_id, download=False)
        episodes = list(stored)
    except (OSError, LookupError, ValueError, RuntimeError, AssertionError) as error:
        raise InputError(f"{name} is damaged or cut short: {error}. It is at {folder}.") from None
    if (steps := sum(map(len, episodes))) < stored.total_steps:
        raise InputError(f"{name} is cut short: it has {steps} of {stored.total_steps} steps.")
    return Dataset(episodes, stored.observation_space, stored.action_space, name)


def require_free(dataset_id: str) -> Path:
    """Return the folder that a new data set will have."""
    if (folder := folder_of(dataset_id)).exists():
        raise InputError(f"There is a data set {dataset_id} at {folder}. Choose another id.")
    return folder


def write_minari(
    dataset_id: str, episodes: Sequence[dict[str, Any]], group: Group, **about: Any
) -> Path:
    """Write a new data set, and return its folder. `about` goes to Minari."""
    folder = require_free(dataset_id)
    from minari import create_dataset_from_buffers
    from minari.data_collector import EpisodeBuffer

    try:
        with warnings.catch_warnings():
            # It asks for an author, an address and a link, which only a published set needs.
            warnings.filterwarnings("ignore", category=UserWarning, module="minari")
            create_dataset_from_buffers(
                dataset_id,
                [EpisodeBuffer(**episode) for episode in episodes],
                observation_space=group.observation_space,
                action_space=group.action_space,
                jpeg_encoding=False,  # By default it would blur images.
                **about,
            )
    except BaseException as error:
        if "already exists" not in str(error):  # Or else another process has just made it.
            shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder
