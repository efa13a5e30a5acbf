"""Advantage actor-critic (Mnih et al., 2016): a step of the policy gradient on each rollout.

It uses Adam rather than RMSProp, and GAE unless `gae_lambda` is 1.
"""

from typing import Literal

from jax import Array

from canter.algorithms.algorithm import Metrics
from canter.algorithms.on_policy import PIXEL_NETWORK, Recipe, Rows
from canter.algorithms.policy_gradient import PolicyGradient


class A2C(PolicyGradient):
    """The plain actor-critic, with one update for each short rollout."""

    GAMMA = 0.99
    ENTROPY_WEIGHT = 0.001
    RECIPE = Recipe(128, 1, 1, 2e-3)
    PIXEL_RECIPE = Recipe(80, 1, 1, 5e-4, PIXEL_NETWORK)

    name: Literal["a2c"] = "a2c"
    """Which algorithm."""

    def policy_loss(self, log_prob: Array, rows: Rows, progress: Array) -> tuple[Array, Metrics]:
        return -log_prob * rows.advantage, {}
