"""Layers over any leading axes. Unlike Equinox's they take a whole batch, in plain products."""

from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

_MOMENTUM = 0.99


def uniform(key: Array, shape: tuple[int, ...], limit: float) -> Array:
    return jax.random.uniform(key, shape, jnp.float32, -limit, limit)


class Linear(eqx.Module):
    weight: Array
    bias: Array

    def __init__(self, inputs: int, outputs: int, gain: float | None, key: Array) -> None:
        """Start with the variance of an orthogonal matrix times `gain`, or else by the fan-in.

        The latter has random biases, so that the kinks of ReLUs don't all cross at the origin.
        """
        if gain is None:
            both = uniform(key, (inputs + 1, outputs), inputs**-0.5)
            self.weight, self.bias = both[:-1], both[-1]
        else:
            self.weight = uniform(key, (inputs, outputs), gain * (3 / max(inputs, outputs)) ** 0.5)
            self.bias = jnp.zeros(outputs, jnp.float32)

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


class WeightNoise(eqx.Module):
    """Learnt, factorised noise on a layer (Fortunato et al., 2018)."""

    weight: Array
    bias: Array

    def __init__(self, layer: Linear) -> None:
        spread = 0.5 * len(layer.weight) ** -0.5
        self.weight, self.bias = (jnp.full_like(x, spread) for x in (layer.weight, layer.bias))

    def __call__(self, layer: Linear, key: Array) -> Linear:
        noise = jax.random.normal(key, (sum(self.weight.shape),))
        # Without the barrier, the compiler draws the noise again for every weight.
        noise = jax.lax.optimization_barrier(jnp.sign(noise) * jnp.sqrt(jnp.abs(noise)))
        into, out = jnp.split(noise, [len(self.weight)])
        noisy = layer.weight + self.weight * jnp.outer(into, out), layer.bias + self.bias * out
        return eqx.tree_at(lambda x: (x.weight, x.bias), layer, noisy)


class BatchNorm(NamedTuple):
    scale: Array
    shift: Array
    mean: Array
    """This and `variance` are running statistics. No gradient reaches them."""
    variance: Array

    @classmethod
    def of(cls, width: int) -> Self:
        return cls(jnp.ones(width), jnp.zeros(width), jnp.zeros(width), jnp.ones(width))

    def __call__(self, x: Array, learning: Array | bool) -> tuple[Array, "BatchNorm"]:
        """Standardise `x[row, width]` by the statistics of the rows that are `learning`.

        Those move the running statistics, which are used instead if it is `False`.
        """
        mean, variance = running = kept = jax.lax.stop_gradient((self.mean, self.variance))
        if learning is not False:
            counts = jnp.broadcast_to(learning, len(x))
            shares, rate = counts / jnp.maximum(counts.sum(), 1), (1 - _MOMENTUM) * counts.any()
            mean = shares @ x
            variance = shares @ (x - mean) ** 2
            kept = jax.tree.map(
                lambda old, new: old + rate * (new - old), running, (mean, variance)
            )
        x = (x - mean) * jax.lax.rsqrt(variance + 1e-3)
        return x * self.scale + self.shift, BatchNorm(self.scale, self.shift, *kept)
