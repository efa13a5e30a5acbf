"""JAX primitives written in simpler ones. Each takes the primitive's own arguments."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn, Primitive

_TAKE = Primitive("take")
"""NumPy's `take` with indices in range, which is ONNX's Gather. All indexing comes down to it."""
_TAKE.def_abstract_eval(
    lambda x, index, axis: jax.core.ShapedArray(
        x.shape[:axis] + index.shape + x.shape[axis + 1 :], x.dtype
    )
)

# Giles (2010), "Approximating the erfinv function": the polynomials for the middle and the tails.
_MIDDLE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


def rewrite_of(eqn: JaxprEqn) -> Callable[..., Any] | None:
    """Return the simpler form of an equation, if it has one."""
    name, params = eqn.primitive.name, eqn.params
    if name == "conv_general_dilated":
        plain = set(params["lhs_dilation"]) == {1} and np.min(params["padding"]) >= 0
        return None if plain else _convolve_padded
    if name == "round" and params["rounding_method"] == lax.RoundingMethod.AWAY_FROM_ZERO:
        return lambda x, **_: jnp.sign(x) * jnp.floor(jnp.abs(x) + 0.5)
    return _REWRITES.get(name)


def _take(x: Array, index: Any, axis: int) -> Array:
    return _TAKE.bind(x, jnp.asarray(index, jnp.int32), axis=int(axis))


def _gather(
    x: Array, starts: Array, *, dimension_numbers: Any, slice_sizes: Any, **rest: Any
) -> Array:
    """Flatten the indexed axes into one, and take from that."""
    numbers, batch = dimension_numbers, starts.shape[:-1]
    dropped = (*numbers.operand_batching_dims, *numbers.collapsed_slice_dims)
    axes = [int(axis) for axis in (*numbers.operand_batching_dims, *numbers.start_index_map)]
    windows = [axis for axis in axes if axis not in dropped]
    shape = (*batch, *(slice_sizes[axis] for axis in windows))

    firsts = [lax.broadcasted_iota(np.int32, batch, d) for d in numbers.start_indices_batching_dims]
    inside: Any = True
    for i, axis in enumerate(numbers.start_index_map):
        start = lax.index_in_dim(starts, i, len(batch), keepdims=False).astype(np.int32)
        firsts.append(jnp.clip(start, 0, x.shape[axis] - slice_sizes[axis]))
        inside &= firsts[-1] == start
    index: Any = None
    for axis, first in zip(axes, firsts, strict=True):
        own = lax.broadcast_in_dim(first, shape, range(len(batch)))
        if axis in windows:
            own += lax.broadcasted_iota(np.int32, shape, len(batch) + windows.index(axis))
        index = own if index is None else index * x.shape[axis] + own

    at = min(axes)
    before, after = list(range(at)), [axis for axis in range(at, x.ndim) if axis not in axes]
    limits = [x.shape[axis] if axis in axes else n for axis, n in enumerate(slice_sizes)]
    x = lax.slice(x, [0] * x.ndim, limits).transpose(*before, *axes, *after)
    taken = _take(x.reshape(*x.shape[:at], -1, *x.shape[at + len(axes) :]), index, at)

    # The axes of `starts` are numbered after those of `x`.
    rows = [x.ndim + i for i in range(len(batch))]
    present = [*before, *rows, *windows, *after]
    rank = len(rows) + len(numbers.offset_dims)
    places = [axis for axis in range(rank) if axis not in numbers.offset_dims]
    kept = [axis for axis in range(x.ndim) if axis not in dropped]
    wanted = dict(zip((*places, *numbers.offset_dims), (*rows, *kept), strict=True))
    order = [present.index(wanted[axis]) for axis in range(rank)]
    spare = [axis for axis in range(taken.ndim) if axis not in order]
    taken = taken.transpose(*order, *spare).reshape([taken.shape[axis] for axis in order])
    if rest["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return taken
    fill = np.array(rest["fill_value"]).astype(x.dtype)
    return jnp.where(lax.broadcast_in_dim(inside, taken.shape, places), taken, fill)


def _dynamic_slice(x: Array, *starts: Array, slice_sizes: Any) -> Array:
    for axis, (start, size) in enumerate(zip(starts, slice_sizes, strict=True)):
        if size != x.shape[axis]:
            x = _take(x, jnp.clip(start, 0, x.shape[axis] - size) + np.arange(size), axis)
    return x


def _pad(x: Array, fill: Any, *, padding_config: Any) -> Array:
    """Put one `fill` after each padded axis, and take it wherever there is no element."""
    for axis, (low, high, between) in enumerate(padding_config):
        if low or high or between:
            size = x.shape[axis]
            place = np.arange(-low, size + (size - 1) * between + high)
            source, gap = np.divmod(place, between + 1)
            index = np.where((gap == 0) & (source >= 0) & (source < size), source, size)
            edge = jnp.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), fill, x.dtype)
            x = _take(lax.concatenate([x, edge], axis), index, axis)
    return x


def _convolve_padded(x: Array, kernel: Array, **params: Any) -> Array:
    config, axes = [(0, 0, 0)] * x.ndim, params["dimension_numbers"].lhs_spec[2:]
    for axis, ends, step in zip(axes, params["padding"], params["lhs_dilation"], strict=True):
        config[axis] = (*ends, step - 1)
    plain = {"padding": ((0, 0),) * len(axes), "lhs_dilation": (1,) * len(axes)}
    return lax.conv_general_dilated_p.bind(
        _pad(x, 0, padding_config=config), kernel, **params | plain
    )


def _pool(reduce: Callable[..., Array], neutral: float) -> Callable[..., Array]:
    def pool(x: Array, **params: Any) -> Array:
        ends = zip(params["padding"], params["base_dilation"], strict=True)
        config = [(low, high, step - 1) for (low, high), step in ends]
        fill = neutral
        if jnp.issubdtype(x.dtype, jnp.integer):
            fill = np.clip(neutral, jnp.iinfo(x.dtype).min, jnp.iinfo(x.dtype).max)
        x = _pad(x, fill, padding_config=config)
        keys = "window_dimensions", "window_strides", "window_dilation"
        for axis, (size, stride, step) in enumerate(zip(*map(params.get, keys), strict=True)):
            if size > 1 or stride > 1:
                starts = np.arange(0, x.shape[axis] - (size - 1) * step, stride)
                windows = _take(x, step * np.arange(size)[:, None] + starts, axis)
                x = reduce(windows, axis).astype(x.dtype)
        return x

    return pool


def _reverse(x: Array, *, dimensions: Sequence[int]) -> Array:
    for axis in dimensions:
        x = _take(x, np.arange(x.shape[axis])[::-1], axis)
    return x


def _split(x: Array, *, sizes: Sequence[int], axis: int) -> list[Array]:
    ends = zip(np.cumsum(sizes).tolist(), sizes, strict=True)
    return [lax.slice_in_dim(x, end - size, end, axis=axis) for end, size in ends]


def _tile(x: Array, *, reps: Sequence[int]) -> Array:
    for axis, count in enumerate(reps):
        x = lax.concatenate([x] * count, axis)
    return x


def _integer_power(x: Array, *, y: int) -> Array:
    if y < 0:
        return 1 / _integer_power(x, y=-y)
    return math.prod([x] * (y - 1), start=x) if y else jnp.ones_like(x)


def _erf_inv(x: Array, **_: Any) -> Array:
    def polynomial(coefficients: Sequence[float], w: Array) -> Any:
        total: Any = coefficients[0]
        for coefficient in coefficients[1:]:
            total = total * w + coefficient
        return total

    w = -jnp.log((1 - x) * (1 + x))
    return x * jnp.where(w < 5, polynomial(_MIDDLE, w - 2.5), polynomial(_TAILS, jnp.sqrt(w) - 3))


def _log1p(x: Array, **_: Any) -> Array:
    """Near 0, `1 + x` loses the digits of `x`, so a series stands in. Likewise in `_expm1`."""
    return jnp.where(jnp.abs(x) < 0.01, x * (1 - x * (0.5 - x / 3)), jnp.log(1 + x))


def _expm1(x: Array, **_: Any) -> Array:
    return jnp.where(jnp.abs(x) < 0.01, x * (1 + x * (0.5 + x / 6)), jnp.exp(x) - 1)


def _atan2(y: Array, x: Array, **_: Any) -> Array:
    angle = jnp.where(y == 0, 0, jnp.arctan(y / x))
    return jnp.where(x < 0, angle + jnp.where(y < 0, -np.pi, np.pi), angle)


def _remainder(x: Array, y: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.integer):
        return x - lax.div(x, y) * y
    return x - jnp.sign(x / y) * jnp.floor(jnp.abs(x / y)) * y


def _same(*xs: Array, **_: Any) -> Any:
    return xs


_REWRITES: dict[str, Callable[..., Any]] = {
    "atan2": _atan2,
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "copy": _same,
    "device_put": _same,
    "dynamic_slice": _dynamic_slice,
    "erf_inv": _erf_inv,
    "erfc": lambda x, **_: 1 - lax.erf(x),
    "exp2": lambda x, **_: jnp.exp(x * math.log(2)),
    "expm1": _expm1,
    "gather": _gather,
    "integer_pow": _integer_power,
    "is_finite": lambda x: jnp.abs(x) < np.inf,
    "log1p": _log1p,
    "log2": lambda x, **_: jnp.log(x) / math.log(2),
    "name": _same,
    "ne": lambda x, y: ~(x == y),
    "one_minus_square": lambda x, **_: (1 - x) * (1 + x),
    "optimization_barrier": _same,
    "pad": _pad,
    "reduce_and": lambda x, axes, **_: x.astype(np.int32).min(axes).astype(x.dtype),
    "reduce_or": lambda x, axes, **_: x.astype(np.int32).max(axes).astype(x.dtype),
    "reduce_window_max": _pool(jnp.max, -np.inf),
    "reduce_window_min": _pool(jnp.min, np.inf),
    "reduce_window_sum": _pool(jnp.sum, 0),
    "rem": _remainder,
    "rev": _reverse,
    "rsqrt": lambda x, **_: 1 / jnp.sqrt(x),
    "split": _split,
    "square": lambda x, **_: x * x,
    "stack": lambda *xs, axis: lax.concatenate([jnp.expand_dims(x, axis) for x in xs], axis),
    "stop_gradient": _same,
    "tile": _tile,
    "unstack": lambda x, axis: [lax.index_in_dim(x, i, axis, False) for i in range(x.shape[axis])],
}
