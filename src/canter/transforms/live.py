"""A chain with its state, run step by step in NumPy."""

import dataclasses
import functools
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from canter.spaces.group import Group
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree, tree_map
from canter.transforms.chain import Chain, numpy_scan
from canter.transforms.transform import Transform

RECORDED = "obs", "mask", "action", "reward", "next_obs", "next_mask", "first", "acted", "fields"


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
        bare = isinstance(frame.view.obs, np.ndarray)
        self._copy: Any = np.ndarray.copy if bare else functools.partial(tree_map, np.ndarray.copy)
        self.look()

    def look(self) -> None:
        """Keep the present, before a step overwrites it."""
        obs, mask, _ = self.frame.view
        self.obs, self.mask = self._copy(obs), None if mask is None else mask.copy()
        self.first = self.frame.first.copy()
        if self.chain.transforms:
            self._raw_view, state = View(self.obs, self.mask), (self._statistics, self._memory)
            self.obs, self.mask, _ = self.chain.observe(np, *state, self._raw_view, self.first)[1]

    def record(self, action: Tree) -> tuple[Tree, ...]:
        """Return the `RECORDED` of the step that was just taken, and look at what follows it."""
        frame = self.frame
        fields: dict[str, Tree] = {}
        reward, acted = frame.reward.copy(), frame.acted.copy()
        obs, mask, _ = frame.next_view
        obs, mask = self._copy(obs), None if mask is None else mask.copy()
        if self.chain.transforms:
            flags = frame.terminated, frame.truncated, self.first, acted, acted
            raw = Transition(self._raw_view, action, reward, View(obs, mask), *flags)
            self._statistics, self._memory, row, fields = self.chain.process_with_fields(
                np, self._statistics, self._memory, tree_map(itemgetter(None), raw), numpy_scan
            )
            reward, view, fields = tree_map(_only_step, (row.reward, row.next_view, fields))
            obs, mask = view.obs, view.mask
        step = self.obs, self.mask, action, reward, obs, mask, self.first, acted, fields
        self.look()
        return step


def _only_step(x: np.ndarray) -> np.ndarray:
    # A copy, because a transform may give out an array of its memory or of the frame.
    return x[0].copy()
