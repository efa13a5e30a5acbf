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

    def __call__(self, x: Array, learning: bool) -> tuple[Array, "BatchNorm"]:
        """Standardise `x[row, width]`: by its own statistics if `learning`, which are then kept."""
        running = jax.lax.stop_gradient((self.mean, self.variance))
        mean, variance = used = (x.mean(0), x.var(0)) if learning else running
        kept = jax.tree.map(lambda old, new: old + (1 - _MOMENTUM) * (new - old), running, used)
        x = (x - mean) * jax.lax.rsqrt(variance + 1e-3)
        return x * self.scale + self.shift, BatchNorm(self.scale, self.shift, *kept)
