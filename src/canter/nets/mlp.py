"""Fully connected networks, over any leading axes."""

from typing import Annotated, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.settings import Settings


class Network(Settings):
    """The shape of an algorithm's networks."""

    hidden: tuple[Annotated[int, Field(ge=1, le=16_384)], ...] = Field((64, 64), max_length=64)
    """The width of each hidden layer."""
    activation: Literal["tanh", "relu", "silu"] = "tanh"
    """The function after each hidden layer."""
    layer_norm: bool = False
    """Whether each hidden layer is standardised before its activation."""


class Linear(eqx.Module):
    """Unlike Equinox's, this takes a whole batch, which keeps the matrix products plain."""

    weight: Array
    bias: Array

    def __init__(self, inputs: int, outputs: int, gain: float, key: Array) -> None:
        # An orthogonal matrix's variance, without the decomposition's cost at start-up.
        limit = gain * (3 / max(inputs, outputs)) ** 0.5
        self.weight = jax.random.uniform(key, (inputs, outputs), jnp.float32, -limit, limit)
        self.bias = jnp.zeros(outputs, jnp.float32)

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


class MLP(eqx.Module):
    layers: tuple[Linear, ...]
    network: Network = eqx.field(static=True)

    def __init__(
        self, inputs: int, outputs: int, network: Network, output_gain: float, key: Array
    ) -> None:
        widths = (inputs, *network.hidden, outputs)
        gains = [2**0.5] * len(network.hidden) + [output_gain]
        keys = jax.random.split(key, len(gains))
        self.layers = tuple(map(Linear, widths, widths[1:], gains, keys))
        self.network = network

    def __call__(self, features: Array) -> Array:
        x = features.reshape(-1, features.shape[-1])
        for layer in self.layers[:-1]:
            x = layer(x)
            if self.network.layer_norm:
                x = jax.nn.standardize(x)
            x = getattr(jax.nn, self.network.activation)(x)
        x = self.layers[-1](x)
        return x.reshape(*features.shape[:-1], x.shape[-1])
