"""IMPALA (Espeholt et al., 2018): one learner, and actors whose policy lags behind its own.

It uses Adam rather than RMSProp. With memory, the ratios start from what the actor remembered.
"""

from typing import ClassVar, Literal

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Asynchrony, Metrics, State
from canter.algorithms.on_policy import PIXEL_NETWORK, Recipe, Rows
from canter.algorithms.policy_gradient import PolicyGradient
from canter.algorithms.ppo import CLIP_METRICS, clipped_loss
from canter.algorithms.returns import values_along
from canter.algorithms.vtrace import vtrace
from canter.spaces.transition import Transition


class IMPALA(PolicyGradient):
    """Actors that don't wait for updates, and V-trace to make up for it. It scales to a cluster."""

    # The plain loss has no limit on a step. With four updates a collection at twice this rate, the
    # lag made a policy collapse.
    RECIPE = Recipe(256, 1, 1, 1e-3)
    PIXEL_RECIPE = Recipe(320, 1, 1, 5e-4, PIXEL_NETWORK)
    METRICS: ClassVar = (
        PolicyGradient.METRICS
        | CLIP_METRICS
        | {
            "policy_lag": "How many updates old the actors' weights were, when the learner used "
            "their steps. V-trace cuts its traces short as it grows.",
        }
    )

    name: Literal["impala"] = "impala"
    """Which algorithm."""
    self_imitation: Literal[False] = False
    """Never: a collection is made of whichever actors' rollouts come first."""
    max_ratio: float = Field(1.0, gt=0)
    """The most that a step's error is weighted by, for being likelier now: the paper's rho."""
    max_trace: float = Field(1.0, gt=0)
    """The most that later errors are weighted by as they pass back through it: the paper's c."""
    clip: float | None = Field(None, gt=0)
    """Use PPO's loss with this clip, under which several `epochs` are safe."""

    def asynchrony(self) -> Asynchrony:
        return "actors"

    def prepare(self, state: State, rollout: Transition) -> Rows:
        policy = state.policy
        value, next_value = values_along(policy.torso, lambda x, _: policy.value(x), rollout)
        features, _ = policy.torso(rollout.view, rollout.memory)
        log_prob = policy.distribution(features, rollout.view.mask).log_prob(rollout.action)
        ratio = jnp.exp(log_prob - rollout.extras)
        rules = self.discount, self.gae_lambda, self.max_ratio, self.max_trace
        target, advantage = vtrace(rollout, value, next_value, ratio, *rules)
        if self.clip is None:  # The clipped loss has the ratio in it.
            advantage *= jnp.minimum(ratio, self.max_ratio)
        return Rows.of(rollout, advantage, target)

    def policy_loss(self, log_prob: Array, rows: Rows, progress: Array) -> tuple[Array, Metrics]:
        if self.clip is None:
            return -log_prob * rows.advantage, {}
        return clipped_loss(log_prob, rows, self.clip)
