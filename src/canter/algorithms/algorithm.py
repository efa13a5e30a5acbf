"""What an algorithm is: frozen settings with a few pure functions."""

import abc
from typing import Any, NamedTuple, Self

from jax import Array
from pydantic import Field

from canter.algorithms.optimizer import Optimizer
from canter.errors import InputError
from canter.nets.mlp import Network
from canter.nets.spaces import Spaces
from canter.settings import Settings
from canter.spaces.actions import Action
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree

Metrics = dict[str, Array]


class State(NamedTuple):
    policy: Any
    """All that acting needs. It is what `canter.load` loads."""
    learner: Any
    """The rest: the optimiser's moments, targets."""


class Decision(NamedTuple):
    action: Action
    memory: Tree = None
    extras: Tree = None
    """It comes back in `Transition.extras`."""


class Budget(NamedTuple):
    """What a spec gets where it doesn't say."""

    num_envs: int
    steps: int


class Plan(NamedTuple):
    """How the loop turns experience into calls of `learn`."""

    rollout_steps: int
    minibatch_size: int
    epochs: int

    def minibatches(self, rows: int) -> int:
        """Return how many one epoch has. Left-over rows widen them, rather than make a tiny one."""
        return max(1, rows // self.minibatch_size)


class Algorithm(Settings, abc.ABC):
    """The functions are compiled, and in them each float setting is a traced value."""

    name: str
    """Which algorithm."""
    network: Network = Network()
    """The shape of each network, such as the actor and the critic."""
    gamma: float = Field(0.995, ge=0, le=1)
    """The discount of a reward for each step that it lies ahead."""
    parameter_mask: tuple[tuple[int, ...], ...] | None = None
    """For a hybrid action, `[k][m]` is 1 where choice k uses parameter m."""

    @abc.abstractmethod
    def budget(self, compiled: bool) -> Budget:
        """Return the default size of a run, on a JAX task if `compiled`."""

    def resolve(self, spaces: Spaces, compiled: bool, num_envs: int) -> Self:
        """Fill in the settings that follow from the problem, or refuse it with an `InputError`."""
        return self

    @abc.abstractmethod
    def plan(self) -> Plan:
        """Say how much to collect, and how to learn from it."""

    @abc.abstractmethod
    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        """Make the first state."""

    def init_memory(self, spaces: Spaces) -> Tree:
        """Return what one agent remembers as its episode starts."""
        return None

    @abc.abstractmethod
    def act(self, policy: Any, view: View, memory: Tree, key: Array, sample: bool) -> Decision:
        """Choose for a batch of views: by exploring if `sample`, else the likeliest action."""

    def prepare(self, state: State, rollout: Transition) -> Tree:
        """Turn a rollout into training rows, whose arrays also start with `[time, env, agent]`."""
        return rollout

    @abc.abstractmethod
    def learn(
        self, state: State, rows: Any, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        """Take one step on a minibatch. `progress` runs from 0 to 1 over the schedules' horizon."""

    def probabilities(self, policy: Any, view: View, memory: Tree) -> Array:
        """Return the probability of each discrete option, laid out as a mask is."""
        raise InputError(f"A policy of {self.name} has no probabilities.")

    def value(self, policy: Any, view: View, memory: Tree) -> Array:
        """Return the discounted return that the policy expects."""
        raise InputError(f"A policy of {self.name} has no values.")

    def numbers(self) -> dict[str, float]:
        """Return the settings that can change without a new compilation."""
        return {name: value for name, value in self if isinstance(value, float)}
