"""A network with a value, or a distribution of values, for each discrete option."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.mlp import MLP, Noise
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.nets.torso import Torso


class QNetwork(eqx.Module):
    torso: Torso
    head: MLP
    spaces: Spaces = eqx.field(static=True)
    atoms: int = eqx.field(static=True)
    dueling: bool = eqx.field(static=True)

    def __init__(
        self,
        spaces: Spaces,
        network: Network,
        key: Array,
        atoms: int = 1,
        dueling: bool = False,
        noisy: bool = False,
    ) -> None:
        torso_key, head_key = jax.random.split(key)
        self.torso = Torso(spaces, network, torso_key)
        self.spaces, self.atoms, self.dueling = spaces, atoms, dueling
        outputs = atoms * (spaces.options.count + dueling)
        self.head = MLP(self.torso.size, outputs, network, 0.1, head_key, noisy=noisy)

    def table(self, features: Array, key: Array | None = None) -> Array:
        """Return `[..., atoms, choices, options]`. `key` turns a noisy network's noise on."""
        flat = self.head(features, None if key is None else Noise(key))
        # With the atoms last, the arithmetic runs over long rows.
        flat = flat.reshape(*flat.shape[:-1], -1, self.atoms)
        if self.dueling:
            value, advantages = jnp.split(flat, [1], -2)
            flat = value + advantages - advantages.mean(-2, keepdims=True)
        return self.spaces.options.table(flat.swapaxes(-1, -2))
