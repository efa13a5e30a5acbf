"""REINFORCE (Williams, 1992): the policy gradient, weighted by the rewards that followed.

Where a time limit or the end of a collection cuts an episode off, the critic stands in for the
rest, so that a cut isn't taken for the end.
"""

from typing import ClassVar, Literal

from jax import Array

from canter.algorithms.algorithm import Metrics
from canter.algorithms.on_policy import Recipe, Rows
from canter.algorithms.policy_gradient import PolicyGradient


class Reinforce(PolicyGradient):
    """The Monte Carlo policy gradient."""

    # Nothing but the discount limits the noise in a return.
    GAMMA = 0.98
    DEFAULTS: ClassVar = {"gae_lambda": 1.0}
    RECIPE = Recipe(2048, 8, 1, 1.5e-3)

    name: Literal["reinforce"] = "reinforce"
    """Which algorithm."""
    baseline: bool = True
    """Whether the critic's value is subtracted from each return, which lowers the variance."""

    def policy_loss(self, log_prob: Array, rows: Rows, progress: Array) -> tuple[Array, Metrics]:
        return -log_prob * (rows.advantage if self.baseline else rows.target), {}
