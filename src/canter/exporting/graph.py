"""An ONNX graph as it is built. Constants are folded, and equal nodes are made once."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

from canter.exporting.runtime import open_session

OPSET = 13
Tensor: TypeAlias = str | np.ndarray
"""The name of what is computed as the file runs, or a constant."""
Shape: TypeAlias = Sequence[Any]
"""Each length is a number, or a multiple of the symbolic number of rows."""


class UnsupportedError(Exception):
    """This use of a primitive has no translation."""


class Port(NamedTuple):
    """An input or an output of the file."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    """Of one row."""

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, ('batch', *self.shape)))}]"


def carrier(dtype: Any) -> np.dtype:
    """Return the type that holds `dtype` inside the graph. Runtimes compute in few types."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.dtype(np.int32 if np.can_cast(dtype, np.int32) else np.int64)
    return dtype if dtype.kind in "bc" else np.dtype(np.float32)


def is_fixed(length: Any) -> bool:
    return isinstance(length, int | np.integer)


def whole(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


class Graph:
    def __init__(self, rows: Any, sized_by: str) -> None:
        """`rows` is the symbolic length of the first axis of the input `sized_by`."""
        self.rows, self._sized_by = rows, sized_by
        self._nodes: dict[str, onnx.NodeProto] = {}
        self._constants: dict[str, np.ndarray] = {}
        self._made: dict[Any, str] = {}

    def op(self, kind: str, *inputs: Tensor, **attributes: Any) -> Tensor:
        if not any(isinstance(x, str) for x in inputs):
            return _fold(kind, inputs, attributes)
        names = tuple(map(self._name, inputs))
        key = kind, names, repr(attributes)
        name = self._made.setdefault(key, f"{kind.lower()}_{len(self._made)}")
        self._nodes.setdefault(name, helper.make_node(kind, names, [name], name, **attributes))
        return name

    def cast(self, x: Tensor, old: Any, new: Any) -> Tensor:
        return x if np.dtype(old) == new else self.op("Cast", x, to=_code(new))

    def transpose(self, x: Tensor, order: Iterable[int]) -> Tensor:
        order = [int(axis) for axis in order]
        return x if order == sorted(order) else self.op("Transpose", x, perm=order)

    def reshape(self, x: Tensor, old: Shape, new: Shape) -> Tensor:
        if tuple(old) == tuple(new):
            return x
        if not isinstance(x, str):
            return x.reshape(new)
        if x in self._nodes and self._nodes[x].op_type == "Reshape":
            x = self._nodes[x].input[0]
        if sum(not is_fixed(n) for n in new) == 1:
            new = [n if is_fixed(n) else -1 for n in new]
        return self.op("Reshape", x, self.lengths(new))

    def expand(self, x: Tensor, old: Shape, new: Shape) -> Tensor:
        return x if tuple(old) == tuple(new) else self.op("Expand", x, self.lengths(new))

    def lengths(self, shape: Shape) -> Tensor:
        fixed = whole([n if is_fixed(n) else 0 for n in shape])
        if all(map(is_fixed, shape)):
            return fixed
        rows = self.op("Gather", self.op("Shape", self._sized_by), whole([0]))
        each = whole([0 if is_fixed(n) else self.per_row(n) for n in shape])
        return self.op("Add", self.op("Mul", rows, each), fixed)

    def per_row(self, length: Any) -> int:
        """Return a symbolic length as a multiple of the number of rows."""
        if not is_fixed(each := length // self.rows) or each * self.rows != length:
            raise UnsupportedError("across the rows of a batch")
        return int(each)

    def reads(self, outputs: Iterable[Tensor]) -> set[str]:
        """Return the names of all that `outputs` are computed from, inputs included."""
        needed = {x for x in outputs if isinstance(x, str)}
        for name in reversed(self._nodes):
            if name in needed:
                needed.update(self._nodes[name].input)
        return needed

    def model(self, inputs: Sequence[Port], outputs: Mapping[Port, Tensor]) -> onnx.ModelProto:
        ends = [
            helper.make_node("Identity", [self._name(x)], [port.name], port.name)
            for port, x in outputs.items()
        ]
        needed = self.reads(node.input[0] for node in ends)
        nodes = [node for name, node in self._nodes.items() if name in needed]
        constants = {name: x for name, x in self._constants.items() if name in needed}
        return _model(nodes + ends, constants, map(_declare, inputs), map(_declare, outputs))

    def _name(self, x: Tensor) -> str:
        if isinstance(x, str):
            return x
        key = x.dtype, x.shape, hashlib.sha256(x.tobytes()).digest()
        name = self._made.setdefault(key, f"constant_{len(self._made)}")
        self._constants[name] = x
        return name


def _fold(kind: str, inputs: Sequence[Any], attributes: dict[str, Any]) -> np.ndarray:
    """The runtime itself computes a constant, so no operator is written a second time."""
    constants = {f"x{i}": x for i, x in enumerate(inputs)}
    node = helper.make_node(kind, list(constants), ["y"], **attributes)
    model = _model([node], constants, [], [helper.make_empty_tensor_value_info("y")])
    return open_session(model.SerializeToString()).run(None, {})[0]


def _model(
    nodes: list[onnx.NodeProto],
    constants: Mapping[str, np.ndarray],
    inputs: Iterable[onnx.ValueInfoProto],
    outputs: Iterable[onnx.ValueInfoProto],
) -> onnx.ModelProto:
    arrays = [numpy_helper.from_array(x, name) for name, x in constants.items()]
    graph = helper.make_graph(nodes, "policy", list(inputs), list(outputs), arrays)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="canter")


def _declare(port: Port) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(port.name, _code(port.dtype), ["batch", *port.shape])


def _code(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
