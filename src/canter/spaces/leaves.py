"""A Gymnasium space as a tree whose leaves are arrays."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import Space, spaces

from canter.spaces.trees import Array, Path, Tree

ArraySpace: TypeAlias = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


class Leaf(NamedTuple):
    """One array of a space, and where it is."""

    path: Path
    space: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.space.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def name(self, root: str) -> str:
        """Return the dotted name under `root`, such as `obs.position` or `action.0`."""
        return ".".join((root, *map(str, self.path)))


def leaves(space: Space, path: Path = ()) -> list[Leaf]:
    """Return what is under every `Dict` and `Tuple` of `space`, in the order of `tree_leaves`."""
    if isinstance(space, spaces.Dict):
        return [leaf for key in sorted(space.spaces) for leaf in leaves(space[key], (*path, key))]
    if isinstance(space, spaces.Tuple):
        return [leaf for i, part in enumerate(space.spaces) for leaf in leaves(part, (*path, i))]
    return [Leaf(path, space)]


def assemble(space: Space, values: Iterable[Any]) -> Tree:
    """Nest `values`, one for each of `leaves(space)`, as `space` is nested."""
    return _assemble(space, iter(values))


def _assemble(space: Space, values: Iterator[Any]) -> Tree:
    if isinstance(space, spaces.Dict):
        parts = {key: _assemble(space[key], values) for key in sorted(space.spaces)}
        return {key: parts[key] for key in space.spaces}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, values) for part in space.spaces)
    return next(values)


def zeros(space: Space, batch: tuple[int, ...] = ()) -> Tree:
    """Return a tree of zeros in the shapes and types of `space`, behind the axes `batch`."""
    return assemble(space, (np.zeros(batch + x.shape, x.space.dtype) for x in leaves(space)))


def categories(space: Space) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the number of values and the first value of each element, or `None` for a `Box`."""
    if isinstance(space, spaces.Discrete):
        return np.array([space.n], int), np.array([space.start], int)
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().astype(int), space.start.ravel().astype(int)
    if isinstance(space, spaces.MultiBinary):
        size = int(np.prod(space.shape))
        return np.full(size, 2), np.zeros(size, int)
    return None


def flat(leaf: Leaf, x: Array) -> Array:
    """Return `x` with one axis for the leaf's: its numbers, or its categories as one-hot flags."""
    x = x.reshape(*x.shape[: x.ndim - len(leaf.shape)], leaf.size)
    if not is_one_hot(leaf):
        return x
    counts, starts = categories(leaf.space) or ((), ())
    values = np.concatenate([start + np.arange(n) for n, start in zip(counts, starts, strict=True)])
    x = x if leaf.size == 1 else x[..., np.arange(leaf.size).repeat(counts)]
    return x == values.astype(np.int32)


def is_one_hot(leaf: Leaf) -> bool:
    return isinstance(leaf.space, spaces.Discrete | spaces.MultiDiscrete)


def choice_sizes(action_space: Space) -> tuple[int, ...]:
    """Return how many options each discrete choice of an action has.

    A mask of legal actions is flat: these options, one choice after another.
    """
    found = (categories(leaf.space) for leaf in leaves(action_space))
    return tuple(int(n) for counts in found if counts is not None for n in counts[0])
