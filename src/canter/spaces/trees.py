"""Trees of arrays, without JAX.

A tree is an array, `None`, or a dict or tuple of trees. Dicts are walked in sorted order, as JAX
walks them, so the order in which an environment lists its keys never matters.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Array: TypeAlias = Any  # NumPy's or JAX's
Tree: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]


def tree_map(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Apply `function` to each array of `tree` and the arrays at the same place in `others`."""
    if tree is None:
        return None
    if isinstance(tree, dict):
        return {
            key: tree_map(function, tree[key], *(other[key] for other in others))
            for key in sorted(tree)
        }
    if isinstance(tree, tuple):
        parts = (tree_map(function, *same) for same in zip(tree, *others, strict=True))
        return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
    return function(tree, *others)


def tree_leaves(tree: Tree) -> Iterator[Array]:
    """Yield the arrays of `tree` in order."""
    if isinstance(tree, dict | tuple):
        for part in (tree[key] for key in sorted(tree)) if isinstance(tree, dict) else tree:
            yield from tree_leaves(part)
    elif tree is not None:
        yield tree


def tree_where(xp: Any, flag: Array, yes: Tree, no: Tree) -> Tree:
    """Choose between two trees by a flag on the leading axes of `no`."""
    flag = xp.asarray(flag)

    def choose(a: Array, b: Array) -> Array:
        return xp.where(flag.reshape(flag.shape + (1,) * (b.ndim - flag.ndim)), a, b)

    return tree_map(choose, yes, no)


def at(tree: Tree, path: Path) -> Tree:
    """Return the part of `tree` that `path` leads to."""
    for key in path:
        tree = tree[key]
    return tree
