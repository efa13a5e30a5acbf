"""Transforms of the continuous parts of an action. The other parts pass through."""

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from canter.spaces.actions import Action, ActionCodec
from canter.spaces.leaves import Leaf, choice_sizes, leaves
from canter.spaces.trees import Array, Tree, at
from canter.transforms.per_array import Keys, choose, is_quantity, map_space, refusal, replace
from canter.transforms.transform import Context, Transform
from canter.transforms.values import Range

_MOST_OPTIONS = 2**16


class _PerBox(Transform):
    """A transform that offers the policy another space in place of each bounded `Box`."""

    keys: Keys | None = None
    """The parts of the action to change, such as `steer` or `1`; by default every `Box`."""

    def offered(self, leaf: Leaf) -> Space:
        """Return the space that the policy chooses from."""
        raise NotImplementedError

    def position(self, context: Context, leaf: Leaf, action: Array) -> Array:
        """Return `[..., leaf.size]`: where each element is in its range, from -1 to 1."""
        raise NotImplementedError

    def chosen(self, space: Space) -> list[Leaf]:
        return choose(self, space, self.keys, is_quantity, "a Box of numbers", "action")

    def action_space(self, space: Space) -> Space:
        for leaf in self.chosen(space):
            # Environments write "no bound" as a huge number too.
            if np.abs(np.array([leaf.space.low, leaf.space.high], float)).max() >= 1e9:
                raise refusal(
                    self,
                    f"{leaf.name('action')} is {leaf.space}, which has no range to cover. "
                    "Give it finite bounds, or leave it out with `keys`.",
                )
        changed = {leaf.path: self.offered(leaf) for leaf in self.chosen(space)}
        return map_space(space, lambda leaf: changed.get(leaf.path, leaf.space))

    def act(self, context: Context, action: Tree) -> Tree:
        changed = {}
        for leaf in self.chosen(context.action_space):
            position = self.position(context, leaf, context.xp.asarray(at(action, leaf.path)))
            no_choices = position[..., :0]
            codec = ActionCodec(leaf.space)
            changed[leaf.path] = codec.decode(context.xp, Action(no_choices, position))
        return replace(context.action_space, action, changed)


class RescaleActions(Range, _PerBox):
    """Take actions between `low` and `high`, and stretch them over the environment's range."""

    def offered(self, leaf: Leaf) -> Space:
        return spaces.Box(self.low, self.high, leaf.shape, np.float32)

    def position(self, context: Context, leaf: Leaf, action: Array) -> Array:
        batch = action.shape[: action.ndim - len(leaf.shape)]
        flat = action.astype(np.float32).reshape(*batch, leaf.size)
        return (flat - (self.high + self.low) / 2) * (2 / (self.high - self.low))


class DiscretizeActions(_PerBox):
    """Choose each number from evenly spaced values, its two bounds among them.

    A `Box` of one number becomes `Discrete`, and a larger one `MultiDiscrete`. Every new option
    is legal, and the masks of the other parts keep their meaning.
    """

    bins: int = Field(11, ge=2, le=_MOST_OPTIONS)
    """How many values each number has."""
    joint: bool = False
    """Whether each `Box` becomes one `Discrete` of every combination, its last number fastest."""

    def offered(self, leaf: Leaf) -> Space:
        if not self._single(leaf):
            return spaces.MultiDiscrete([self.bins] * leaf.size)
        if self.bins**leaf.size > _MOST_OPTIONS:
            raise refusal(
                self,
                f"{leaf.name('action')} would have {self.bins}^{leaf.size} options, over the "
                f"limit of {_MOST_OPTIONS}. Use fewer bins, or set joint to false.",
            )
        return spaces.Discrete(self.bins**leaf.size)

    def position(self, context: Context, leaf: Leaf, action: Array) -> Array:
        if self._single(leaf):
            places = self.bins ** np.arange(leaf.size, dtype=np.int32)[::-1]
            action = action[..., None] // places % self.bins
        return context.xp.asarray(np.linspace(-1, 1, self.bins, dtype=np.float32))[action]

    def mask(self, context: Context, mask: Array) -> Array:
        chosen = {leaf.path for leaf in self.chosen(context.action_space)}
        parts, start = [], 0
        for leaf in leaves(context.action_space):
            if leaf.path in chosen:
                options = sum(choice_sizes(self.offered(leaf)))
                parts.append(context.xp.ones((*mask.shape[:-1], options), bool))
            else:
                options = sum(choice_sizes(leaf.space))
                parts.append(mask[..., start : start + options])
                start += options
        return context.xp.concatenate(parts, -1)

    def _single(self, leaf: Leaf) -> bool:
        return self.joint or leaf.size == 1
