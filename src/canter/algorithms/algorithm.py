"""What an algorithm is: frozen settings with a few pure functions."""

import abc
import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

from jax import Array
from pydantic import Field, model_validator

from canter.algorithms.optimizer import Moments, Optimizer, Weights
from canter.algorithms.schedules import linear
from canter.errors import InputError
from canter.nets.encoder import pictures
from canter.nets.memory import blank_memory
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.settings import Settings
from canter.spaces.actions import Action
from canter.spaces.leaves import leaves
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Tree

Metrics = dict[str, Array]
Asynchrony = Literal["step", "rollout", "actors"]
"""Workers learn, and read the shared weights at each step or rollout; or they only act."""

JOINING_LAYERS = (256,)
"""An image's encoder has a dense layer, but whatever is seen beside the image needs one more."""
UNMEASURED = -math.inf
"""The value of a metric that an update didn't measure. NaN would set off `--debug`."""
ERRORS = "errors"
"""Among the metrics of a replayed minibatch: each row's error, from which its priority is made."""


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


class ReplayPlan(NamedTuple):
    """What to keep, and how much of it to draw."""

    capacity: int
    updates_per_step: float
    warm_up_steps: int = 0
    n_steps: int = 1
    burn_in: int = 0
    exponents: tuple[float, float] | None = None
    """To prioritise: that of the errors, and that of the importance weights at the start."""
    between_episodes: bool = False
    joint: bool = False
    """A row holds a whole group's step (`replay.joint`)."""


class Plan(NamedTuple):
    """How the loop turns experience into calls of `learn`: first `epochs`, then `replay`."""

    rollout_steps: int
    minibatch_size: int
    epochs: int
    replay: ReplayPlan | None = None

    def minibatches(self, rows: int) -> int:
        """Return how many one epoch has. Left-over rows widen them, rather than make a tiny one."""
        return max(1, rows // self.minibatch_size)


class Algorithm(Settings, abc.ABC):
    """The functions are compiled, and in them each float setting is a traced value."""

    GAMMA: ClassVar[float] = 0.995
    """The default discount, where episodes may be long."""
    FIXED: ClassVar[tuple[str, ...]] = ("name", "network", "rollout_steps", "parameter_mask")
    """The settings that shape a checkpoint's arrays, which no resume may change."""
    METRICS: ClassVar[dict[str, str]] = {
        "gradient_norm": "Before it is clipped to `max_gradient_norm`.",
        "learning_rate": "The schedule's present value.",
    }
    """How to read each metric."""

    name: str
    """Which algorithm."""
    network: Network = Network()
    """The shape of each network, such as the actor and the critic."""
    gamma: float | None = Field(None, ge=0, le=1)
    """The discount for each step ahead; by default 0.98 to 0.995, or less for a team."""
    parameter_mask: tuple[tuple[int, ...], ...] | None = None
    """For a hybrid action, `[k][m]` is 1 where choice k uses parameter m."""
    rollout_steps: int | None = Field(None, ge=1, le=1_000_000)
    """Steps of each copy in one collection; by default from the number of copies."""
    minibatch_size: int | None = Field(None, ge=1, le=100_000_000)
    """Steps in one update; by default from the problem."""
    learning_rate: float | None = Field(None, gt=0)
    """Adam's step size at the start; by default from the network."""
    final_learning_rate_fraction: float = Field(0.05, ge=0, le=1)
    """The share of the step size that is left at the end of the schedule, or 1% if that is more."""
    max_gradient_norm: float | None = Field(0.5, gt=0)
    """A longer gradient is shortened to this."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_usual(cls, values: Any) -> Any:
        return cls.DEFAULTS | dict(values) if isinstance(values, Mapping) else values

    @abc.abstractmethod
    def budget(self, compiled: bool) -> Budget:
        """Return the default size of a run, on a JAX task if `compiled`."""

    @abc.abstractmethod
    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        """Return the settings that follow from the problem, or refuse it with an `InputError`."""

    def resolve(self, spaces: Spaces, compiled: bool, num_envs: int) -> Self:
        """Return this algorithm with `defaults` wherever it has `None`."""
        # Values run on past a time limit, and each step more adds the noise of a team's choices.
        gamma = max(0.9, round(1 - 2.5 / (spaces.time_limit or math.inf), 4))
        usual: dict[str, Any] = {"gamma": min(self.GAMMA, gamma)}
        usual |= self.defaults(spaces, compiled, num_envs)
        unset = {key: value for key, value in usual.items() if getattr(self, key) is None}
        network = usual["network"]
        if not network.hidden and (len(leaves(spaces.observation)) > 1 or self.privileged):
            network = network.replace(hidden=JOINING_LAYERS)
        return self.replace(**unset, network=self.network.over(network))

    @property
    def discount(self) -> float:
        """`gamma`, also before `resolve` has filled it in."""
        return self.GAMMA if self.gamma is None else self.gamma

    @property
    def privileged(self) -> bool:
        """Whether the views that it learns from have `privileged`, as one vector."""
        return False

    def sees_pixels(self, spaces: Spaces) -> bool:
        """Say whether the encoder is a deep convolutional one, which has defaults of its own."""
        kinds = {
            self.network.encoder or x.usual_encoder for x in pictures(spaces.observation).values()
        }
        return not kinds.isdisjoint({"nature", "impala"})

    def search_space(self) -> dict[str, Any]:
        """Return what `canter search` tries where a spec has no `space`."""
        return {
            "learning_rate": {"loguniform": [1e-4, 1e-2]},
            "gamma": {"choice": [0.9, 0.98, 0.99, 0.995, 0.999]},
        }

    @abc.abstractmethod
    def plan(self) -> Plan:
        """Say how much to collect, and how to learn from it."""

    def asynchrony(self) -> Asynchrony | None:
        """Say what workers do on their own, if anything but step environments."""
        return None

    def for_actor(self, policy: Any, place: Array) -> Any:
        """Return `policy` as one of several actors explores with it. `place` runs from 0 to 1."""
        return policy

    @abc.abstractmethod
    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        """Make the first state."""

    def init_memory(self, spaces: Spaces) -> Tree:
        """Return what one agent remembers as its episode starts."""
        return blank_memory(self.network) or None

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

    def descend(
        self,
        optimizer: Optimizer,
        weights: Weights,
        gradients: Weights,
        moments: Moments,
        progress: Array,
    ) -> tuple[Weights, Moments, Metrics]:
        """Take the optimiser's step, at the schedule's rate."""
        assert self.learning_rate is not None, "`resolve` fills it in"
        rate = linear(self.learning_rate, self.final_learning_rate_fraction, progress)
        weights, moments, norm = optimizer.step(
            weights, gradients, moments, rate, self.max_gradient_norm
        )
        metrics = {"learning_rate": rate} | ({} if norm is None else {"gradient_norm": norm})
        return weights, moments, metrics

    def probabilities(self, policy: Any, view: View, memory: Tree) -> Array:
        """Return the probability of each discrete option, laid out as a mask is."""
        raise InputError(f"A policy of {self.name} has no probabilities.")

    def value(self, policy: Any, view: View, memory: Tree) -> Array:
        """Return the discounted return that the policy expects."""
        raise InputError(f"A policy of {self.name} has no values.")

    def numbers(self) -> dict[str, float]:
        """Return the settings that can change without a new compilation."""
        return {name: value for name, value in self if isinstance(value, float)}


class WithCritic(Algorithm):
    """An algorithm whose critic has no part in acting, and so may see more than its actor."""

    central_critic: bool = False
    """Whether the critic also sees the environment's `state()`, or else every observation."""

    @property
    def privileged(self) -> bool:
        return self.central_critic
