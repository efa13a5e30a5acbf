"""Random network distillation (Burda et al., 2019): a bonus for views that have seldom been seen.

One network learns to predict another, which is fixed and random, and its error is the bonus. As in
the paper that has a critic of its own, whose returns run on across the ends of episodes. Unlike
there, it is standardised in each rollout, and its weight falls over the schedule.
"""

from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.losses import mean, standardize
from canter.algorithms.on_policy import Rows
from canter.algorithms.optimizer import Moments, Optimizer
from canter.algorithms.policy_gradient import PolicyGradient
from canter.algorithms.returns import generalized_advantages
from canter.algorithms.schedules import linear
from canter.errors import InputError
from canter.nets.mlp import MLP
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.nets.torso import Torso
from canter.settings import Needs
from canter.spaces.transition import Replayed, Transition, View

_OUTPUTS = 32


class Net(NamedTuple):
    torso: Torso
    mlp: MLP

    @classmethod
    def of(cls, spaces: Spaces, network: Network, outputs: int, gain: float, key: Array) -> "Net":
        torso = Torso(spaces, network, jax.random.fold_in(key, 0))
        return cls(torso, MLP(torso.size, outputs, network, gain, jax.random.fold_in(key, 1)))

    def __call__(self, view: View) -> Array:
        return self.mlp(self.torso.encoder(view.obs))


class Student(NamedTuple):
    predictor: Net
    critic: Net


class Learner(NamedTuple):
    moments: Moments
    """The policy's."""
    teacher: Net
    student: Student
    student_moments: Moments


class Curious(NamedTuple):
    """Training rows, with the bonus's own advantages and targets."""

    rows: Rows
    answer: Array
    """The teacher's, for each row's view."""
    advantage: Array
    target: Array


class Distillation(PolicyGradient):
    FIXED = (*PolicyGradient.FIXED, "distillation")
    METRICS: ClassVar = PolicyGradient.METRICS | {
        "novelty": "The error of distillation's predictor. It rises when new views are reached.",
    }

    distillation: bool = False
    """Whether rarely seen views earn a bonus, which helps to find a rare reward."""
    bonus_weight: Annotated[float, Needs("distillation", True)] = Field(1.0, ge=0)
    """The weight of its advantages at the start. It falls to 1% of that over the schedule."""
    bonus_gamma: Annotated[float, Needs("distillation", True)] = Field(0.99, ge=0, lt=1)
    """Its discount."""
    predictor_pace: Annotated[float, Needs("distillation", True)] = Field(0.1, gt=0, le=1)
    """The predictor's share of the learning rate. With less, a new view stays new for longer."""

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        if self.distillation and self.asynchrony():
            raise InputError("distillation can't be asynchronous. Leave one of the two out.")
        return super().defaults(spaces, compiled, num_envs)

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        state = super().init(spaces, optimizer, key)
        if not self.distillation:
            return state
        network = self.network.model_copy(update={"memory": None})
        teacher, predictor, critic = (
            Net.of(spaces, network, *shape, jax.random.fold_in(key, i))
            for i, shape in enumerate([(_OUTPUTS, 1.0), (_OUTPUTS, 1.0), (1, 0.1)], start=100)
        )
        student = Student(predictor, critic)
        return State(
            state.policy, Learner(state.learner, teacher, student, optimizer.init(student))
        )

    def prepare(self, state: State, rollout: Transition) -> Any:
        rows = super().prepare(state, rollout)
        if not self.distillation:
            return rows
        teacher, (predictor, critic) = state.learner.teacher, state.learner.student
        error = jnp.square(predictor(rollout.next_view) - teacher(rollout.next_view)).mean(-1)
        bonus = (1 - self.bonus_gamma) * standardize(error, rollout.acted)
        value, next_value = critic(rollout.view)[..., 0], critic(rollout.next_view)[..., 0]
        # After an end comes the next episode's start, so ending is neither sought nor feared.
        restarts = jnp.roll(rollout.first & rollout.acted, -1, 0).at[-1].set(False)
        next_value = jnp.where(restarts, jnp.roll(value, -1, 0), next_value)
        never = jnp.zeros_like(restarts)
        endless = rollout._replace(reward=bonus, terminated=never, truncated=never)
        advantage = generalized_advantages(
            endless, value, next_value, self.bonus_gamma, self.gae_lambda
        )
        return Curious(rows, teacher(rollout.view), advantage, value + advantage)

    def learn(
        self, state: State, rows: Any, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        if not self.distillation:
            return super().learn(state, rows, optimizer, progress, key)
        learner, metrics = state.learner, dict[str, Array]()
        if not isinstance(rows, Replayed):
            gradients, metrics = jax.grad(_student_loss, has_aux=True)(learner.student, rows)
            student, moments, _ = self.descend(
                optimizer, learner.student, gradients, learner.student_moments, progress
            )
            predictor = optax.incremental_update(
                student.predictor, learner.student.predictor, self.predictor_pace
            )
            student = student._replace(predictor=predictor)
            learner = learner._replace(student=student, student_moments=moments)
            bonus = linear(self.bonus_weight, 0.0, progress) * rows.advantage
            rows = rows.rows._replace(advantage=rows.rows.advantage + bonus)
        own = State(state.policy, learner.moments)
        (policy, moments), usual = super().learn(own, rows, optimizer, progress, key)
        return State(policy, learner._replace(moments=moments)), usual | metrics


def _student_loss(student: Student, batch: Curious) -> tuple[Array, Metrics]:
    view, acted = batch.rows.view, batch.rows.acted
    novelty = mean(jnp.square(student.predictor(view) - batch.answer).mean(-1), acted)
    value_loss = mean((student.critic(view)[..., 0] - batch.target) ** 2, acted)
    return novelty + value_loss, {"novelty": novelty}
