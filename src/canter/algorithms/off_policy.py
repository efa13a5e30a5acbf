"""What the algorithms that learn from replay have in common."""

from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Algorithm, Asynchrony, Budget, Plan, ReplayPlan
from canter.algorithms.on_policy import PIXEL_NETWORK
from canter.algorithms.optimizer import Weights
from canter.errors import InputError
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.settings import Needs

_MOST_REPLAY_BYTES = 8 * 10**8


class OffPolicy(Algorithm):
    GAMMA = 0.99
    DEFAULTS: ClassVar = {"max_gradient_norm": None}
    FIXED = (*Algorithm.FIXED, "replay_size", "prioritized", "hindsight", "burn_in")
    NETWORK: ClassVar[Network] = Network(hidden=(128, 128), activation="relu", layer_norm=True)

    replay_size: int | None = Field(None, ge=1, le=2_000_000_000)
    """Observations that replay holds; by default a million, or fewer if they are large."""
    warm_up_steps: int = Field(1_000, ge=0, le=2_000_000_000)
    """Steps of random actions before the first update."""
    updates_per_step: float | None = Field(None, gt=0, le=1_000)
    """Updates for each step of an environment; by default from the problem."""
    n_steps: int = Field(3, ge=1, le=1_000)
    """Rewards that are summed before a target bootstraps."""
    prioritized: bool = False
    """Whether steps with larger errors are replayed more often (Schaul et al., 2016)."""
    priority_exponent: Annotated[float, Needs("prioritized", True)] = Field(0.6, ge=0, le=1)
    """How much more: 0 is uniform, and 1 in proportion."""
    importance_exponent: Annotated[float, Needs("prioritized", True)] = Field(0.4, ge=0, le=1)
    """How much of that bias is undone at the start. It rises to 1 over the schedule."""
    hindsight: int | None = Field(None, ge=1, le=1_000)
    """Replay each episode this many more times, each with a goal that it reached; try 8."""
    burn_in: Annotated[int, Needs("network.memory")] = Field(8, ge=0, le=10_000)
    """The steps without a loss that refresh a sequence's stored state."""
    learn_between_episodes: bool = False
    """Hold updates until an episode ends, for an environment that runs in real time."""
    tau: float = Field(0.01, gt=0, le=1)
    """How far the target network moves towards the learnt one each time: 1 copies it."""
    target_every_updates: int = Field(1, ge=1, le=2_000_000_000)
    """How often it moves."""
    asynchronous: bool = False
    """Whether workers act on their own and feed replay, while this process learns."""

    def asynchrony(self) -> Asynchrony | None:
        return "actors" if self.asynchronous else None

    def budget(self, compiled: bool) -> Budget:
        budget = Budget(32, 2_000_000) if compiled else Budget(8, 300_000)
        return budget._replace(num_envs=1) if self.learn_between_episodes else budget

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        if self.learn_between_episodes and (num_envs, self.rollout_steps or 1) != (1, 1):
            raise InputError(
                "learn_between_episodes needs num_envs and rollout_steps to be 1, "
                "or updates would fall inside an episode."
            )
        if self.learn_between_episodes and self.asynchronous:
            raise InputError("Asynchronous actors never pause, so drop learn_between_episodes.")
        pixels, steps = self.sees_pixels(spaces), max(1, (512 if compiled else 64) // num_envs)
        return {
            "rollout_steps": 1 if self.learn_between_episodes else steps,
            "minibatch_size": (32 if pixels else 128) * (2 if self.network.memory else 1),
            "updates_per_step": 0.05 if compiled else 0.125 if pixels else 0.25,
            "learning_rate": 2e-4 if pixels else 1e-3,
            "replay_size": min(1_000_000, _MOST_REPLAY_BYTES // spaces.raw_bytes),
            "network": self.NETWORK
            if not pixels or spaces.action.num_parameters
            else PIXEL_NETWORK,
        }

    def search_space(self) -> dict[str, Any]:
        return super().search_space() | {
            "learning_rate": {"loguniform": [1e-4, 3e-3]},
            "tau": {"loguniform": [2e-3, 5e-2]},
            "n_steps": {"choice": [1, 3, 5]},
        }

    def plan(self) -> Plan:
        assert self.rollout_steps and self.minibatch_size, "`resolve` fills these in"
        assert self.replay_size and self.updates_per_step is not None
        replay = ReplayPlan(
            self.replay_size,
            self.updates_per_step,
            self.warm_up_steps,
            self.n_steps,
            self.burn_in if self.network.memory else 0,
            (self.priority_exponent, self.importance_exponent) if self.prioritized else None,
            self.learn_between_episodes,
        )
        return Plan(self.rollout_steps, self.minibatch_size, 0, replay)

    def follow(self, target: Weights, learnt: Weights, updates: Array) -> Weights:
        """Move a target network, statistics included, if `updates` so far make that due."""

        def moved() -> Weights:
            return jax.tree.map(
                lambda old, new: (1 - self.tau) * old + self.tau * new, target, learnt
            )

        if self.target_every_updates == 1:
            return moved()
        due = jnp.remainder(updates, self.target_every_updates) == 0
        return jax.lax.cond(due, moved, lambda: target)
