"""Spaces and groups as JSON, so that a policy loads without its environment."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.spaces.group import Group


def describe_group(group: Group) -> dict[str, Any]:
    state = group.privileged_space
    return {
        "observation_space": _describe(group.observation_space),
        "action_space": _describe(group.action_space),
        "agents": list(group.agents),
        "masked": group.masked,
        "parameter_mask": group.parameter_mask and [list(row) for row in group.parameter_mask],
        "turn_based": group.turn_based,
        "privileged_space": None if state is None else _describe(state),
    }


def rebuild_group(description: dict[str, Any]) -> Group:
    state, uses = description["privileged_space"], description["parameter_mask"]
    return Group(
        _rebuild(description["observation_space"]),
        _rebuild(description["action_space"]),
        tuple(description["agents"]),
        description["masked"],
        uses and tuple(map(tuple, uses)),
        turn_based=description["turn_based"],
        privileged_space=None if state is None else _rebuild(state),
    )


def _describe(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"kind": "dict", "parts": [[key, _describe(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "tuple", "parts": [_describe(part) for part in space]}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "multi_binary", "n": np.asarray(space.n).tolist()}
    dtype = space.dtype.name
    if isinstance(space, spaces.Discrete):
        return {"kind": "discrete", "n": int(space.n), "start": int(space.start), "dtype": dtype}
    if isinstance(space, spaces.MultiDiscrete):
        n, start = space.nvec.tolist(), space.start.tolist()
        return {"kind": "multi_discrete", "n": n, "start": start, "dtype": dtype}
    bounds = {"low": _compact(space.low), "high": _compact(space.high)}
    return {"kind": "box", "shape": list(space.shape), "dtype": dtype, **bounds}


def _compact(bound: np.ndarray) -> Any:
    return bound.flat[0].item() if np.unique(bound).size == 1 else bound.tolist()


def _rebuild(given: dict[str, Any]) -> Space:
    match given["kind"]:
        case "dict":
            return spaces.Dict([(key, _rebuild(part)) for key, part in given["parts"]])
        case "tuple":
            return spaces.Tuple(map(_rebuild, given["parts"]))
        case "multi_binary":
            return spaces.MultiBinary(given["n"])
        case "discrete":
            return spaces.Discrete(given["n"], start=given["start"], dtype=given["dtype"])
        case "multi_discrete":
            return spaces.MultiDiscrete(given["n"], start=given["start"], dtype=given["dtype"])
    low, high = (np.full(given["shape"], given[key], given["dtype"]) for key in ("low", "high"))
    return spaces.Box(low, high, dtype=given["dtype"])
