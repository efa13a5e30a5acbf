"""Hindsight relabelling (Andrychowicz et al., 2017): an episode, retold with goals that it reached.

A copy runs from the episode's start to a step drawn at random, whose achieved goal it is given. So
every step's goal lies in its future, as in the paper, and a copy is an episode like any other.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.errors import InputError
from canter.spaces.transition import Transition, View
from canter.spaces.trees import tree_map

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"

Call = Callable[..., Any]
"""Calls a method of the environment, by its name."""


def require_goals(space: Space, call: Call | None) -> None:
    parts = space.spaces if isinstance(space, spaces.Dict) else {}
    shapes = {getattr(parts.get(key), "shape", None) for key in (ACHIEVED, DESIRED)}
    if None in shapes or len(shapes) > 1:
        raise InputError(
            f"hindsight needs a Dict observation with {ACHIEVED!r} and {DESIRED!r}, two arrays of "
            f"one shape, but the space is {space}."
        )
    if call is None or not call("has_wrapper_attr", "compute_reward"):
        raise InputError(
            "hindsight needs a Gymnasium environment with the method "
            "`compute_reward(achieved_goal, desired_goal, info)`."
        )


def relabel(
    episode: Transition, copies: int, call: Call, rng: np.random.Generator
) -> list[Transition]:
    """Return `copies` of an episode of arrays `[time, ...]`, each with a goal of its own."""
    achieved, desired = episode.next_view.obs[ACHIEVED], episode.view.obs[DESIRED]
    # One from each equal part of the episode, so that they seldom repeat.
    ends = ((np.arange(copies) + rng.random(copies)) / copies * len(achieved)).astype(int) + 1
    goals = [achieved[end - 1 : end].astype(desired.dtype).repeat(end, 0) for end in ends]
    reached = np.concatenate([achieved, *(achieved[:end] for end in ends)])
    paid = _rewards(call, reached, np.concatenate([desired, *goals]))
    real, *rewards = np.split(paid, np.cumsum([len(achieved), *ends[:-1]]))
    _require_same(real, episode.reward, paid)
    stops = call("has_wrapper_attr", "compute_terminated") and np.all(
        call("compute_terminated", achieved[-1], achieved[-1], {})
    )
    return [_retell(episode, *pair, bool(stops)) for pair in zip(goals, rewards, strict=True)]


def _retell(episode: Transition, goal: np.ndarray, reward: np.ndarray, stops: bool) -> Transition:
    """If the environment `stops` at a goal, so does the copy: when first paid as it is there."""
    end = (reward == reward[-1]).argmax() + 1 if stops else len(reward)
    copy, last = tree_map(lambda x: x[:end], episode), np.arange(end) == end - 1

    def aimed(view: View) -> View:
        return view._replace(obs=view.obs | {DESIRED: goal[:end]})

    return copy._replace(
        view=aimed(copy.view),
        next_view=aimed(copy.next_view),
        reward=reward[:end],
        terminated=copy.terminated | (last & stops),
        truncated=last,
    )


def _rewards(call: Call, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
    paid = np.asarray(call("compute_reward", achieved, desired, [{}] * len(desired)), np.float32)
    if paid.size != len(desired) or not np.isfinite(paid).all():
        raise InputError(
            f"hindsight gave `compute_reward` {len(desired)} pairs of goals, along a first axis, "
            f"and needs a finite reward for each, but got {paid!r:.80}."
        )
    return paid.ravel()


def _require_same(computed: np.ndarray, real: np.ndarray, known: np.ndarray) -> None:
    """A few may be another of the `known` rewards, where rounding crosses a threshold."""
    close = functools.partial(np.isclose, rtol=1e-3, atol=1e-4)
    wrong = ~close(computed, real)
    if wrong.sum() > 1 + len(real) / 10 or not all(close(known, x).any() for x in real[wrong]):
        raise InputError(
            f"hindsight needs `compute_reward` to give what `step` pays, but it gives "
            f"{computed[wrong][0]:g} for a step that paid {real[wrong][0]:g}. Is a wrapper or "
            "`frame_skip` changing the rewards?"
        )
