"""Whether a policy fits an environment other than the one that it was made for."""

from collections.abc import Mapping
from typing import Any

from gymnasium.spaces import Box, Space

from canter.errors import InputError
from canter.spaces.group import Group
from canter.spaces.leaves import leaves


def require_same_spaces(known: Mapping[str, Group], new: Mapping[str, Group], subject: str) -> None:
    if known.keys() != new.keys():
        raise InputError(f"{subject} has the agents {list(new)}, but the policy has {list(known)}.")
    for name, ours in known.items():
        theirs = new[name]
        alike = {
            "observation_space": _layout(ours.observation_space)
            == _layout(theirs.observation_space),
            "action_space": ours.action_space == theirs.action_space,
        }
        for key in (key for key in alike if not alike[key]):
            raise InputError(
                f"{subject} has the {key} {getattr(theirs, key)}, "
                f"but the policy's is {getattr(ours, key)}."
            )
        if ours.agents != theirs.agents:
            raise InputError(
                f"{subject} has the agents {theirs.agents}, but the policy has {ours.agents}."
            )
        if ours.masked and not theirs.masked:
            raise InputError(f"{subject} gives no mask of legal actions, but the policy needs one.")


def _layout(space: Space) -> list[Any]:
    """Leave out the bounds of a `Box`, which often come from the data, held out or not."""
    return [
        (x.path, (x.shape, x.space.dtype) if isinstance(x.space, Box) else x.space)
        for x in leaves(space)
    ]
