"""What a batch that is stepped by hand returns, and how single steps are joined into it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from canter.envs.contract import Episode
from canter.spaces.trees import Array, Tree, tree_map


class Rollout(NamedTuple):
    """Steps in new arrays: `[time, env, ...]` from `rollout`, and `[env, ...]` from `step`.

    With several agents, each is `{agent: array}`, also inside `info` and `fields`.
    """

    obs: Tree
    mask: Tree
    """The flat mask of legal actions, or `None`."""
    action: Tree
    reward: Tree
    next_obs: Tree
    """What truly followed: at an episode's end, its last observation and not the reset's."""
    next_mask: Tree
    first: Tree
    """`obs` begins the agent's episode."""
    acted: Tree
    """The agent took this step. Other rows mean nothing, but for rewards and ends off turn."""
    fields: dict[str, Tree]
    """What transforms add, such as `step_count`."""
    terminated: Tree
    """As given: with several agents, under a group's name or `__all__` too if it was given so."""
    truncated: Tree
    reset: Array
    """The whole copy was reset after the step."""
    group_reset: dict[str, Array]
    """The group was reset after the step, alone or with its copy."""
    info: dict[str, Tree]
    """The keys that were asked for. A missing number is NaN, and anything else missing `None`."""
    episodes: list[Episode]
    """Those that ended, with the environment's own returns."""


def stack(steps: Sequence[Rollout]) -> Rollout:
    """Join single steps along a new axis of time, all but their `info`."""
    columns: dict[str, Any] = dict(zip(Rollout._fields, zip(*steps, strict=True), strict=True))
    episodes = [episode for ended in columns.pop("episodes") for episode in ended]
    del columns["info"]
    for name in ("terminated", "truncated"):
        if isinstance(last := columns[name][-1], dict):
            # A group's or the root's key is there from the first step that gives it.
            down = dict.fromkeys(last, np.zeros_like(steps[0].reset))
            columns[name] = [down | flags for flags in columns[name]]
    arrays = {name: tree_map(lambda *xs: np.array(xs), *rows) for name, rows in columns.items()}
    return Rollout(**arrays, info={}, episodes=episodes)


def info_arrays(steps: Sequence[Rollout], keys: Sequence[str], agents: Sequence[str]) -> Tree:
    """Return each key's array `[time, env, ...]`, by agent if `agents` has any."""
    shape, arrays = (len(steps), len(steps[0].reset)), dict[str, Tree]()
    for key in keys:
        values = [value for step in steps for value in step.info[key]]
        each = {agent: _array([(x or {}).get(agent) for x in values], shape) for agent in agents}
        arrays[key] = each or _array(values, shape)
    return arrays


def _array(values: list[Any], shape: tuple[int, int]) -> np.ndarray:
    """Return numbers of one shape as such, and anything else as objects."""
    given = [value for value in values if value is not None]
    kinds = {_numeric_shape(value) for value in given} or {()}
    if len(kinds) > 1 or (own := kinds.pop()) is None:
        return np.fromiter(values, object, len(values)).reshape(shape)
    missing = np.full(own, np.nan)
    return np.array([missing if x is None else x for x in values]).reshape(shape + own)


def _numeric_shape(value: Any) -> tuple[int, ...] | None:
    numeric = isinstance(value, int | float | np.generic | np.ndarray)
    return np.shape(value) if numeric and np.asarray(value).dtype.kind in "biuf" else None
