"""JAX's simple primitives as ONNX operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from canter.exporting.graph import Graph, Tensor, UnsupportedError, carrier, is_fixed, whole

_UNARY = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Neg Round Sign Sin"
_ARITHMETIC = {
    x.lower(): x for x in f"{_UNARY} Sinh Sqrt Tan Tanh Add Div Max Min Mul Pow Sub".split()
}
_ARITHMETIC |= {"add_any": "Add", "logistic": "Sigmoid"}
_COMPARISONS = {
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
}
_LOGIC = {"and": "And", "not": "Not", "or": "Or", "xor": "Xor"}
_REDUCTIONS = {"reduce_max": "ReduceMax", "reduce_min": "ReduceMin", "reduce_prod": "ReduceProd"}
_OVERFLOWING = {"add", "convert_element_type", "mul", "neg", "sub"}


def _arithmetic(graph: Graph, eqn: Any, *xs: Tensor) -> Tensor:
    name, dtype = eqn.primitive.name, eqn.outvars[0].aval.dtype
    inside = _number(dtype)
    result = graph.op(_ARITHMETIC[name], *_cast_all(graph, eqn, xs, inside))
    return _settle(graph, eqn, result, inside)


def _compare(graph: Graph, eqn: Any, *xs: Tensor) -> Tensor:
    xs = _cast_all(graph, eqn, xs, _number(eqn.invars[0].aval.dtype))
    return graph.op(_COMPARISONS[eqn.primitive.name], *xs)


def _logic(graph: Graph, eqn: Any, *xs: Tensor) -> Tensor:
    if eqn.outvars[0].aval.dtype != bool:
        raise UnsupportedError("on integers")
    return graph.op(_LOGIC[eqn.primitive.name], *xs)


def _convert(graph: Graph, eqn: Any, x: Tensor) -> Tensor:
    old, new = eqn.invars[0].aval.dtype, eqn.outvars[0].aval.dtype
    if np.can_cast(old, new):
        return graph.cast(x, carrier(old), carrier(new))
    return _settle(graph, eqn, x, carrier(old))


def _select(graph: Graph, eqn: Any, which: Tensor, *cases: Tensor) -> Tensor:
    dtype, inside = eqn.invars[0].aval.dtype, _number(eqn.outvars[0].aval.dtype)
    own = carrier(eqn.outvars[0].aval.dtype)
    result, *others = (graph.cast(x, own, inside) for x in cases)
    for i, case in enumerate(others, 1):
        chosen = (
            which if dtype == np.bool_ else graph.op("Equal", which, np.array(i, carrier(dtype)))
        )
        result = graph.op("Where", chosen, case, result)
    return graph.cast(result, inside, own)


def _reshape(graph: Graph, eqn: Any, x: Tensor) -> Tensor:
    if eqn.primitive.name == "reshape" and eqn.params["dimensions"] is not None:
        raise UnsupportedError("with `dimensions`")
    return graph.reshape(x, eqn.invars[0].aval.shape, eqn.outvars[0].aval.shape)


def _slice(graph: Graph, eqn: Any, x: Tensor) -> Tensor:
    old, new, params = eqn.invars[0].aval.shape, eqn.outvars[0].aval.shape, eqn.params
    axes = [axis for axis in range(len(old)) if old[axis] != new[axis]]
    if not all(is_fixed(old[axis]) for axis in axes):
        raise UnsupportedError("across the rows of a batch")
    given = params["start_indices"], params["limit_indices"], params["strides"] or [1] * len(old)
    starts, ends, steps = (whole([values[axis] for axis in axes]) for values in given)
    return graph.op("Slice", x, starts, ends, whole(axes), steps) if axes else x


def _concatenate(graph: Graph, eqn: Any, *xs: Tensor) -> Tensor:
    return graph.op("Concat", *xs, axis=int(eqn.params["dimension"])) if xs[1:] else xs[0]


def _reduce(graph: Graph, eqn: Any, x: Tensor) -> Tensor:
    name, axes = eqn.primitive.name, [int(axis) for axis in eqn.params["axes"]]
    if not axes:
        return x
    inside = _number(eqn.invars[0].aval.dtype)
    (x,) = _cast_all(graph, eqn, [x], inside)
    if name in ("argmax", "argmin"):
        x = graph.op("ArgMax" if name == "argmax" else "ArgMin", x, axis=axes[0], keepdims=0)
        return _settle(graph, eqn, x, np.int64)
    if name == "reduce_sum":
        return _settle(graph, eqn, graph.op("ReduceSum", x, whole(axes), keepdims=0), inside)
    return _settle(graph, eqn, graph.op(_REDUCTIONS[name], x, axes=axes, keepdims=0), inside)


def _cumulative_sum(graph: Graph, eqn: Any, x: Tensor) -> Tensor:
    return graph.op("CumSum", x, whole(eqn.params["axis"]), reverse=int(eqn.params["reverse"]))


def _product(graph: Graph, eqn: Any, *xs: Tensor) -> Tensor:
    """Any contraction is a product of matrices, or of two stacks of them."""
    output, matrices = eqn.outvars[0].aval, list[Any]()
    inside = _number(output.dtype)
    sides = zip(eqn.invars, *eqn.params["dimension_numbers"], strict=True)
    for x, (given, summed, stacked) in zip(_cast_all(graph, eqn, xs, inside), sides, strict=True):
        shape = given.aval.shape
        free = [axis for axis in range(len(shape)) if axis not in (*summed, *stacked)]
        groups = [stacked] * bool(stacked) + ([summed, free] if matrices else [free, summed])
        order = [axis for group in groups for axis in group]
        merged = [math.prod(shape[axis] for axis in group) for group in groups]
        x = graph.reshape(graph.transpose(x, order), [shape[axis] for axis in order], merged)
        matrices.append((x, merged))
    (left, rows), (right, columns) = matrices
    result = graph.reshape(graph.op("MatMul", left, right), [*rows[:-1], columns[-1]], output.shape)
    return _settle(graph, eqn, result, inside)


def _convolve(graph: Graph, eqn: Any, x: Tensor, kernel: Tensor) -> Tensor:
    params, layouts = eqn.params, eqn.params["dimension_numbers"]
    if params["batch_group_count"] != 1 or carrier(eqn.outvars[0].aval.dtype) != np.float32:
        raise UnsupportedError("on integers, or with groups of rows")
    result = graph.op(
        "Conv",
        graph.transpose(x, layouts.lhs_spec),
        graph.transpose(kernel, layouts.rhs_spec),
        kernel_shape=[eqn.invars[1].aval.shape[axis] for axis in layouts.rhs_spec[2:]],
        strides=whole(params["window_strides"]).tolist(),
        pads=whole(params["padding"]).T.ravel().tolist(),
        dilations=whole(params["rhs_dilation"]).tolist(),
        group=params["feature_group_count"],
    )
    return graph.transpose(result, np.argsort(layouts.out_spec))


def _length(graph: Graph, eqn: Any) -> Tensor:
    length = graph.reshape(graph.lengths([eqn.params["dim"]]), [1], [])
    return _settle(graph, eqn, length, np.int64)


def _number(dtype: Any) -> np.dtype:
    """Few operators take flags."""
    return carrier(np.int32 if dtype == np.bool_ else dtype)


def _cast_all(graph: Graph, eqn: Any, xs: Any, dtype: Any) -> tuple[Tensor, ...]:
    pairs = zip(xs, eqn.invars, strict=True)
    return tuple(graph.cast(x, carrier(given.aval.dtype), dtype) for x, given in pairs)


def _settle(graph: Graph, eqn: Any, x: Tensor, dtype: Any) -> Tensor:
    """Return a result in its carrier, wrapped round or rounded as its own narrower type would."""
    own = eqn.outvars[0].aval.dtype
    if eqn.primitive.name in _OVERFLOWING and own.itemsize < 4:
        x, dtype = graph.cast(x, dtype, own), own
    return graph.cast(x, dtype, carrier(own))


Rule = Callable[..., Tensor]
ELEMENTWISE: dict[str, Rule] = {
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_COMPARISONS, _compare),
    **dict.fromkeys(_LOGIC, _logic),
    "convert_element_type": _convert,
    "select_n": _select,
}
"""These broadcast their arguments."""
SHAPED: dict[str, Rule] = {
    **dict.fromkeys(("argmax", "argmin", "reduce_sum", *_REDUCTIONS), _reduce),
    "concatenate": _concatenate,
    "conv_general_dilated": _convolve,
    "cumsum": _cumulative_sum,
    "dim_as_value": _length,
    "dot_general": _product,
    "reshape": _reshape,
    "slice": _slice,
    "squeeze": _reshape,
    "take": lambda graph, eqn, x, index: graph.op("Gather", x, index, axis=eqn.params["axis"]),
    "transpose": lambda graph, eqn, x: graph.transpose(x, eqn.params["permutation"]),
}
"""These need each argument in its full shape."""
