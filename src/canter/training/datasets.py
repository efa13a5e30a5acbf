"""A spec's `dataset`, as episodes that fit the run."""

from collections.abc import Mapping, Sequence
from typing import Any

from canter.errors import InputError
from canter.recorded.dataset import Dataset
from canter.recorded.sources import declared_group, open_datasets
from canter.spaces.alike import require_same_spaces
from canter.spaces.group import SOLO, Group, is_solo
from canter.spaces.transition import Transition
from canter.training.spec import Spec
from canter.training.spec_file import is_stand_in
from canter.transforms.transform import Transform, snake_name


def datasets_of(spec: Spec, live: Any) -> Sequence[Dataset]:
    """Open what the spec names, or else `live`, which it can't."""
    if live is None and is_stand_in(spec.dataset):
        raise InputError(
            "This run's dataset was given as arrays, which a spec can't hold. Give it again from "
            "Python, as in canter.resume(run, dataset=...)."
        )
    return open_datasets(spec.dataset if live is None else live)


def episodes_of(
    datasets: Sequence[Dataset], spec: Spec, groups: Mapping[str, Group]
) -> list[Transition]:
    """Return every episode in arrays `[time, ...]`, or refuse those that don't fit `groups`."""
    if not is_solo(groups):
        raise InputError("A data set holds one agent's episodes, and this environment has several.")
    for kind in (type(transform) for transform in spec.transforms):
        if kind.act is not Transform.act:
            raise InputError(
                f"A data set holds the environment's own actions, and the transform "
                f"{snake_name(kind)} can't be undone to find the policy's. Leave it out."
            )
    for dataset in datasets:
        if declared := declared_group(dataset, spec.env):
            require_same_spaces(groups, {SOLO: declared}, dataset.name)
    return [episode for dataset in datasets for episode in dataset.steps(groups[SOLO])]
