"""A running mean and deviation that stay accurate in float32, at any scale and count.

Each running number is a pair of floats: its value, and under `<name>_rest` what rounding left out
of that (Kahan's summation). So small changes still add up after billions of rows.
"""

from typing import Any, TypeAlias

import numpy as np

from canter.spaces.trees import Array

Moments: TypeAlias = dict[str, Array]

_TINY = float(np.finfo(np.float32).tiny)


def init_moments(shape: tuple[int, ...]) -> Moments:
    """Return the moments of no rows of `shape`."""
    shapes = {"count": (), "mean": shape, "deviation": shape}
    return {
        name + part: np.zeros(shapes[name], np.float32) for name in shapes for part in ("", "_rest")
    }


def centre(xp: Any, moments: Moments, x: Array) -> Array:
    """Return `x` less the mean, in float32."""
    return (xp.asarray(x, np.float32) - moments["mean"]) - moments["mean_rest"]


def divide(xp: Any, x: Array, scale: Array) -> Array:
    """Return `x / scale`, or 0 where `scale` is 0. An epsilon would swamp a small scale."""
    return x / xp.where(scale > _TINY, scale, np.float32(np.inf))


def fold(xp: Any, moments: Moments, x: Array, counted: Array) -> Moments:
    """Merge in the rows of `x` where `counted`, by the pairwise update of Chan et al."""
    shape = moments["mean"].shape
    x = xp.asarray(x, np.float32).reshape(counted.size, *shape)
    counted = counted.reshape(-1)
    rows = xp.sum(counted).astype(np.float32)
    # Measuring from a real row keeps a spread that is tiny beside the mean, and a constant exact.
    starts = (moments["count"] == 0) & (rows > 0)
    moments = moments | {"mean": xp.where(starts, x[xp.argmax(counted)], moments["mean"])}
    counted = counted.reshape(-1, *(1,) * len(shape))
    offsets = xp.where(counted, centre(xp, moments, x), 0)

    # In units of the largest value, squares neither overflow nor vanish.
    unit = xp.maximum(xp.max(xp.abs(offsets), axis=0), moments["deviation"])
    offsets, old = divide(xp, offsets, unit), divide(xp, moments["deviation"], unit)
    shift = xp.sum(offsets, axis=0) / xp.maximum(rows, 1)
    spread = xp.sum(xp.where(counted, xp.square(offsets - shift), 0), axis=0) / xp.maximum(rows, 1)
    total = xp.maximum(moments["count"] + rows, 1)
    growth = rows / total * (spread - old * old + moments["count"] / total * shift * shift)
    new = xp.sqrt(xp.maximum(old * old + growth, 0))
    return {
        **_add(moments, "count", rows),
        **_add(moments, "mean", rows / total * shift * unit),
        **_add(moments, "deviation", divide(xp, growth, new + old) * unit),
    }


def _add(moments: Moments, name: str, change: Array) -> Moments:
    change = change + moments[f"{name}_rest"]
    total = moments[name] + change
    return {name: total, f"{name}_rest": change - (total - moments[name])}
