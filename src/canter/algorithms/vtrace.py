"""V-trace (Espeholt et al., 2018): returns of one policy, from the steps of another."""

import jax
import jax.numpy as jnp
from jax import Array

from canter.spaces.transition import Transition
from canter.spaces.trees import Tree


def vtrace(
    rollout: Transition,
    value: Array,
    next_value: Array,
    ratio: Array,
    gamma: float,
    trace_lambda: float = 1.0,
    max_ratio: float = 1.0,
    max_trace: float = 1.0,
) -> tuple[Array, Array]:
    """Return each row's target for its value, and its action's advantage, not yet weighted.

    `ratio` is the action's probability now over that as it was taken. Time is the first axis.
    Where the agent didn't act the advantage is 0, and traces skip the row.
    """
    error = rollout.reward + gamma * jnp.where(rollout.terminated, 0, next_value) - value
    decay = jnp.where(rollout.terminated | rollout.truncated, 0, gamma * trace_lambda)

    def look_back(later: Array, row: Tree) -> tuple[Array, Tree]:
        error, decay, ratio, acted = row
        gain = jnp.minimum(ratio, max_ratio) * error + jnp.minimum(ratio, max_trace) * decay * later
        own = jnp.where(acted, gain, 0), jnp.where(acted, error + decay * later, 0)
        return jnp.where(acted, gain, later), own

    rows = error, decay, ratio, rollout.acted
    _, (gain, advantage) = jax.lax.scan(look_back, jnp.zeros_like(error[0]), rows, reverse=True)
    return value + gain, advantage
