"""Recurrent layers. A memory is a dict, of which they use `hidden` and `cell` alone."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from canter.nets.layers import Linear
from canter.nets.network import Network

Memory = dict[str, Array]


def blank_memory(network: Network) -> dict[str, np.ndarray]:
    names = {None: (), "gru": ("hidden",), "lstm": ("hidden", "cell")}[network.memory]
    return {name: np.zeros(network.memory_size, np.float32) for name in names}


class Recurrent(eqx.Module):
    """A GRU or an LSTM. Inputs are projected apart, so a whole sequence takes one product."""

    of_input: Linear
    of_hidden: Linear
    kind: str = eqx.field(static=True)

    def __init__(self, inputs: int, network: Network, key: Array) -> None:
        self.kind, size, keys = str(network.memory), network.memory_size, jax.random.split(key)
        outputs = size * (3 if self.kind == "gru" else 4)
        self.of_input = Linear(inputs, outputs, None, keys[0])
        self.of_hidden = Linear(size, outputs, None, keys[1])

    def step(self, projected: Array, memory: Memory) -> Memory:
        hidden = memory["hidden"]
        own, sigmoid = self.of_hidden(hidden), jax.nn.sigmoid
        if self.kind == "gru":
            (keep, reset, new), (own_keep, own_reset, own_new) = (
                jnp.split(x, 3, -1) for x in (projected, own)
            )
            new = jnp.tanh(new + sigmoid(reset + own_reset) * own_new)
            return memory | {"hidden": new + sigmoid(keep + own_keep) * (hidden - new)}
        enter, keep, new, show = jnp.split(projected + own, 4, -1)
        cell = sigmoid(keep + 1) * memory["cell"] + sigmoid(enter) * jnp.tanh(new)
        return memory | {"hidden": sigmoid(show) * jnp.tanh(cell), "cell": cell}

    def unroll(self, projected: Array, first: Array, memory: Memory) -> Memory:
        """Return the memory after each step `[time, ...]`, from `memory` before the first."""

        def step(memory: Memory, row: tuple[Array, Array]) -> tuple[Memory, Memory]:
            memory = jax.tree.map(lambda x: jnp.where(row[1][..., None], 0, x), memory)
            return (after := self.step(row[0], memory)), after

        return jax.lax.scan(step, memory, (projected, first))[1]
