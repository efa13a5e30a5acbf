"""The values of a Gymnasium `Sequence`, padded to the arrays of a set."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from canter.errors import EnvError
from canter.spaces.leaves import Leaf, assemble, leaves
from canter.spaces.sets import ITEMS, PRESENT, sets_in
from canter.spaces.trees import Path, Tree, at, tree_map


def padder(space: Space, batched: bool = False) -> Callable[[Any], Any] | None:
    """Return a function that pads an observation's sequences, or `None` if `space` has no set.

    A batch holds a list of sequences for each set. What is padded already stays as it is.
    """
    pads = [
        (field, functools.partial(_pad, field, leaves(field.space[ITEMS])))
        for field in sets_in(space)
    ]

    def pad_all(obs: Any) -> Any:
        for field, pad in pads:
            try:
                raw = at(obs, field.path)
                if isinstance(raw, Mapping) and raw.keys() == {ITEMS, PRESENT}:
                    continue
                padded = tree_map(_stack, *map(pad, raw)) if batched else pad(raw)
            except (LookupError, TypeError, ValueError):
                raise EnvError(
                    f"{field.name('obs')} must be a sequence of items of its space, "
                    f"but the observation is {obs!r:.200}."
                ) from None
            obs = _replaced(obs, field.path, padded)
        return obs

    return pad_all if pads else None


def _pad(field: Leaf, parts: list[Leaf], raw: Any) -> Tree:
    stacked = _is_stacked(raw, parts[0].path)
    columns = [at(raw, x.path) if stacked else [at(item, x.path) for item in raw] for x in parts]
    count, size = len(columns[0]), parts[0].shape[0]
    if count > size:
        raise EnvError(
            f"{field.name('obs')} has {count} items, but `env.max_items` is {size}. Raise that."
        )
    padded = []
    for leaf, column in zip(parts, columns, strict=True):
        given = np.asarray(column)
        # In a type that loses nothing, so that reading can still refuse 0.5 as an integer.
        rows = np.empty(leaf.shape, np.result_type(given, leaf.space.dtype))
        rows[...] = getattr(leaf.space, "start", 0)
        if len(given) != count or (count and given.shape[1:] != leaf.shape[1:]):
            raise ValueError
        if count:
            rows[:count] = given
        padded.append(rows)
    return {ITEMS: assemble(field.space[ITEMS], padded), PRESENT: np.arange(size) < count}


def _is_stacked(raw: Any, first: Path) -> bool:
    """Say whether `raw` is nested as one item is, with arrays of all the items at the leaves."""
    try:
        return isinstance(raw, Mapping) or isinstance(at(raw, first), np.ndarray)
    except (LookupError, TypeError):
        return False


def _stack(*rows: np.ndarray) -> np.ndarray:
    return np.stack(rows)


def _replaced(tree: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    changed: Any = dict(tree) if isinstance(tree, Mapping) else list(tree)
    changed[path[0]] = _replaced(tree[path[0]], path[1:], value)
    return changed if isinstance(tree, Mapping) else tuple(changed)
