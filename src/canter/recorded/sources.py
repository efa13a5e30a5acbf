"""Whatever a user gives as `dataset`, as checked episodes."""

from collections.abc import Sequence
from typing import Any

from canter.envs.actions import usable_actions
from canter.envs.observations import usable_observations
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.recorded.dataset import Dataset
from canter.recorded.minari_files import read_minari
from canter.spaces.group import Group
from canter.spaces.leaves import choice_sizes


def names_files(given: Any) -> bool:
    """Say whether `given` is one Minari id or several, which a spec can hold."""
    ids = given if isinstance(given, list | tuple) and given else [given]
    return all(isinstance(one, str) for one in ids)


def open_datasets(given: Any) -> Sequence[Dataset]:
    if names_files(given):
        return [read_minari(one) for one in ([given] if isinstance(given, str) else given)]
    if isinstance(given, Dataset):
        return [given]
    # A `MinariDataset` says what its spaces are, and a list of episodes doesn't.
    seen, actions = (getattr(given, f"{name}_space", None) for name in ("observation", "action"))
    return [Dataset(given, seen, actions)]


def declared_group(dataset: Dataset, spec: EnvSpec) -> Group | None:
    """Return the spaces that `dataset` states, as Canter would hold an environment's."""
    if dataset.observation_space is None or dataset.action_space is None:
        return None
    try:
        seen = usable_observations(dataset.observation_space, spec.drop_observations, None)
        actions = usable_actions(dataset.action_space)
    except InputError as error:
        raise InputError(f"{dataset.name}: {error}") from None
    return Group(seen, actions, masked=dataset.has_masks() and bool(choice_sizes(actions)))
