"""What an environment returns, checked and turned into arrays of its space's types."""

import functools
from collections.abc import Callable, Collection
from math import hypot, isfinite, prod
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.envs.padding import padder
from canter.errors import EnvError, InputError, nearest
from canter.spaces.leaves import ArraySpace, Leaf, assemble, categories, leaves
from canter.spaces.sets import ITEMS, set_space
from canter.spaces.trees import Tree, at

LARGEST = float(np.finfo(np.float32).max)
"""Compiled code has numbers of 32 bits, so any beyond this would be infinite there."""


def read_observation(obs: Any, space: Space, batch: tuple[int, ...] = ()) -> Tree:
    """Return `obs` as a tree of new arrays, behind the axes `batch`. Other keys are ignored.

    A set may be padded, or a sequence as its environment gives it. Raises an `EnvError` that names
    the field if it is missing, misshapen, not finite, or not a value that its type can hold.
    """
    if pad := padder(space, bool(batch)):
        obs = pad(obs)
    return assemble(space, (_read(obs, leaf, batch).copy() for leaf in leaves(space)))


def batch_reader(space: Space, rows: int) -> Callable[[Any], Tree]:
    """Return `read_observation` for batches of `rows`, quicker where it knows one by sight."""
    read_any = functools.partial(read_observation, space=space, batch=(rows,))
    shape, dtype = (rows, *(space.shape or ())), space.dtype

    def read_choices(value: Any) -> Tree:
        if type(value) is np.ndarray and value.shape == shape and value.dtype.kind in "iu":
            numbers = value.tolist()
            if first <= min(numbers) and max(numbers) < end:
                return value.astype(dtype)
        return read_any(value)

    def read_floats(value: Any) -> Tree:
        usual = type(value) is np.ndarray and value.shape == shape and value.dtype.kind == "f"
        if usual and hypot(*value.ravel().tolist()) <= LARGEST:
            return value.astype(dtype)
        return read_any(value)

    if isinstance(space, spaces.Discrete):
        first, end = int(space.start), int(space.start) + int(space.n)
        return read_choices
    short = (
        isinstance(space, spaces.Box) and dtype in (np.float32, np.float64) and prod(shape) <= 64
    )
    return read_floats if short else read_any


def observation_writer(space: Space, targets: list[np.ndarray]) -> Callable[[Any], None]:
    """Return a function that checks one observation and writes its leaves into `targets`."""
    writers = [_leaf_writer(*pair) for pair in zip(leaves(space), targets, strict=True)]
    pad = padder(space)
    if len(writers) == 1:
        return writers[0]

    def write(obs: Any) -> None:
        obs = pad(obs) if pad else obs
        for writer in writers:
            writer(obs)

    return write


def read_reward(reward: Any) -> float:
    """Return a finite Python number, from a number, an array of one element or a tensor."""
    try:
        number = float((reward if hasattr(reward, "item") else np.asarray(reward)).item())
    except (TypeError, ValueError, RuntimeError):
        raise EnvError(f"The reward must be one number, but it is {reward!r:.80}.") from None
    if not -LARGEST <= number <= LARGEST:
        raise EnvError(f"The reward is {number}, which is not a finite float32.")
    return number


def usable_observations(space: Space, dropped: Collection[str], max_items: int | None) -> Space:
    """Return `space` as Canter holds it, or refuse it if a part is not an array."""
    kept = _held(space, set(dropped), max_items, "")
    for leaf in leaves(kept):
        if not isinstance(leaf.space, ArraySpace):
            key = ".".join(map(str, leaf.path))
            cure = (
                f"Leave it out with `env: {{drop_observations: [{key}]}}`, or encode it"
                if leaf.path and isinstance(leaf.path[-1], str)
                else "Encode it"
            )
            if isinstance(leaf.space, spaces.Sequence) and _is_arrays(leaf.space.feature_space):
                raise InputError(
                    f"{leaf.name('obs')} is a Sequence, whose length varies. State the most items "
                    "that it can hold, as in `env: {max_items: 16}`."
                )
            raise InputError(
                f"{leaf.name('obs')} is a {type(leaf.space).__name__} space, which has no fixed "
                f"shape to learn from. {cure} as an array in a wrapper."
            )
    if not leaves(kept):
        raise InputError("No observation is left to learn from. Check `env.drop_observations`.")
    return kept


def check_dropped(all_spaces: Collection[Space], dropped: Collection[str]) -> None:
    """Refuse a key to drop that none of the spaces has."""
    known = {
        ".".join(map(str, leaf.path[: depth + 1]))
        for space in all_spaces
        for leaf in leaves(space)
        for depth, key in enumerate(leaf.path)
        if isinstance(key, str)
    }
    for key in dropped:
        if key not in known:
            raise InputError(
                f"env.drop_observations: the observation has no key {key!r}.{nearest(key, known)}"
            )


def _is_arrays(space: Space) -> bool:
    return {isinstance(leaf.space, ArraySpace) for leaf in leaves(space)} == {True}


def _held(space: Space, dropped: set[str], max_items: int | None, prefix: str) -> Space:
    """Drop keys, pad sequences, and make floats of integers that would wrap at 32 bits."""

    def held(part: Space, key: Any) -> Space:
        return _held(part, dropped, max_items, f"{prefix}{key}.")

    if isinstance(space, spaces.Dict):
        kept = [key for key in space.spaces if f"{prefix}{key}" not in dropped]
        return spaces.Dict([(key, held(space[key], key)) for key in kept])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(held(part, i) for i, part in enumerate(space))
    if isinstance(space, spaces.Sequence) and max_items and _is_arrays(space.feature_space):
        return set_space(held(space.feature_space, ITEMS), max_items)
    if isinstance(space, spaces.Box) and space.dtype.kind in "iu":
        narrow = np.iinfo(f"{space.dtype.kind}4")
        if (space.low < narrow.min).any() or (space.high > narrow.max).any():
            return spaces.Box(space.low.astype(float), space.high.astype(float), dtype=np.float64)
    return space


def _leaf_writer(leaf: Leaf, target: np.ndarray) -> Callable[[Any], None]:
    """Return a writer that knows the usual case by sight, and leaves the rest to `_read`."""
    path, shape, dtype = leaf.path, leaf.shape, target.dtype

    def write_any(obs: Any) -> None:
        target[...] = _read(obs, leaf, ())

    def write_vector(obs: Any) -> None:
        value = _find(obs, leaf) if path else obs
        try:
            cells[:] = value  # A memoryview takes only its own type and shape.
        except (TypeError, ValueError):
            floats = type(value) is np.ndarray and value.shape == shape and value.dtype.kind == "f"
            if floats and hypot(*value.tolist()) <= LARGEST:
                target[...] = value
                return
        else:
            # For a short vector, these cost a fraction of a comparison in NumPy.
            if isfinite(sum(cells)) if narrow else hypot(*cells.tolist()) <= LARGEST:
                return
        write_any(obs)

    def write_array(obs: Any) -> None:
        value = _find(obs, leaf) if path else obs
        usual = type(value) is np.ndarray and value.shape == shape and value.dtype == dtype
        if usual and (dtype.kind != "f" or np.count_nonzero(np.isfinite(value)) == value.size):
            target[...] = value
        else:
            write_any(obs)

    def write_choice(obs: Any) -> None:
        value = _find(obs, leaf) if path else obs
        if isinstance(value, int | np.integer) and first <= value < end:
            target[...] = value
        else:
            write_any(obs)

    if isinstance(leaf.space, spaces.Discrete):
        first, end = int(leaf.space.start), int(leaf.space.start) + int(leaf.space.n)
        return write_choice
    if dtype in (np.float32, np.float64) and len(shape) == 1 and leaf.size <= 64:
        cells: Any = target.data
        narrow = dtype == np.float32
        return write_vector
    exact = dtype == leaf.space.dtype and dtype.itemsize <= 4
    return write_array if exact and categories(leaf.space) is None else write_any


def _find(obs: Any, leaf: Leaf) -> Any:
    try:
        return at(obs, leaf.path)
    except (LookupError, TypeError):
        raise EnvError(f"{leaf.name('obs')} is missing from {obs!r:.200}.") from None


def _read(obs: Any, leaf: Leaf, batch: tuple[int, ...]) -> np.ndarray:
    found, shape, dtype = _find(obs, leaf), batch + leaf.shape, leaf.space.dtype

    def wrong(fault: str) -> EnvError:
        return EnvError(f"{leaf.name('obs')} {fault}. Its space is {leaf.space}.")

    try:
        value = np.asarray(found)
    except ValueError:
        value = np.asarray(None)
    if value.dtype.kind not in "biuf":
        raise wrong(f"is {found!r:.80}, which is not an array of numbers")
    if value.shape != shape:
        # A lone number may come with or without an axis.
        if value.shape not in (batch, (*batch, 1)) or leaf.size != 1:
            raise wrong(f"has the shape {value.shape}, not {shape}")
        value = value.reshape(shape)
    cast = value
    if value.dtype != dtype:
        with np.errstate(all="ignore"):
            cast = value.astype(dtype)
        if dtype.kind != "f" and (lost := cast != value).any():
            raise wrong(f"holds {value[lost][0]}, which is not a value of {dtype}")
    if dtype.kind == "f":
        wide = dtype.itemsize > 4
        if not (finite := np.abs(cast) <= LARGEST if wide else np.isfinite(cast)).all():
            kind = "float32" if wide else dtype
            raise wrong(f"holds {value[~finite][0]}, which is not a finite {kind}")
    if (options := categories(leaf.space)) is not None:
        offset = cast.reshape(*batch, -1) - options[1]
        if (outside := (offset < 0) | (offset >= options[0])).any():
            raise wrong(f"holds {cast.reshape(*batch, -1)[outside][0]}, which is out of range")
    return cast
