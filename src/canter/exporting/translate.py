"""A flat jaxpr as the nodes of a graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal

from canter.errors import InputError
from canter.exporting.flatten import is_key, live
from canter.exporting.graph import Graph, Tensor, UnsupportedError, carrier, is_fixed, whole
from canter.exporting.noise import Bits, Key, Noise
from canter.exporting.operators import ELEMENTWISE, SHAPED

_REARRANGING = {"reshape", "slice", "squeeze", "transpose"}


class _Value(NamedTuple):
    content: Any
    shape: tuple[Any, ...]
    """It has 1 where the content has yet to be repeated, which few operators need done."""


def translate(graph: Graph, noise: Noise, closed: Any, inputs: Sequence[Any]) -> list[Tensor]:
    """Add the nodes that compute a jaxpr from `inputs`, and return its outputs."""
    jaxpr = closed.jaxpr
    values = {x: _constant(c, x.aval) for x, c in zip(jaxpr.constvars, closed.consts, strict=True)}
    values |= {
        x: _Value(given, x.aval.shape) for x, given in zip(jaxpr.invars, inputs, strict=True)
    }

    def read(x: Any) -> _Value:
        return _constant(x.val, x.aval) if isinstance(x, Literal) else values[x]

    for eqn in live(jaxpr):
        arguments = [*map(read, eqn.invars)]
        try:
            results = [_apply(graph, noise, eqn, arguments)]
        except UnsupportedError as error:
            results = _compute(eqn, arguments, str(error))
        values.update(zip(eqn.outvars, results, strict=True))
    return [graph.expand(*read(x), x.aval.shape) for x in jaxpr.outvars]


def _apply(graph: Graph, noise: Noise, eqn: Any, arguments: list[_Value]) -> _Value:
    name, output, contents = eqn.primitive.name, eqn.outvars[0].aval, [x.content for x in arguments]
    if any(isinstance(x, Key | Bits) for x in contents):
        return _Value(noise.apply(eqn, *contents), output.shape)
    if any(is_key(x.aval) or x.aval.dtype.kind == "c" for x in (*eqn.invars, *eqn.outvars)):
        raise UnsupportedError("on keys or complex numbers")
    if name == "iota":
        return _count(graph, output, eqn.params["dimension"])
    if name == "broadcast_in_dim":
        lengths = dict(zip(eqn.params["broadcast_dimensions"], arguments[0].shape, strict=True))
        shape = tuple(lengths.get(axis, 1) for axis in range(output.ndim))
        return _Value(graph.reshape(*arguments[0], shape), shape)
    if name in _REARRANGING and _is_uniform(contents[0]):
        return _Value(contents[0].ravel()[:1].reshape((1,) * output.ndim), (1,) * output.ndim)
    if name == "select_n" and _is_uniform(contents[0]):
        return arguments[1 + int(contents[0].flat[0])]
    if name in ELEMENTWISE:
        columns = zip(*(x.shape for x in arguments if x.shape), strict=True)
        shape = tuple(next((n for n in column if n != 1), 1) for column in columns)
        return _Value(ELEMENTWISE[name](graph, eqn, *contents), shape)
    if name not in SHAPED:
        raise UnsupportedError
    full = [graph.expand(*x, own.aval.shape) for x, own in zip(arguments, eqn.invars, strict=True)]
    return _Value(SHAPED[name](graph, eqn, *full), output.shape)


def _compute(eqn: Any, arguments: list[_Value], how: str) -> list[_Value]:
    """JAX itself computes what has no operator, if that depends on the weights alone."""
    avals = [x.aval for x in (*eqn.invars, *eqn.outvars)]
    varies = any(isinstance(x.content, str | Key | Bits) for x in arguments)
    if varies or not all(is_fixed(n) for aval in avals for n in aval.shape):
        raise InputError(
            f"This policy can't be exported: it uses the JAX primitive `{eqn.primitive.name}`"
            f"{' ' * bool(how)}{how}, for which there is no translation to basic ONNX operators. "
            "Write that step of your encoder, transform or algorithm in another way."
        )
    given = [
        x.content if is_key(aval) else np.broadcast_to(x.content, aval.shape).astype(aval.dtype)
        for x, aval in zip(arguments, avals, strict=False)
    ]
    result = eqn.primitive.bind(*given, **eqn.params)
    results = result if eqn.primitive.multiple_results else [result]
    return [_constant(x, own.aval) for x, own in zip(results, eqn.outvars, strict=True)]


def _constant(x: Any, aval: Any) -> _Value:
    return _Value(x if is_key(aval) else np.asarray(x).astype(carrier(aval.dtype)), aval.shape)


def _count(graph: Graph, output: Any, axis: int) -> _Value:
    length = output.shape[axis]
    shape = tuple(length if i == axis else 1 for i in range(output.ndim))
    x = graph.op("Range", whole(0), graph.reshape(graph.lengths([length]), [1], []), whole(1))
    x = graph.cast(x, np.int64, carrier(output.dtype))
    return _Value(graph.reshape(x, [length], shape), shape)


def _is_uniform(x: Tensor) -> bool:
    return isinstance(x, np.ndarray) and x.size > 0 and bool((x == x.flat[0]).all())
