"""Estimates of returns. Time is the first axis."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.torso import Torso
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree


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


def values_along(
    torso: Torso, value_of: Callable[[Array, Array | None], Array], rollout: Transition
) -> tuple[Array, Array]:
    """Return `value_of(features, mask)` for each row's view, and for its next view.

    A next view is mostly the next row's view, so only the times at which one isn't are run again.
    """
    features, after = torso(rollout.view, rollout.memory)
    value = value_of(features, rollout.view.mask)
    differs = rollout.acted & ~rollout.terminated & ~goes_on(rollout)

    def next_value(row: tuple[Array, Array, View, Tree]) -> Array:
        needed, known, view, memory = row
        return jax.lax.cond(
            needed, lambda: value_of(torso(view, memory)[0], view.mask), lambda: known
        )

    rows = differs.any((1, 2)), jnp.roll(value, -1, 0), rollout.next_view, after
    return value, jax.lax.map(next_value, rows)


def goes_on(rollout: Transition) -> Array:
    """Say for each row whether the next row is the same agent's next step."""
    continued = jnp.roll(rollout.acted & ~rollout.first, -1, 0).at[-1].set(False)
    return continued & ~(rollout.terminated | rollout.truncated)
