"""Normalising observations and rewards by running statistics."""

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from canter.spaces.leaves import Leaf, leaves
from canter.spaces.sets import set_leaves
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, Path, Tree, at
from canter.transforms.moments import centre, divide, fold, init_moments
from canter.transforms.per_array import PerArray, is_byte_image, is_quantity
from canter.transforms.transform import Context, Transform


class NormalizeObservations(PerArray):
    """Subtract each number's running mean and divide by its running deviation.

    A number that has never varied reads 0, since nothing gives it a scale.
    """

    clip: float | None = Field(10.0, gt=0)
    """The most deviations from the mean that are shown."""
    pixels: bool = False
    """Whether byte images are normalised too; otherwise they stay bytes unless `keys` has them."""

    def chosen(self, space: Space) -> list[Leaf]:
        if self.keys is not None:
            return super().chosen(space)
        # Finding nothing is no error, because this transform is on by default.
        quantities = filter(is_quantity, leaves(space))
        return [leaf for leaf in quantities if self.pixels or not is_byte_image(leaf)]

    def array_space(self, leaf: Leaf) -> Space:
        bound = self.clip or np.inf
        return spaces.Box(-bound, bound, leaf.shape, np.float32)

    def init_statistics(self, observation_space: Space) -> Tree:
        flags, found = _flags(observation_space), {}
        for leaf in self.chosen(observation_space):
            shared = len(flags[leaf.path].shape) if leaf.path in flags else 0
            found[leaf.name("obs")] = init_moments(leaf.shape[shared:])
        return found or None

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        xp, moments = context.xp, context.statistics[leaf.name("obs")]
        x = divide(xp, centre(xp, moments, x), moments["deviation"])
        return x if self.clip is None else xp.clip(x, -self.clip, self.clip)

    def update(self, context: Context, rollout: Transition, tallies: Tree) -> Tree:
        flags, obs, moved = _flags(context.observation_space), rollout.view.obs, {}
        for leaf in self.chosen(context.observation_space):
            name, counted = leaf.name("obs"), rollout.acted
            if flag := flags.get(leaf.path):
                counted = counted.reshape(counted.shape + (1,) * len(flag.shape))
                counted = counted & (at(obs, flag.path) != 0)
            moved[name] = fold(context.xp, context.statistics[name], at(obs, leaf.path), counted)
        return moved


def _flags(space: Space) -> dict[Path, Leaf]:
    """The items of a set share their statistics, which leave out the absent ones."""
    return {item.path: present for present, items in set_leaves(space) for item in items}


class NormalizeRewards(Transform):
    """Divide rewards by the running root mean square of the discounted return.

    The usual divisor, the deviation, is 0 where every episode is one step with the same reward.
    """

    gamma: float = Field(0.99, ge=0, le=1)
    """The discount of that return."""

    def init_statistics(self, observation_space: Space) -> Tree:
        return init_moments(())

    def init_tally(self) -> Tree:
        return np.zeros((), np.float32)

    def tally(self, context: Context, tally: Tree, reward: Array) -> Tree:
        return self.gamma * tally + reward

    def update(self, context: Context, rollout: Transition, tallies: Tree) -> Tree:
        return fold(context.xp, context.statistics, tallies, rollout.acted)

    def reward(self, context: Context, reward: Array) -> Array:
        xp, moments = context.xp, context.statistics
        return divide(xp, reward, xp.hypot(moments["mean"], moments["deviation"]))
