"""Choosing the arrays of an observation or action, and changing each on its own."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from gymnasium import Space, spaces
from pydantic import BeforeValidator, Field

from canter.errors import InputError, nearest
from canter.spaces.leaves import ArraySpace, Leaf, assemble, categories, leaves
from canter.spaces.transition import MASK_KEY
from canter.spaces.trees import Array, Path, Tree, at
from canter.transforms.transform import Context, Transform, snake_name

_MOST_VALUES = 2**24


def _as_keys(value: Any) -> Any:
    """Accept one key for a list of one, and a tuple's index as a number."""
    listed = [value] if isinstance(value, str | int) else value
    return [str(key) for key in listed] if isinstance(listed, list | tuple) else value


Keys: TypeAlias = Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(_as_keys)]


def dotted(path: Path) -> str:
    """Return the key that names `path`, such as `arm.angle` or `0`."""
    return ".".join(map(str, path))


def under(space: Space, keys: tuple[str, ...], who: Transform) -> list[Leaf]:
    """Return the leaves at or below each of `keys`, in that order, each once."""
    every = leaves(space)
    by_key: dict[str, list[Leaf]] = {}
    for leaf in every:
        for depth in range(len(leaf.path)):
            by_key.setdefault(dotted(leaf.path[: depth + 1]), []).append(leaf)
    for key in keys:
        if key not in by_key:
            known = f" Its keys are: {', '.join(by_key)}." if by_key else " It is one array."
            raise refusal(who, f"the space has no key {key!r}.{nearest(key, by_key) or known}")
    return list({leaf.path: leaf for key in keys for leaf in by_key[key]}.values())


def refusal(who: Transform, reason: str) -> InputError:
    """Return the error of a transform that can't work on its space."""
    return InputError(f"Transform {snake_name(type(who))}: {reason}")


def require_size(who: Transform, shape: Sequence[int]) -> None:
    """Refuse an array too large to train on, before its bounds are made."""
    if math.prod(shape) > _MOST_VALUES:
        raise refusal(
            who, f"the shape {tuple(shape)} is past the limit of {_MOST_VALUES:,} values."
        )


def map_space(space: Space, function: Callable[[Leaf], Space | None], path: Path = ()) -> Any:
    """Replace each leaf of `space` by `function(leaf)`. `None` drops it, and what that empties."""
    if isinstance(space, spaces.Dict):
        parts = {key: map_space(part, function, (*path, key)) for key, part in space.items()}
        named = [(key, part) for key, part in parts.items() if part is not None]
        return spaces.Dict(named) if named else None
    if isinstance(space, spaces.Tuple):
        mapped = [map_space(part, function, (*path, i)) for i, part in enumerate(space.spaces)]
        kept = [part for part in mapped if part is not None]
        return spaces.Tuple(kept) if kept else None
    return function(Leaf(path, space))


def is_quantity(leaf: Leaf) -> bool:
    """Say whether `leaf` holds amounts, and not categories, flags or a mask."""
    space = leaf.space
    return isinstance(space, spaces.Box) and space.dtype != bool and MASK_KEY not in leaf.path


def is_byte_image(leaf: Leaf) -> bool:
    """Say whether `leaf` holds pixels from 0 to 255."""
    if not is_quantity(leaf) or leaf.space.dtype != np.uint8 or len(leaf.shape) < 2:
        return False
    return bool((leaf.space.low == 0).all() and (leaf.space.high == 255).all())


def is_data(leaf: Leaf) -> bool:
    """Say whether `leaf` is any array but a mask, which views carry on their own."""
    return isinstance(leaf.space, ArraySpace) and MASK_KEY not in leaf.path


def bounds(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest value of each element, categories included."""
    if (found := categories(leaf.space)) is None:
        return leaf.space.low, leaf.space.high
    counts, starts = (x.reshape(leaf.shape) for x in found)
    return starts, starts + counts - 1


def box(low: Array, high: Array) -> spaces.Box:
    """Return the `Box` with the shape and type of its bounds."""
    low, high = np.array(low), np.array(high)
    return spaces.Box(low, high, low.shape, low.dtype.type)


def convert(xp: Any, x: Array, dtype: Any) -> Array:
    """Return `x` as `dtype`, rounded and held to its range: libraries differ on overflow."""
    x, dtype = xp.asarray(x), np.dtype(dtype)
    if x.dtype == dtype or np.can_cast(x.dtype, dtype):
        return x.astype(dtype)
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        x = x if x.dtype.kind == "f" else x.astype(np.float32)
        return xp.where(xp.isinf(x), x, xp.clip(x, -largest, largest)).astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if x.dtype.kind == "f":
        # The largest 32-bit integers round up in float32, out of their type's range.
        x, high = xp.round(x.astype(np.float32)), high - high // 2**24
        return xp.clip(x, float(low), float(high)).astype(dtype)
    own = np.iinfo(x.dtype)
    return xp.clip(x, *np.array([max(low, own.min), min(high, own.max)], x.dtype)).astype(dtype)


class PerArray(Transform):
    """A transform that changes some arrays of the observation, each on its own."""

    needs: ClassVar[str] = "a Box of numbers"

    keys: Keys | None = None
    """The parts to change, such as `camera` or `arm.angle`; by default all that suit."""

    def suits(self, leaf: Leaf) -> bool:
        """Say whether `leaf` is what `needs` describes."""
        return is_quantity(leaf)

    def array_space(self, leaf: Leaf) -> Space:
        """Return the space of what `array` gives. This default suits a monotonic function."""
        context = Context(np, leaf.space, leaf.space)
        with np.errstate(over="ignore"):
            ends = [self.array(context, leaf, bound) for bound in bounds(leaf)]
        return box(np.minimum(*ends), np.maximum(*ends))

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        """Return the changed array."""
        raise NotImplementedError

    def chosen(self, space: Space) -> list[Leaf]:
        """Return the leaves to change."""
        return choose(self, space, self.keys, self.suits, self.needs, "obs")

    def observation_space(self, space: Space) -> Space:
        changed = {leaf.path: self.array_space(leaf) for leaf in self.chosen(space)}
        return map_space(space, lambda leaf: changed.get(leaf.path, leaf.space))

    def observe(self, context: Context, obs: Tree) -> Tree:
        space = context.observation_space
        changed = {x.path: self.array(context, x, at(obs, x.path)) for x in self.chosen(space)}
        return replace(space, obs, changed)


def choose(
    who: Transform,
    space: Space,
    keys: tuple[str, ...] | None,
    suits: Callable[[Leaf], bool],
    needs: str,
    root: str,
) -> list[Leaf]:
    """Return the leaves under `keys`, which must all suit, or without keys all those that do."""
    if keys is None:
        found = [leaf for leaf in leaves(space) if suits(leaf)]
        if not found:
            raise refusal(who, f"it needs {needs}, and {root} has none: it is {space}.")
        return found
    found = under(space, keys, who)
    for leaf in found:
        if not suits(leaf):
            raise refusal(who, f"it needs {needs}, but {leaf.name(root)} is {leaf.space}.")
    return found


def replace(space: Space, tree: Tree, changed: dict[Path, Array]) -> Tree:
    """Return `tree`, nested as `space` is, with the arrays at some paths changed."""
    paths = (leaf.path for leaf in leaves(space))
    return assemble(space, (changed[p] if p in changed else at(tree, p) for p in paths))
