"""Pieces of losses. `counts` marks the rows that are learnt from, and may mark none."""

import jax.numpy as jnp
from jax import Array


def mean(x: Array, counts: Array) -> Array:
    return jnp.where(counts, x, 0).sum() / jnp.maximum(counts.sum(), 1)


def variance(x: Array, counts: Array) -> Array:
    return mean((x - mean(x, counts)) ** 2, counts)


def standardize(x: Array, counts: Array) -> Array:
    """Centre and scale `x`. A lone row is left as it is, since centring would erase it."""
    scaled = (x - mean(x, counts)) / (jnp.sqrt(variance(x, counts)) + 1e-8)
    return jnp.where(counts.sum() > 1, scaled, x)


def clipped_surrogate(ratio: Array, advantage: Array, clip: Array | float) -> Array:
    """PPO's pessimistic loss for each row."""
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)
