"""A team's state in memory that several processes read and add to, without locks."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.optimizer import DECAYS, Moments
from canter.spaces.trees import Array, Tree
from canter.training.team import TeamState

# XLA reads an array where it lies only if it starts on such a boundary.
_ALIGNMENT = 64


class Change(NamedTuple):
    """What learning did to one group, in a form that can be made on top of others' changes."""

    policy: Any
    moments: Moments
    """The new updates, and what their gradients added to the decayed moments."""


def changes(old: TeamState, new: TeamState) -> dict[str, Change]:
    def added(before: Tree, after: Tree, kept: Array | float) -> Tree:
        return jax.tree.map(lambda x, y: y - kept * x, before, after)

    found = {}
    for name in old:
        (weights, moments), (learnt, moved) = old[name], new[name]
        updates = moved.updates - moments.updates
        mean = added(moments.mean, moved.mean, DECAYS[0] ** updates)
        # Rounding must not take a square below zero.
        square = jax.tree.map(
            jax.nn.relu, added(moments.square, moved.square, DECAYS[1] ** updates)
        )
        found[name] = Change(
            added(weights.policy, learnt.policy, 1), Moments(updates, mean, square)
        )
    return found


class SharedState:
    """Every process that is given the same shapes finds the same arrays in the same places."""

    def __init__(self, shapes: TeamState, workers: int, allocate: Callable[[int], Any]) -> None:
        leaves, structure = jax.tree.flatten((shapes, np.zeros((workers, 2), np.int64)))
        sizes = (math.prod(x.shape) * x.dtype.itemsize for x in leaves)
        starts = np.cumsum([0, *(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes)]).tolist()
        memory = allocate(starts[-1])
        arrays = (np.ndarray(x.shape, x.dtype, memory, starts[i]) for i, x in enumerate(leaves))
        self.live, self.counts = jax.tree.unflatten(structure, arrays)
        """The state as it changes, and each worker's steps and updates."""
        self.copy = jax.jit(lambda tree: jax.tree.map(jnp.copy, tree))
        """Return a part of `live` as it is now."""

    def add(self, found: dict[str, Change]) -> None:
        """Make a worker's changes. Another's may land in between, or now and then be lost."""
        for name, (policy, moments) in found.items():
            weights, shared = self.live[name]
            _add(weights.policy, policy)
            # Adding a plain difference would feed stale moments back, which many workers amplify.
            updates = int(moments.updates)
            _add(shared.mean, moments.mean, DECAYS[0] ** updates)
            _add(shared.square, moments.square, DECAYS[1] ** updates)
            _add(shared.updates, moments.updates)


def overwrite(shared: Tree, new: Tree) -> None:
    for target, source in zip(jax.tree.leaves(shared), jax.tree.leaves(new), strict=True):
        target[...] = source


def _add(shared: Tree, added: Tree, kept: float = 1) -> None:
    for target, source in zip(jax.tree.leaves(shared), jax.tree.leaves(added), strict=True):
        if kept != 1:
            target *= kept
        target += np.asarray(source)
