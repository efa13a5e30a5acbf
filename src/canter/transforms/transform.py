"""The base of every transform."""

import re
from typing import Any, ClassVar, NamedTuple

from gymnasium import Space

from canter.settings import Settings
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, Tree


class Context(NamedTuple):
    """What a transform is given besides its arrays."""

    xp: Any
    """`numpy` or `jax.numpy`."""
    observation_space: Space
    """This and `action_space` are those on the environment's side of the transform."""
    action_space: Space
    statistics: Tree = None
    output_space: Any = None
    """The observation space on the policy's side."""


class Transform(Settings):
    """A frozen group of settings with pure methods. Override those you need: the rest do nothing.

    Arrays have any leading batch axes. There are three kinds of state, each a tree of arrays.
    *Statistics* are shared by all copies and saved with the policy. *Memory* follows one agent's
    observations, and a *tally* its rewards; the chain starts both afresh with each episode.
    """

    tallies_raw_rewards: ClassVar[bool] = False
    """Whether `tally` gets the environment's own rewards, whatever transforms come before."""

    def observation_space(self, space: Space) -> Space:
        """Return the space of what `observe` gives, or raise `InputError` if `space` won't do."""
        return space

    def action_space(self, space: Space) -> Space:
        """Return the space of what `act` takes, or raise `InputError` if `space` won't do."""
        return space

    def init_statistics(self, observation_space: Space) -> Tree:
        """Return the statistics before any data, in NumPy arrays."""
        return None

    def init_memory(self, observation_space: Space) -> Tree:
        """Return one agent's memory as an episode starts, in NumPy arrays without batch axes."""
        return None

    def history(self) -> int | None:
        """With memory: how many earlier observations decide what is seen. Replay needs a limit."""
        return None

    def init_tally(self) -> Tree:
        """Return one agent's tally as an episode starts, in NumPy arrays without batch axes."""
        return None

    def observe(self, context: Context, obs: Tree) -> Tree:
        """Return what the policy sees of `obs`."""
        return obs

    def remember(self, context: Context, memory: Tree, obs: Tree) -> tuple[Tree, Tree]:
        """Return the next memory and what the policy sees. With memory, this replaces `observe`."""
        return memory, self.observe(context, obs)

    def mask(self, context: Context, mask: Array) -> Array:
        """Return the flat mask of the policy's legal options, where the environment gives one."""
        return mask

    def act(self, context: Context, action: Tree) -> Tree:
        """Return the environment's action for the policy's."""
        return action

    def reward(self, context: Context, reward: Array) -> Array:
        """Return the reward that is learnt from."""
        return reward

    def tally(self, context: Context, tally: Tree, reward: Array) -> Tree:
        """Return the tally after a step that paid `reward`."""
        return tally

    def update(self, context: Context, rollout: Transition, tallies: Tree) -> Tree:
        """Return the statistics with the rollout's `acted` rows folded in."""
        return context.statistics

    def fields(self, context: Context, rollout: Transition, tallies: Tree) -> dict[str, Array]:
        """Return named arrays `[time, env, agent, ...]` to show beside the rollout."""
        return {}


def snake_name(cls: type) -> str:
    """Return `frame_stack` for `FrameStack`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
