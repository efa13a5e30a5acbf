"""A varying number of items, padded to a fixed one."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.spaces.leaves import Leaf, leaves
from canter.spaces.trees import Path

ITEMS = "items"
"""The key of the items, on a new first axis. An absent one is zeros, or the first category."""
PRESENT = "present"
"""The key of the flags that say which rows hold an item."""


def is_set(space: Space) -> bool:
    return (
        isinstance(space, spaces.Dict)
        and space.spaces.keys() == {ITEMS, PRESENT}
        and isinstance(space[PRESENT], spaces.MultiBinary)
    )


def sets_in(space: Space, path: Path = ()) -> list[Leaf]:
    """Return each set of `space`, and where it is."""
    if is_set(space):
        return [Leaf(path, space)]
    parts: Any = enumerate(space) if isinstance(space, spaces.Tuple) else ()
    parts = space.items() if isinstance(space, spaces.Dict) else parts
    return [found for key, part in parts for found in sets_in(part, (*path, key))]


def set_leaves(space: Space) -> list[tuple[Leaf, list[Leaf]]]:
    """Return each set's flags of presence, with the leaves of its items."""
    found = []
    for path, own in sets_in(space):
        present, items = Leaf((*path, PRESENT), own[PRESENT]), leaves(own[ITEMS], (*path, ITEMS))
        if all(x.shape[: len(present.shape)] == present.shape for x in items):
            found.append((present, items))
    return found


def set_space(item: Space, size: int) -> spaces.Dict:
    """Return the space of up to `size` values of `item`, whose leaves are arrays."""
    return spaces.Dict({ITEMS: _rows(item, size), PRESENT: spaces.MultiBinary(size)})


def _rows(space: Any, size: int) -> Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _rows(part, size)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(_rows(part, size) for part in space)
    shape, dtype = (size, *space.shape), space.dtype
    if isinstance(space, spaces.MultiBinary):
        return spaces.MultiBinary(shape)
    if isinstance(space, spaces.Box):
        return spaces.Box(np.full(shape, space.low), np.full(shape, space.high), dtype=dtype)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return spaces.MultiDiscrete(np.full(shape, counts), dtype, start=np.full(shape, space.start))
