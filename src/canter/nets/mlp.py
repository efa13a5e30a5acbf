"""Fully connected networks, over any leading axes."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.layers import BatchNorm, Linear, WeightNoise
from canter.nets.network import Network


class Noise(NamedTuple):
    """What makes a pass random. Without it, neither dropout nor noisy weights apply."""

    key: Array
    dropout: float | None = None


class MLP(eqx.Module):
    layers: tuple[Linear, ...]
    noises: tuple[WeightNoise, ...]
    norms: tuple[BatchNorm, ...]
    network: Network = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        outputs: int,
        network: Network,
        output_gain: float | None,
        key: Array,
        noisy: bool = False,
        batch_norm: bool = False,
    ) -> None:
        widths = (inputs, *(network.hidden or ()), outputs)
        gain = 2**0.5 if network.activation == "tanh" and not network.layer_norm else None
        gains = [gain] * (len(widths) - 2) + [output_gain]
        self.layers = tuple(
            map(Linear, widths, widths[1:], gains, jax.random.split(key, len(gains)))
        )
        self.noises = tuple(map(WeightNoise, self.layers)) if noisy else ()
        self.norms = tuple(map(BatchNorm.of, widths[:-1])) if batch_norm else ()
        self.network = network

    def __call__(self, features: Array, noise: Noise | None = None) -> Array:
        return self.run(features, noise, learning=False)[0]

    def run(
        self, features: Array, noise: Noise | None, learning: Array | bool
    ) -> tuple[Array, Self]:
        """Return the outputs, and this network with any statistics that `learning` has moved."""
        x, norms = features.reshape(-1, features.shape[-1]), list(self.norms)
        for depth, layer in enumerate(self.layers):
            if norms:
                x, norms[depth] = norms[depth](x, learning)
            if noise and self.noises:
                layer = self.noises[depth](layer, jax.random.fold_in(noise.key, 2 * depth))
            x = layer(x)
            if depth == len(self.layers) - 1:
                break
            if noise and noise.dropout is not None:
                key, share = jax.random.fold_in(noise.key, 2 * depth + 1), 1 - noise.dropout
                x = jnp.where(jax.random.bernoulli(key, share, x.shape), x / share, 0)
            if self.network.layer_norm:
                x = jax.nn.standardize(x)
            x = getattr(jax.nn, str(self.network.activation))(x)
        moved = eqx.tree_at(lambda mlp: mlp.norms, self, tuple(norms)) if norms else self
        return x.reshape(*features.shape[:-1], x.shape[-1]), moved
