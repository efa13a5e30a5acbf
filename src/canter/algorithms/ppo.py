"""Proximal policy optimisation (Schulman et al., 2017), with the clipped objective.

As in most implementations, and unlike the paper, advantages are standardised in each minibatch and
the gradient's norm is clipped. With a hybrid action there is one ratio, over the choice and the
parameters that it uses. The critic, the advantages and the entropy are in `policy_gradient.py`.
"""

from typing import ClassVar, Literal

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics
from canter.algorithms.asynchronous import Asynchronous
from canter.algorithms.distillation import Distillation
from canter.algorithms.losses import clipped_surrogate, standardize
from canter.algorithms.on_policy import Recipe, Rows
from canter.algorithms.schedules import linear
from canter.nets.network import Network
from canter.nets.spaces import Spaces

CLIP_METRICS = {
    "kl": "How far the updates moved the policy. If it stays above about 0.05, lower "
    "`learning_rate` or `epochs`.",
    "clipped_fraction": "The share of rows whose ratio was past `clip`.",
}
_NOISY_RECIPE = Recipe(2048, 8, 8, 2e-3)


class PPO(Asynchronous, Distillation):
    """On-policy actor-critic for every kind of observation and action."""

    RECIPE = Recipe(1024, 4, 8, 2e-3, Network(hidden=(64, 64), activation="relu", layer_norm=False))
    METRICS: ClassVar = Distillation.METRICS | CLIP_METRICS

    name: Literal["ppo"] = "ppo"
    """Which algorithm."""
    clip: float = Field(0.2, gt=0)
    """How far an action's probability ratio may move from 1 and still be rewarded."""
    final_clip_fraction: float = Field(1.0, ge=0, le=1)
    """The share of `clip` that is left at the end of the schedule, or 1% if that is more."""

    def recipe(self, spaces: Spaces) -> Recipe:
        # Others' choices, or a bonus that keeps changing, add noise which takes more steps to tame.
        return _NOISY_RECIPE if spaces.agents > 1 or self.distillation else self.RECIPE

    def policy_loss(self, log_prob: Array, rows: Rows, progress: Array) -> tuple[Array, Metrics]:
        return clipped_loss(log_prob, rows, linear(self.clip, self.final_clip_fraction, progress))


def clipped_loss(log_prob: Array, rows: Rows, clip: Array | float) -> tuple[Array, Metrics]:
    # Past e^20 a ratio would teach nothing more, and could overflow.
    log_ratio = jnp.minimum(log_prob - rows.extras, 20)
    ratio = jnp.exp(log_ratio)
    losses = clipped_surrogate(ratio, standardize(rows.advantage, rows.acted), clip)
    return losses, {"kl": ratio - 1 - log_ratio, "clipped_fraction": jnp.abs(ratio - 1) > clip}
