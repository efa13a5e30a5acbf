"""An environment written in JAX, which runs inside the compiled loop."""

import abc
from typing import NamedTuple

from gymnasium import Space

from canter.spaces.trees import Array, Tree


class Outcome(NamedTuple):
    """What one step gives, in the order of Gymnasium's `step`."""

    obs: Tree
    reward: Array
    terminated: Array
    truncated: Array
    info: dict[str, Array]
    """Numbers, under the same keys at every step."""


class Task(abc.ABC):
    """Two spaces and two pure functions of one copy. Canter batches them and resets at each end."""

    observation_space: Space
    action_space: Space

    @abc.abstractmethod
    def reset(self, key: Array) -> tuple[Tree, Tree]:
        """Return a new episode's state and its first observation."""

    @abc.abstractmethod
    def step(self, state: Tree, action: Tree, key: Array) -> tuple[Tree, Outcome]:
        """Return the next state and the step's outcome."""
