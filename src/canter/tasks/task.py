"""An environment written in JAX, which runs inside the compiled loop."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

from gymnasium import Space
from gymnasium.vector.utils import batch_space

from canter.errors import InputError
from canter.spaces.trees import Array, Tree

TEAM = "team"
"""The name of the one group of a task with several agents."""
MOTION_FPS = 25
"""How many of the states of `Task.motion` are shown in a second."""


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
    agents: tuple[str, ...] = ()
    """Several alike agents, if named. The spaces are then each one's, and observations, actions
    and rewards have the agent as their first axis. The flags stay single: all end together."""
    time_limit: int | None = None
    """The step at which `step` truncates an episode, if it does. It sets a team's discount."""
    render_fps: int = MOTION_FPS
    """How many steps are shown in a second."""

    @abc.abstractmethod
    def reset(self, key: Array) -> tuple[Tree, Tree]:
        """Return a new episode's state and its first observation."""

    @abc.abstractmethod
    def step(self, state: Tree, action: Tree, key: Array) -> tuple[Tree, Outcome]:
        """Return the next state and the step's outcome."""

    def whole(self, space: Space) -> Space:
        """Return the space of what `step` takes or gives, for one agent's `space`."""
        return batch_space(space, len(self.agents)) if self.agents else space

    def render(self, state: Tree, trail: Sequence[Tree]) -> Array:
        """Draw `state` as `uint8[height, width, 3]`. `trail` has the states that led to it.

        States come as NumPy arrays, and this is never compiled.
        """
        raise InputError(
            f"{type(self).__name__} can't be drawn. Give it a method `render(self, state, trail)` "
            "that returns an RGB image."
        )

    def motion(self, state: Tree, action: Tree, key: Array) -> Sequence[Tree]:
        """Return the states that a long step passes through, so that a video can show them."""
        return ()
