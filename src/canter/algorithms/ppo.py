"""Proximal policy optimisation (Schulman et al., 2017), with the clipped objective.

As in most implementations, and unlike the paper, advantages are standardised in each minibatch and
the gradient's norm is clipped. With a hybrid action there is one ratio, over the choice and the
parameters that it uses.
"""

from typing import Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Algorithm, Budget, Decision, Metrics, Plan, State
from canter.algorithms.losses import clipped_surrogate, mean, standardize, variance
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.returns import generalized_advantages
from canter.algorithms.schedules import linear
from canter.nets.actor_critic import ActorCritic
from canter.nets.features import count_features
from canter.nets.spaces import Spaces
from canter.spaces.actions import Action
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree


class Rows(NamedTuple):
    view: View
    action: Action
    log_prob: Array
    advantage: Array
    target: Array
    acted: Array


class PPO(Algorithm):
    """On-policy actor-critic for every kind of observation and action."""

    name: Literal["ppo"] = "ppo"
    """Which algorithm."""
    rollout_steps: int | None = Field(None, ge=1, le=1_000_000)
    """Steps of each copy in one collection; by default from the number of copies."""
    minibatch_size: int | None = Field(None, ge=1)
    """Rows in one update; by default an eighth of a collection."""
    epochs: int = Field(8, ge=1, le=1_000)
    """Passes over each collection."""
    learning_rate: float = Field(2e-3, gt=0)
    """Adam's step size at the start."""
    final_learning_rate_fraction: float = Field(0.05, ge=0, le=1)
    """The share of the step size that is left at the end of the schedule, or 1% if that is more."""
    gae_lambda: float = Field(0.95, ge=0, le=1)
    """How far advantages lean on rewards (1) rather than on the critic (0)."""
    clip: float = Field(0.2, gt=0)
    """How far an action's probability ratio may move from 1 and still be rewarded."""
    final_clip_fraction: float = Field(1.0, ge=0, le=1)
    """The share of `clip` that is left at the end of the schedule, or 1% if that is more."""
    entropy_weight: float = Field(0.003, ge=0)
    """The bonus for keeping actions varied."""
    value_weight: float = Field(0.5, ge=0)
    """The weight of the critic's squared error."""
    max_gradient_norm: float = Field(0.5, gt=0)
    """A longer gradient is shortened to this."""
    initial_std: float = Field(0.6, gt=0)
    """The first spread of continuous actions, where their range is [-1, 1]."""

    def budget(self, compiled: bool) -> Budget:
        return Budget(64, 3_000_000) if compiled else Budget(16, 1_000_000)

    def resolve(self, spaces: Spaces, compiled: bool, num_envs: int) -> Self:
        # Huge observations get a smaller collection, to keep it in memory.
        collection = min(4096 if compiled else 2048, 2**25 // count_features(spaces.observation))
        steps = self.rollout_steps or max(16, collection // num_envs)
        size = self.minibatch_size or max(32, steps * num_envs // 8)
        return self.replace(rollout_steps=steps, minibatch_size=size)

    def plan(self) -> Plan:
        assert self.rollout_steps and self.minibatch_size, "`resolve` fills these in"
        return Plan(self.rollout_steps, self.minibatch_size, self.epochs)

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        policy = ActorCritic(spaces, self.network, self.initial_std, key)
        return State(policy, optimizer.init(policy))

    def act(
        self, policy: ActorCritic, view: View, memory: Tree, key: Array, sample: bool
    ) -> Decision:
        distribution = policy.distribution(view)
        action = distribution.sample(key) if sample else distribution.mode()
        return Decision(action, memory, extras=distribution.log_prob(action))

    def prepare(self, state: State, rollout: Transition) -> Rows:
        value, next_value = state.policy.value(rollout.view), state.policy.value(rollout.next_view)
        advantage = generalized_advantages(rollout, value, next_value, self.gamma, self.gae_lambda)
        target = value + advantage
        return Rows(rollout.view, rollout.action, rollout.extras, advantage, target, rollout.acted)

    def learn(
        self, state: State, rows: Rows, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        rate = linear(self.learning_rate, self.final_learning_rate_fraction, progress)
        clip = linear(self.clip, self.final_clip_fraction, progress)
        gradients, metrics = jax.grad(self.loss, has_aux=True)(state.policy, rows, clip)
        policy, moments, norm = optimizer.step(
            state.policy, gradients, state.learner, rate, self.max_gradient_norm
        )
        return State(policy, moments), metrics | {"gradient_norm": norm, "learning_rate": rate}

    def loss(self, policy: ActorCritic, rows: Rows, clip: Array) -> tuple[Array, Metrics]:
        distribution = policy.distribution(rows.view)
        # Past e^20 a ratio would teach nothing more, and could overflow.
        log_ratio = jnp.minimum(distribution.log_prob(rows.action) - rows.log_prob, 20)
        ratio = jnp.exp(log_ratio)
        advantage = standardize(rows.advantage, rows.acted)
        policy_loss = mean(clipped_surrogate(ratio, advantage, clip), rows.acted)
        value_loss = mean((policy.value(rows.view) - rows.target) ** 2, rows.acted)
        entropy = mean(distribution.entropy(rows.action), rows.acted)
        loss = policy_loss + self.value_weight * value_loss - self.entropy_weight * entropy
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": mean(ratio - 1 - log_ratio, rows.acted),
            "clipped_fraction": mean(jnp.abs(ratio - 1) > clip, rows.acted),
            "explained_variance": 1 - value_loss / (variance(rows.target, rows.acted) + 1e-8),
        }

    def probabilities(self, policy: ActorCritic, view: View, memory: Tree) -> Array:
        return policy.distribution(view).probabilities()

    def value(self, policy: ActorCritic, view: View, memory: Tree) -> Array:
        return policy.value(view)
