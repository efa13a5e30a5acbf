"""Actions, from a batch of arrays to the values that each copy's space contains."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.errors import InputError
from canter.spaces.actions import scale
from canter.spaces.group import Group
from canter.spaces.leaves import ArraySpace, Leaf, assemble, categories, leaves
from canter.spaces.trees import Tree, at


def usable_actions(space: Space) -> Space:
    """Return `space`, or refuse it if a part is not an array."""
    for leaf in leaves(space):
        if not isinstance(leaf.space, ArraySpace):
            raise InputError(
                f"{leaf.name('action')} is a {type(leaf.space).__name__} space. Actions are made "
                "of Box, Discrete, MultiDiscrete and MultiBinary, nested in Tuple and Dict: "
                "convert it in a wrapper."
            )
    return space


def read_parameter_mask(rows: Any) -> tuple[tuple[int, ...], ...] | None:
    """Return an environment's `parameter_mask` as plain numbers."""
    try:
        return None if rows is None else tuple(tuple(map(int, row)) for row in rows)
    except (TypeError, ValueError):
        raise InputError(
            "The environment's parameter_mask must have a row of 0 and 1 for each choice, "
            f"but it is {rows!r:.80}."
        ) from None


def random_actions(
    group: Group, mask: np.ndarray | None, num_envs: int, rng: np.random.Generator
) -> Tree:
    """Return legal actions `[env, agent, ...]`. An open side of a `Box` is taken to be 2 wide."""
    batch, values, start = (num_envs, len(group.agents)), [], 0
    for leaf in leaves(group.action_space):
        if (options := categories(leaf.space)) is None:
            units = rng.uniform(-1, 1, (*batch, leaf.size))
            values.append(scale(np, leaf, units).reshape(batch + leaf.shape))
            continue
        chosen = []
        for size, first in zip(*options, strict=True):
            legal = 0 if mask is None else mask[..., start : start + size]
            chosen.append(first + (rng.random((*batch, size)) + legal).argmax(axis=-1))
            start += size
        values.append(np.stack(chosen, axis=-1).reshape(batch + leaf.shape))
    return assemble(group.action_space, values)


def action_writer(leaf: Leaf, target: np.ndarray) -> Callable[[Tree], None]:
    """Return a function that writes one leaf of a batch of actions, in its type and bounds."""
    path, space, shape = leaf.path, leaf.space, target.shape
    bounded = isinstance(space, spaces.Box) and space.dtype.kind != "b"
    whole = target.dtype.kind != "f"
    if bounded:
        # Whole arrays, because broadcasting would cost more than the comparison.
        low, high = (np.broadcast_to(x, shape).copy() for x in (space.low, space.high))

    def write(actions: Tree) -> None:
        value = np.asarray(at(actions, path) if path else actions)
        if value.shape != shape:
            raise InputError(
                f"{leaf.name('action')} has the shape {value.shape}, not {shape}: "
                "its first axes are the copy and the agent."
            )
        if bounded:
            # Rounding to float32 alone can put an action outside a float64 bound.
            value = np.minimum(np.maximum(np.rint(value) if whole else value, low), high)
        target[...] = value

    return write


def action_reader(space: Space, sources: list[np.ndarray]) -> Callable[[], Any]:
    """Return a function that gives a new action, from one agent's cell of each leaf."""
    # A NumPy scalar, as `Discrete.sample` gives: `contains` takes twice as long over an `int`.
    readers: list[Callable[[], Any]] = [
        functools.partial(operator.getitem, source, ())
        if isinstance(leaf.space, spaces.Discrete)
        else source.copy
        for leaf, source in zip(leaves(space), sources, strict=True)
    ]
    if isinstance(space, ArraySpace):
        return readers[0]
    return functools.partial(_read_nested, space, readers)


def _read_nested(space: Space, readers: list[Callable[[], Any]]) -> Any:
    return assemble(space, [read() for read in readers])
