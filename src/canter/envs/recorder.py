"""A rollout's arrays, filled from a batch's frames step by step."""

from collections.abc import Mapping

import numpy as np

from canter.envs.contract import Envs
from canter.spaces.leaves import leaves, zeros
from canter.spaces.transition import Transition
from canter.spaces.trees import Path, Tree, at, tree_leaves, tree_map

_BEFORE = ("view", "first", "alive")
_AFTER = ("reward", "next_view", "terminated", "truncated", "acted")


class Recorder:
    """Holds `steps` steps of each group, in arrays `[time, env, agent]` that are used again."""

    def __init__(self, envs: Envs, steps: int) -> None:
        self.transitions: dict[str, Transition] = {}
        self._before: list[tuple[np.ndarray, np.ndarray]] = []
        self._after: list[tuple[np.ndarray, np.ndarray]] = []
        self._actions: list[tuple[np.ndarray, str, Path]] = []
        for name, group in envs.groups.items():
            frame = envs.frames[name]
            stored = tree_map(lambda array: np.zeros((steps, *array.shape), array.dtype), frame)
            for pairs, fields in ((self._before, _BEFORE), (self._after, _AFTER)):
                both = (tuple(getattr(x, field) for field in fields) for x in (stored, frame))
                pairs.extend(zip(*map(tree_leaves, both), strict=True))
            action = zeros(group.action_space, (steps, *frame.alive.shape))
            paths = (leaf.path for leaf in leaves(group.action_space))
            self._actions += [(at(action, path), name, path) for path in paths]
            kept = {field: getattr(stored, field) for field in (*_BEFORE, *_AFTER)}
            self.transitions[name] = Transition(action=action, **kept)

    def before(self, t: int) -> None:
        """Keep what the agents are about to act on."""
        for target, source in self._before:
            target[t] = source

    def after(self, t: int, actions: Mapping[str, Tree]) -> None:
        """Keep the actions, and what came of them."""
        for target, name, path in self._actions:
            target[t] = at(actions[name], path) if path else actions[name]
        for target, source in self._after:
            target[t] = source
