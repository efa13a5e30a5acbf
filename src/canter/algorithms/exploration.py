"""Trying actions other than the best-looking one."""

from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Algorithm
from canter.nets.options import Options

EXPLORES = "explores"
"""It marks a setting that changes what exploring costs, which training's returns include."""
_BOLDEST_EPSILON = 0.4


class Explorer(NamedTuple):
    """A policy that sometimes acts at random."""

    network: Any
    epsilon: Array
    """How often. It is 1 until the first update, which is the warm-up."""

    @classmethod
    def of(cls, network: Any) -> "Explorer":
        return cls(network, jnp.ones((), jnp.float32))


class EpsilonGreedy(Algorithm):
    METRICS: ClassVar = {"epsilon": "The present share of random actions."} | Algorithm.METRICS

    final_epsilon: Annotated[float, EXPLORES] = Field(0.02, ge=0, le=1)
    """The share of random legal actions, once it has fallen from 1."""
    exploration_fraction: Annotated[float, EXPLORES] = Field(0.1, ge=0, le=1)
    """The share of the schedule over which it falls."""

    def epsilon(self, progress: Array) -> Array:
        left = jnp.where(
            progress < self.exploration_fraction, self.exploration_fraction - progress, 0
        )
        share = left / jnp.maximum(self.exploration_fraction, 1e-9)
        return jnp.float32(self.final_epsilon + (1 - self.final_epsilon) * share)

    def for_actor(self, policy: Explorer, place: Array) -> Explorer:
        """The final rates are a geometric series from `final_epsilon` (Horgan et al., 2018)."""
        final = self.final_epsilon
        own = final ** (1 - place) * _BOLDEST_EPSILON**place
        share = (policy.epsilon - final) / max(1 - final, 1e-9)
        return policy._replace(epsilon=own + (1 - own) * share)


def draw_choices(options: Options, weights: Array, mask: Array | None, key: Array) -> Array:
    """Draw each choice from its row of a table of probabilities."""
    logits = options.only_legal(jnp.log(jnp.maximum(weights, 1e-30)), mask)
    return jax.random.categorical(key, logits).astype(jnp.int32)


def correlated_noise(before: Array, steps: int, key: Array) -> Array:
    """Return standard normal noise that forgets `before` over about `steps`. Zeros mean none."""
    keep, fresh = 1 - 1 / steps, jax.random.normal(key, before.shape)
    return jnp.where(before == 0, fresh, keep * before + (1 - keep**2) ** 0.5 * fresh)
