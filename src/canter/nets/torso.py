"""What all of a policy's networks share: the encoder, then the memory."""

from typing import Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.encoder import Encoder, OwnEncoder
from canter.nets.memory import Recurrent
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
    """For a plain vector and no memory, it has no weights.

    Features end with a view's `privileged`, if it has that. An actor reads their `public` part.
    """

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

    def public(self, features: Array) -> Array:
        return features[..., : self.size]

    def __call__(self, view: View, memory: Tree) -> tuple[Array, Tree]:
        """Return the features of one moment, and the memory after it."""
        encoded = self.encoder(view.obs)
        if self.recurrent is not None:
            memory = self.recurrent.step(self.recurrent.of_input(encoded), memory)
        return self._features(encoded, memory, view), memory

    def along(self, rows: Rows, key: Array | None = None) -> tuple[Array, Tree]:
        """Return the features of `rows`, and the memory after each. `key` is for dropout."""
        encoded, after = self.encoder(rows.view.obs, key), None
        if self.recurrent is not None:
            start = jax.tree.map(lambda x: x[0], rows.memory)
            after = self.recurrent.unroll(self.recurrent.of_input(encoded), rows.first, start)
        return self._features(encoded, after, rows.view), after

    def ahead(self, rows: Replayed, after: Tree, fixed: bool = True) -> Array:
        """Return the features of `rows.next_view`, given the memory that `along` returned.

        No gradient passes through them if they are `fixed`.
        """
        memory = jax.tree.map(lambda x: jnp.take_along_axis(x, rows.last[..., None], 0), after)
        features, _ = self(rows.next_view, memory)
        return jax.lax.stop_gradient(features) if fixed else features

    def _features(self, encoded: Array, memory: Tree, view: View) -> Array:
        parts = encoded, memory["hidden"] if self.recurrent else None, view.privileged
        return jnp.concatenate([part for part in parts if part is not None], -1)
