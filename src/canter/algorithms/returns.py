"""Estimates of returns. Time is the first axis."""

import jax
import jax.numpy as jnp
from jax import Array

from canter.spaces.transition import Transition


def generalized_advantages(
    rollout: Transition, value: Array, next_value: Array, gamma: float, gae_lambda: float
) -> Array:
    """GAE (Schulman et al., 2016). A row where the agent didn't act is 0, and traces skip it."""
    error = rollout.reward + gamma * jnp.where(rollout.terminated, 0, next_value) - value
    decay = jnp.where(rollout.terminated | rollout.truncated, 0, gamma * gae_lambda)

    def look_back(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = row[0] + row[1] * later
        return advantage, advantage

    rows = (jnp.where(rollout.acted, error, 0), jnp.where(rollout.acted, decay, 1))
    _, advantages = jax.lax.scan(look_back, jnp.zeros_like(error[0]), rows, reverse=True)
    return jnp.where(rollout.acted, advantages, 0)
