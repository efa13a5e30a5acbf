"""Random draws, as columns of the input `noise`.

So a file that samples is still a pure function, which can be compared with its policy.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from canter.exporting.flatten import is_key
from canter.exporting.graph import Graph, Shape, Tensor, UnsupportedError, is_fixed, whole

NOISE = "noise"
# JAX makes every random float from one in [1, 2), whose 23 lowest bits it draws like this.
_STEPS = (("shift_right_logical", 9), ("or", 0x3F800000), ("bitcast_convert_type",))
_LEVELS = np.array(2**23, np.float32)


class Key(NamedTuple):
    """A key that follows from the policy's own. The file holds none."""

    of: Callable[[Array], Array]


class Bits(NamedTuple):
    """Random bits on their way to being a float."""

    result: Tensor
    steps_done: int = 0


class _Draw(NamedTuple):
    key: Key
    shape: Shape
    columns: int
    shared: bool
    """All rows get the same numbers, as with the noise on a layer's weights."""


class Noise:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._draws = graph, list[_Draw]()

    @property
    def columns(self) -> int:
        return sum(draw.columns for draw in self._draws)

    @property
    def shared(self) -> bool:
        return any(draw.shared for draw in self._draws)

    def apply(self, eqn: Any, source: Any, *others: Any) -> Key | Bits | Tensor:
        """Translate an equation whose first argument is a `Key` or `Bits`."""
        name, output = eqn.primitive.name, eqn.outvars[0].aval
        if all(isinstance(x, np.ndarray) and x.size == 1 for x in others):
            numbers = [x.item() for x in others]
            if isinstance(source, Bits) and (name, *numbers) == _STEPS[source.steps_done]:
                return (
                    source._replace(steps_done=source.steps_done + 1) if others else source.result
                )
            plain = (
                output.dtype == np.uint32 and len(eqn.outvars) == 1 and not eqn.invars[0].aval.ndim
            )
            if isinstance(source, Key) and name == "random_bits" and plain:
                return Bits(self._draw(source, output.shape))
            if isinstance(source, Key) and is_key(output) and all(map(is_fixed, output.shape)):
                data = [np.uint32(x) for x in numbers]
                return Key(lambda key: eqn.primitive.bind(source.of(key), *data, **eqn.params))
        raise UnsupportedError("in a random draw that isn't made from uniform floats")

    def drawn(self, key: Array, rows: int) -> Array:
        """Return the `noise` with which the file draws what the policy draws from `key`."""
        parts = []
        for draw in self._draws:
            shape = [n if is_fixed(n) else self._graph.per_row(n) * rows for n in draw.shape]
            bits = jax.random.bits(draw.key.of(key), shape, np.uint32)
            uniform = (bits.reshape(-1, draw.columns) >> 9) / _LEVELS
            parts.append(jnp.broadcast_to(uniform, (rows, draw.columns)))
        return jnp.concatenate(parts, 1)

    def _draw(self, key: Key, shape: Shape) -> Tensor:
        graph, size = self._graph, math.prod(shape)
        shared = is_fixed(size)
        start, columns = self.columns, size if shared else graph.per_row(size)
        self._draws.append(_Draw(key, shape, columns, shared))
        x = graph.op("Slice", NOISE, whole([start]), whole([start + columns]), whole([1]))
        if shared:
            x = graph.op("Gather", x, whole([0]))
        # Some generators give 1 itself, which would make a normal draw infinite.
        x = graph.op("Floor", graph.op("Mul", x, _LEVELS))
        x = graph.op("Clip", x, np.zeros_like(_LEVELS), np.array(_LEVELS - 1))
        x = graph.op("Add", graph.op("Div", x, _LEVELS), np.ones_like(_LEVELS))
        return graph.reshape(x, (1 if shared else graph.rows, columns), shape)
