"""Implicit Q-learning (Kostrikov et al., 2022), which never values an action that wasn't recorded.

Unlike in the paper, advantages are measured in their own root mean square over the minibatch, so
one setting suits rewards of any scale, and the three losses take their step together.
"""

from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.bc import Cloning
from canter.algorithms.losses import mean
from canter.algorithms.optimizer import Moments, Optimizer
from canter.algorithms.q_learning import Q_METRICS
from canter.algorithms.value_heads import Scalar
from canter.nets.actor_critic import ActorCritic
from canter.nets.critics import Critics
from canter.nets.options import expect
from canter.nets.spaces import Spaces
from canter.spaces.actions import Action
from canter.spaces.transition import Replayed

_MOST_WEIGHT = 100.0


class Learner(NamedTuple):
    critics: Critics
    target: Critics
    moments: Moments


class IQL(Cloning):
    """Imitates the better of the recorded actions, of every kind."""

    FIXED = (*Cloning.FIXED, "critics")
    METRICS: ClassVar = Q_METRICS | Cloning.METRICS

    name: Literal["iql"] = "iql"
    """Which algorithm."""
    critics: int = Field(2, ge=1, le=64)
    """Critics of actions, of which targets take the lowest."""
    expectile: float = Field(0.7, ge=0.5, lt=1)
    """How far a view's value leans from its mean action's (0.5) towards its best one's (1)."""
    advantage_weight: float = Field(3.0, ge=0)
    """An action's weight is e to this times its standardised advantage: 0 is plain cloning."""

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        policy_key, critic_key = jax.random.split(key)
        policy = self.init_policy(spaces, policy_key)
        critics = Critics(spaces, policy.torso.size, self.network, critic_key, self.critics)
        return State(policy, Learner(critics, critics, optimizer.init((policy, critics))))

    def learn(
        self, state: State, rows: Replayed, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        critics, target, moments = state.learner
        learnt = state.policy, critics
        gradients, metrics = jax.grad(self.loss, has_aux=True)(learnt, target, rows, key)
        (policy, critics), moments, own = self.descend(
            optimizer, learnt, gradients, moments, progress
        )
        learner = Learner(critics, self.follow(target, critics, moments.updates), moments)
        return State(self.spread(policy), learner), metrics | own

    def loss(
        self, learnt: tuple[ActorCritic, Critics], target: Critics, rows: Replayed, key: Array
    ) -> tuple[Array, Metrics]:
        (policy, critics), fixed = learnt, jax.lax.stop_gradient
        features, after = policy.torso.along(rows, key)

        advantage = fixed(_q(target, features, rows.action).min(-1)) - policy.value(features)
        lean = jnp.where(advantage > 0, self.expectile, 1 - self.expectile)
        value_loss = mean(lean * advantage**2, rows.counts)

        q, next_value = _q(critics, features, rows.action), policy.torso.ahead(rows, after)
        next_value = fixed(policy.value(next_value))[..., None]
        q_loss = mean(Scalar().loss(q, rows.reward, rows.discount, next_value), rows.counts)

        standard = advantage / jnp.sqrt(mean(advantage**2, rows.counts) + 1e-12)
        weight = fixed(jnp.minimum(jnp.exp(self.advantage_weight * standard), _MOST_WEIGHT))
        weight /= mean(weight, rows.counts) + 1e-12
        likelihood = self.log_likelihood(policy, features, rows)

        return value_loss + q_loss - mean(weight * likelihood, rows.counts), {
            "log_likelihood": mean(likelihood, rows.counts),
            "value_loss": value_loss,
            "q_loss": q_loss,
            "q": mean(q.mean(-1), rows.counts),
        }


def _q(critics: Critics, features: Array, action: Action) -> Array:
    """Return `[..., critics]`: each one's value of `action`."""
    table, _ = critics.run(features, action.parameters, choices=action.choices)
    return expect(table, critics.spaces.options.one_hot(action.choices))
