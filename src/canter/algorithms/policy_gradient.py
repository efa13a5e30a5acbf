"""An actor that follows its advantages, beside a critic: all but the actor's loss.

Self-imitation (Oh et al., 2018) replays steps that turned out better than the critic expects.
Their returns run for up to 64 steps and then bootstrap (Tang, 2020), not to the episode's end.
"""

import abc
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import (
    ERRORS,
    Decision,
    Metrics,
    Plan,
    ReplayPlan,
    State,
    WithCritic,
)
from canter.algorithms.losses import mean, variance
from canter.algorithms.on_policy import OnPolicy, Rows
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.returns import generalized_advantages, values_along
from canter.nets.actor_critic import ActorCritic
from canter.nets.spaces import Spaces
from canter.settings import Needs
from canter.spaces.transition import Replayed, Transition, View
from canter.spaces.trees import Tree

_IMITATION_CAPACITY, _IMITATION_STEPS = 100_000, 64


class PolicyGradient(OnPolicy, WithCritic):
    ENTROPY_WEIGHT: ClassVar = 0.003
    FIXED = (*OnPolicy.FIXED, "self_imitation", "central_critic")
    METRICS: ClassVar = {
        "policy_loss": "The actor's objective, negated. It stays near 0 and says little alone.",
        "value_loss": "The critic's squared error, in normalised rewards.",
        "explained_variance": "How much of the returns' variance the critic predicts. Near 1 is "
        "good; near 0, the observation may not hold what decides the reward.",
        "entropy": "How varied the actions are. If it collapses before the return rises, raise "
        "`entropy_weight`.",
        "imitated_fraction": "The share of replayed steps that did better than the critic expects.",
    } | OnPolicy.METRICS

    gae_lambda: float = Field(0.95, ge=0, le=1)
    """How far advantages lean on rewards (1, the n-step return) rather than on the critic (0)."""
    entropy_weight: float | None = Field(None, ge=0)
    """The bonus for keeping actions varied; by default small, but 0.05 where agents take turns."""
    value_weight: float = Field(0.5, ge=0)
    """The weight of the critic's squared error."""
    initial_std: float = Field(1.0, gt=0)
    """The first spread of continuous actions, where their range is [-1, 1]."""
    bounds_weight: float = Field(0.1, ge=0)
    """The weight of how far their means lie beyond that range, where nothing else draws them in."""
    self_imitation: bool = False
    """Whether to replay past steps that did better than expected, which helps with rare rewards."""
    imitation_weight: Annotated[float, Needs("self_imitation", True)] = Field(0.1, ge=0)
    """The weight of that loss."""

    @abc.abstractmethod
    def policy_loss(self, log_prob: Array, rows: Rows, progress: Array) -> tuple[Array, Metrics]:
        """Return each row's loss. `rows.extras` is the log-probability as the action was taken."""

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        # In a game, the first move that works would be the last one tried, and others may be safer.
        entropy_weight = 0.05 if spaces.turn_based else self.ENTROPY_WEIGHT
        return super().defaults(spaces, compiled, num_envs) | {"entropy_weight": entropy_weight}

    def search_space(self) -> dict[str, Any]:
        return super().search_space() | {
            "gae_lambda": {"uniform": [0.8, 1.0]},
            "entropy_weight": {"loguniform": [1e-4, 3e-2]},
        }

    def plan(self) -> Plan:
        plan = super().plan()
        if not self.self_imitation:
            return plan
        replay = ReplayPlan(
            _IMITATION_CAPACITY,
            1 / plan.minibatch_size,
            n_steps=_IMITATION_STEPS,
            exponents=(0.6, 0.1),
        )
        return plan._replace(replay=replay)

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        policy = ActorCritic(spaces, self.network, self.initial_std, key)
        return State(policy, optimizer.init(policy))

    def act(
        self, policy: ActorCritic, view: View, memory: Tree, key: Array, sample: bool
    ) -> Decision:
        features, memory = policy.torso(view, memory)
        distribution = policy.distribution(features, view.mask)
        action = distribution.sample(key) if sample else distribution.mode()
        return Decision(action, memory, extras=distribution.log_prob(action))

    def prepare(self, state: State, rollout: Transition) -> Rows:
        policy = state.policy
        value, next_value = values_along(policy.torso, lambda x, _: policy.value(x), rollout)
        advantage = generalized_advantages(
            rollout, value, next_value, self.discount, self.gae_lambda
        )
        return Rows.of(rollout, advantage, value + advantage)

    def learn(
        self, state: State, rows: Rows | Replayed, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        loss = self.imitation_loss if isinstance(rows, Replayed) else self.loss
        gradients, metrics = jax.grad(loss, has_aux=True)(state.policy, rows, progress, key)
        policy, moments, own = self.descend(
            optimizer, state.policy, gradients, state.learner, progress
        )
        return State(policy, moments), metrics | own

    def loss(
        self, policy: ActorCritic, rows: Rows, progress: Array, key: Array | None = None
    ) -> tuple[Array, Metrics]:
        assert self.entropy_weight is not None, "`resolve` fills it in"
        features, _ = policy.torso.along(rows, key)
        distribution = policy.distribution(features, rows.view.mask)
        losses, own = self.policy_loss(distribution.log_prob(rows.action), rows, progress)
        policy_loss = mean(losses, rows.acted)
        value_loss = mean((policy.value(features) - rows.target) ** 2, rows.acted)
        entropy = mean(distribution.entropy(rows.action), rows.acted)
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        if policy.spaces.action.num_parameters and policy.spaces.action.bounded:
            beyond = jax.nn.relu(jnp.abs(distribution.mean) - 1)
            loss += self.bounds_weight * mean((beyond**2).sum(-1), rows.acted)
        return loss, {name: mean(x, rows.acted) for name, x in own.items()} | {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "explained_variance": 1 - value_loss / (variance(rows.target, rows.acted) + 1e-8),
        }

    def imitation_loss(
        self, policy: ActorCritic, rows: Replayed, progress: Array, key: Array | None = None
    ) -> tuple[Array, Metrics]:
        features, after = policy.torso.along(rows, key)
        target = rows.reward + rows.discount * policy.value(policy.torso.ahead(rows, after))
        surplus = jax.nn.relu(jax.lax.stop_gradient(target) - policy.value(features))
        log_prob = policy.distribution(features, rows.view.mask).log_prob(rows.action)
        # An action that has since become all but impossible would swamp the gradient.
        losses = -jnp.maximum(log_prob, -20) * jax.lax.stop_gradient(surplus) + 0.05 * surplus**2
        metrics = {"imitated_fraction": mean(surplus > 0, rows.counts), ERRORS: surplus}
        return self.imitation_weight * mean(rows.weight * losses, rows.counts), metrics

    def probabilities(self, policy: ActorCritic, view: View, memory: Tree) -> Array:
        return policy.distribution(policy.torso(view, memory)[0], view.mask).probabilities()

    def value(self, policy: ActorCritic, view: View, memory: Tree) -> Array:
        return policy.value(policy.torso(view, memory)[0])
