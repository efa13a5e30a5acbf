"""Transforms that follow an episode: its recent frames, its length and its return."""

from typing import ClassVar

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from canter.spaces.leaves import Leaf, categories
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, Tree, at
from canter.transforms.per_array import (
    PerArray,
    bounds,
    box,
    convert,
    is_data,
    refusal,
    replace,
    require_size,
)
from canter.transforms.transform import Context, Transform


class FrameStack(PerArray):
    """Show the last few observations on a new first axis, oldest first.

    An episode's first observation also stands in for those before it.
    """

    needs: ClassVar[str] = "an array other than the mask"

    frames: int = Field(4, ge=2, le=1024)
    """How many observations are shown."""

    def suits(self, leaf: Leaf) -> bool:
        return is_data(leaf)

    def history(self) -> int:
        return self.frames - 1

    def array_space(self, leaf: Leaf) -> Space:
        shape, dtype = (self.frames, *leaf.shape), _narrow(leaf)
        require_size(self, shape)
        if isinstance(leaf.space, spaces.MultiBinary):
            return spaces.MultiBinary(shape)
        low, high = (np.broadcast_to(bound, shape) for bound in bounds(leaf))
        if categories(leaf.space) is not None:
            return spaces.MultiDiscrete(high - low + 1, dtype=dtype.type, start=low)
        return box(convert(np, low, dtype), convert(np, high, dtype))

    def init_memory(self, observation_space: Space) -> Tree:
        chosen, count = self.chosen(observation_space), self.frames - 1
        past = {x.name("obs"): np.zeros((count, *x.shape), _narrow(x)) for x in chosen}
        return past | {"started": np.zeros((), bool)}

    def remember(self, context: Context, memory: Tree, obs: Tree) -> tuple[Tree, Tree]:
        xp, started = context.xp, memory["started"]
        axis, each = started.ndim, (slice(None),) * started.ndim
        after, stacks = {"started": xp.ones_like(started)}, {}
        for leaf in self.chosen(context.observation_space):
            now = xp.expand_dims(xp.asarray(at(obs, leaf.path)).astype(_narrow(leaf)), axis)
            has_past = started.reshape(started.shape + (1,) * (now.ndim - axis))
            stack = xp.concatenate([xp.where(has_past, memory[leaf.name("obs")], now), now], axis)
            stacks[leaf.path], after[leaf.name("obs")] = stack, stack[(*each, slice(1, None))]
        return after, replace(context.observation_space, obs, stacks)


def _narrow(leaf: Leaf) -> np.dtype:
    """Return the leaf's type in compiled code, which has none of 64 bits."""
    dtype = np.dtype(leaf.space.dtype)
    return np.dtype(f"{dtype.kind}4") if dtype.itemsize > 4 else dtype


class _Counting(Transform):
    """A field that follows from the number of steps that an agent has taken in its episode."""

    key: ClassVar[str]

    show: bool = False
    """Whether the policy sees it too, in a `Dict`. Any other observation moves under `obs`."""

    def value(self, steps: Array) -> Array:
        raise NotImplementedError

    def observation_space(self, space: Space) -> Space:
        if not self.show:
            return space
        parts = space.spaces if isinstance(space, spaces.Dict) else {"obs": space}
        if self.key in parts:
            raise refusal(self, f"the observation has a key {self.key!r} already. Rename it first.")
        ends = self.value(np.array([0, np.iinfo(np.int32).max], np.int32))
        return spaces.Dict([*parts.items(), (self.key, box(ends.min(), ends.max()))])

    def init_memory(self, observation_space: Space) -> Tree:
        return np.zeros((), np.int32) if self.show else None

    def remember(self, context: Context, memory: Tree, obs: Tree) -> tuple[Tree, Tree]:
        parts = obs if isinstance(context.observation_space, spaces.Dict) else {"obs": obs}
        return memory + 1, {**parts, self.key: self.value(memory)}

    def init_tally(self) -> Tree:
        return np.zeros((), np.int32)

    def tally(self, context: Context, tally: Tree, reward: Array) -> Tree:
        return tally + 1

    def fields(self, context: Context, rollout: Transition, tallies: Tree) -> dict[str, Array]:
        return {self.key: self.value(tallies - rollout.acted)}


class StepCounter(_Counting):
    """Add the field `step_count`: the agent's steps in its episode before this one."""

    key: ClassVar[str] = "step_count"

    def value(self, steps: Array) -> Array:
        return steps


class FirstStep(_Counting):
    """Add the field `first_step`: whether the agent has yet to take a step in its episode."""

    key: ClassVar[str] = "first_step"

    def history(self) -> int:
        return 1

    def value(self, steps: Array) -> Array:
        return steps == 0


class EpisodeReturn(Transform):
    """Add the field `episode_return`: the environment's own rewards so far, this step's too."""

    tallies_raw_rewards: ClassVar[bool] = True

    def init_tally(self) -> Tree:
        return np.zeros((), np.float32)

    def tally(self, context: Context, tally: Tree, reward: Array) -> Tree:
        return tally + reward

    def fields(self, context: Context, rollout: Transition, tallies: Tree) -> dict[str, Array]:
        return {"episode_return": tallies}
