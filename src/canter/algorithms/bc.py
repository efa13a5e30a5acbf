"""Behaviour cloning (Pomerleau, 1988): make the recorded actions likely.

The policy is PPO's, so that PPO can go on from it. For the same reason its critic learns the
recorded returns, though the actor never asks it.
"""

# mypy: disable-error-code="misc, assignment, pydantic-field"

from typing import Any, ClassVar, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.losses import mean
from canter.algorithms.offline import Offline
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.policy_gradient import PolicyGradient
from canter.nets.actor_critic import ActorCritic
from canter.nets.spaces import Spaces
from canter.spaces.transition import Replayed

_INITIAL_STD = 0.5


class Cloning(Offline):
    """An actor that is fitted to the recorded actions, beside a critic of views."""

    METRICS: ClassVar = {
        "log_likelihood": "How likely the policy finds the recorded actions. It should rise.",
        "value_loss": "The critic's squared error, in normalised rewards.",
    } | Offline.METRICS

    least_std: float = Field(0.1, gt=0)
    """The least spread of continuous actions, where their range is [-1, 1]."""

    act = PolicyGradient.act
    probabilities = PolicyGradient.probabilities
    value = PolicyGradient.value

    def init_policy(self, spaces: Spaces, key: Array) -> ActorCritic:
        return ActorCritic(spaces, self.network, _INITIAL_STD, key)

    def log_likelihood(self, policy: ActorCritic, features: Array, rows: Replayed) -> Array:
        return policy.distribution(features, rows.view.mask).log_prob(rows.action)

    def spread(self, policy: ActorCritic) -> ActorCritic:
        """An expert that never varies would shrink the spread, and swamp the other gradients."""
        wider = jnp.maximum(policy.log_std, jnp.log(self.least_std))
        return eqx.tree_at(lambda x: x.log_std, policy, wider)


class BC(Cloning):
    """Imitates recorded actions, of every kind."""

    DEFAULTS: ClassVar = Offline.DEFAULTS | {"n_steps": 5}

    name: Literal["bc"] = "bc"
    """Which algorithm."""

    tau: ClassVar[float] = 1.0
    target_every_updates: ClassVar[int] = 1

    def search_space(self) -> dict[str, Any]:
        """`gamma` and `n_steps` reach only the critic, which has no part in acting."""
        return {
            "learning_rate": super().search_space()["learning_rate"],
            "network.hidden": {"choice": [[64, 64], [128, 128], [256, 256]]},
        }

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        policy = self.init_policy(spaces, key)
        return State(policy, optimizer.init(policy))

    def learn(
        self, state: State, rows: Replayed, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        gradients, metrics = jax.grad(self.loss, has_aux=True)(state.policy, rows, key)
        policy, moments, own = self.descend(
            optimizer, state.policy, gradients, state.learner, progress
        )
        return State(self.spread(policy), moments), metrics | own

    def loss(self, policy: ActorCritic, rows: Replayed, key: Array) -> tuple[Array, Metrics]:
        features, after = policy.torso.along(rows, key)
        likelihood = mean(self.log_likelihood(policy, features, rows), rows.counts)
        target = rows.reward + rows.discount * policy.value(policy.torso.ahead(rows, after))
        error = policy.value(jax.lax.stop_gradient(features)) - jax.lax.stop_gradient(target)
        value_loss = mean(error**2, rows.counts)
        return value_loss - likelihood, {"log_likelihood": likelihood, "value_loss": value_loss}
