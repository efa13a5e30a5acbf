"""What all of a policy's networks share: the encoder, then the memory."""

from typing import Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.encoder import Encoder, OwnEncoder
from canter.nets.memory import Memory, Recurrent
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.spaces.transition import Replayed, View
from canter.spaces.trees import Tree


class Rows(Protocol):
    """Rows to learn from. With memory they are sequences, and time is their first axis."""

    @property
    def view(self) -> View: ...
    @property
    def first(self) -> Array: ...
    @property
    def memory(self) -> Tree: ...


class Torso(eqx.Module):
    """For a plain vector and no memory, it has no weights."""

    encoder: Encoder | OwnEncoder
    recurrent: Recurrent | None

    def __init__(self, spaces: Spaces, network: Network, key: Array) -> None:
        encoder_key, memory_key = jax.random.split(key)
        if isinstance(network.encoder, type):
            self.encoder = OwnEncoder(spaces.observation, network.encoder, encoder_key)
        else:
            self.encoder = Encoder(spaces.observation, network.encoder, encoder_key)
        self.recurrent = network.memory and Recurrent(self.encoder.size, network, memory_key)

    @property
    def size(self) -> int:
        return self.encoder.size + (len(self.recurrent.of_hidden.weight) if self.recurrent else 0)

    def __call__(self, view: View, memory: Tree) -> tuple[Array, Tree]:
        """Return the features of one moment, and the memory after it."""
        encoded = self.encoder(view.obs)
        if self.recurrent is None:
            return encoded, memory
        return _beside(encoded, self.recurrent.step(self.recurrent.of_input(encoded), memory))

    def along(self, rows: Rows, key: Array | None = None) -> tuple[Array, Tree]:
        """Return the features of `rows`, and the memory after each. `key` is for dropout."""
        encoded = self.encoder(rows.view.obs, key)
        if self.recurrent is None:
            return encoded, None
        start = jax.tree.map(lambda x: x[0], rows.memory)
        projected = self.recurrent.of_input(encoded)
        return _beside(encoded, self.recurrent.unroll(projected, rows.first, start))

    def ahead(self, rows: Replayed, after: Tree) -> Array:
        """Return the features of `rows.next_view`, given the memory that `along` returned."""
        memory = jax.tree.map(lambda x: jnp.take_along_axis(x, rows.last[..., None], 0), after)
        return jax.lax.stop_gradient(self(rows.next_view, memory)[0])


def _beside(encoded: Array, memory: Memory) -> tuple[Array, Memory]:
    return jnp.concatenate([encoded, memory["hidden"]], -1), memory
