"""A team's value from its agents' values, rising with each of them."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.mlp import MLP
from canter.nets.network import Network
from canter.nets.q_network import QNetwork
from canter.nets.spaces import Spaces

_HYPERNETWORK = Network(hidden=(64,), activation="relu", layer_norm=False)


class Mixer(eqx.Module):
    """Two layers whose weights come from the state, and are never negative."""

    hypernetwork: MLP
    width: int = eqx.field(static=True)

    def __init__(self, spaces: Spaces, width: int, key: Array) -> None:
        outputs = (spaces.agents + 2) * width + 1
        self.hypernetwork, self.width = (
            MLP(spaces.privileged, outputs, _HYPERNETWORK, None, key),
            width,
        )

    def __call__(self, values: Array, state: Array) -> Array:
        """Return `[...]` of `values[..., agent]`."""
        outputs = self.hypernetwork(state)
        rows = outputs[..., 1:].reshape(*state.shape[:-1], -1, self.width)
        bias, last, first = rows[..., 0, :], rows[..., 1, :], rows[..., 2:, :]
        hidden = jax.nn.elu((values[..., None] * jnp.abs(first)).sum(-2) + bias)
        return (hidden * jnp.abs(last)).sum(-1) + outputs[..., 0]


class MixedQNetwork(QNetwork):
    mixer: Mixer | None

    def __init__(
        self,
        spaces: Spaces,
        network: Network,
        key: Array,
        width: int | None,
        dueling: bool,
        noisy: bool,
    ) -> None:
        own_key, mixer_key = jax.random.split(key)
        super().__init__(spaces, network, own_key, 1, dueling, noisy)
        self.mixer = Mixer(spaces, width, mixer_key) if width else None

    def mix(self, q: Array, state: Array, present: Array) -> Array:
        """Return `[..., 1]` of `q[..., agent, 1]`. With no mixer it is their sum."""
        values = jnp.where(present, q[..., 0], 0)
        return (self.mixer(values, state) if self.mixer else values.sum(-1))[..., None]
