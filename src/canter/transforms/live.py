"""A chain with its state, run step by step in NumPy."""

import dataclasses
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from canter.spaces.group import Group
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree, tree_map
from canter.transforms.chain import Chain, numpy_scan
from canter.transforms.transform import Transform


class LiveChain:
    """Follows one group's `frame`, whose arrays a batch of environments overwrites at each step.

    Statistics take in every step as it ends, so the length of a rollout changes nothing.
    """

    def __init__(self, transforms: Sequence[Transform], group: Group, frame: Any) -> None:
        self.raw, self.frame = group, frame
        self.chain = chain = Chain(transforms, group.observation_space, group.action_space)
        self.group = dataclasses.replace(
            group, observation_space=chain.observation_space, action_space=chain.action_space
        )
        self._statistics = chain.init_statistics()
        self._memory = chain.init_memory(frame.first.shape)
        self.look()

    def look(self) -> None:
        """Keep the present, before a step overwrites it."""
        self._raw_view, self.first = _copy(self.frame.view), self.frame.first.copy()
        state = self._statistics, self._memory
        _, self.view = self.chain.observe(np, *state, self._raw_view, self.first)

    def record(self, action: Tree) -> dict[str, Tree]:
        """Return the step that was just taken, by field, and look at what follows it."""
        frame, fields = self.frame, dict[str, Tree]()
        reward, next_view, acted = frame.reward.copy(), _copy(frame.next_view), frame.acted.copy()
        if self.chain.transforms:
            flags = frame.terminated, frame.truncated, self.first, acted, acted
            row = tree_map(
                itemgetter(None), Transition(self._raw_view, action, reward, next_view, *flags)
            )
            self._statistics, self._memory, row, fields = self.chain.process_with_fields(
                np, self._statistics, self._memory, row, numpy_scan
            )
            reward, next_view, fields = tree_map(_only_step, (row.reward, row.next_view, fields))
        step = {
            "obs": self.view.obs,
            "mask": self.view.mask,
            "action": action,
            "reward": reward,
            "next_obs": next_view.obs,
            "next_mask": next_view.mask,
            "first": self.first,
            "acted": acted,
            "fields": fields,
        }
        self.look()
        return step


def _copy(view: View) -> View:
    return View(tree_map(np.array, view.obs), None if view.mask is None else view.mask.copy())


def _only_step(x: np.ndarray) -> np.ndarray:
    # A copy, because a transform may give out an array of its memory or of the frame.
    return x[0].copy()
