"""SARSA(lambda) (Rummery and Niranjan, 1994): the values of the policy that explores.

Where a rollout or a time limit cuts an episode off, no next action was taken, so the target uses
its expectation.
"""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from canter.algorithms.exploration import Explorer
from canter.algorithms.pqn import PQN
from canter.algorithms.returns import goes_on, values_along
from canter.nets.options import expect
from canter.spaces.transition import Transition


class SARSA(PQN):
    """On-policy action values, for discrete actions."""

    name: Literal["sarsa"] = "sarsa"  # type: ignore[assignment]
    """Which algorithm."""

    def values(self, policy: Explorer, rollout: Transition) -> tuple[Array, Array]:
        network = policy.network

        def expected(features: Array, mask: Array | None) -> Array:
            table = network.table(features)
            return expect(table, self.behaviour(policy, table[..., 0, :, :], mask))[..., 0]

        table = network.table(network.torso(rollout.view, rollout.memory)[0])
        taken = expect(table, network.spaces.options.one_hot(rollout.action.choices))[..., 0]
        _, at_cuts = values_along(network.torso, expected, rollout)
        return taken, jnp.where(goes_on(rollout), jnp.roll(taken, -1, 0), at_cuts)
