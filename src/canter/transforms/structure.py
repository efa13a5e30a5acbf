"""Transforms of how an observation is nested."""

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from canter.errors import nearest
from canter.spaces.leaves import Leaf, assemble, flat, is_one_hot, leaves
from canter.spaces.transition import MASK_KEY
from canter.spaces.trees import Tree, at
from canter.transforms.per_array import (
    Keys,
    bounds,
    box,
    choose,
    convert,
    is_data,
    map_space,
    refusal,
    under,
)
from canter.transforms.transform import Context, Transform


class Select(Transform):
    """Keep some parts of a `Dict` or `Tuple`, nested as they were. Masks still apply."""

    keys: Keys
    """The parts to keep, such as `camera` or `arm.angle`."""

    def observation_space(self, space: Space) -> Space:
        kept = {leaf.path for leaf in under(space, self.keys, self)}
        return map_space(space, lambda leaf: leaf.space if leaf.path in kept else None)

    def observe(self, context: Context, obs: Tree) -> Tree:
        kept = {leaf.path for leaf in under(context.observation_space, self.keys, self)}
        paths = (leaf.path for leaf in leaves(context.observation_space))
        return assemble(context.output_space, (at(obs, path) for path in paths if path in kept))


class Rename(Transform):
    """Rename keys of a `Dict`."""

    names: dict[str, str] = Field(min_length=1)
    """The new key for each old one, at the top level."""

    def observation_space(self, space: Space) -> Space:
        if not isinstance(space, spaces.Dict):
            raise refusal(self, f"it needs a Dict, but obs is {space}.")
        if MASK_KEY in (*self.names, *self.names.values()):
            raise refusal(self, f"masks are read before any transform, so leave {MASK_KEY!r} be.")
        for key in self.names:
            if key not in space.spaces:
                raise refusal(self, f"the space has no key {key!r}.{nearest(key, space.spaces)}")
        keys = [self.names.get(key, key) for key in space.spaces]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise refusal(self, f"two parts would be called {twice[0]!r}. Rename the other too.")
        return spaces.Dict(list(zip(keys, space.spaces.values(), strict=True)))

    def observe(self, context: Context, obs: Tree) -> Tree:
        return {self.names.get(key, key): part for key, part in obs.items()}


class Concatenate(Transform):
    """Flatten arrays and join them in one float32 vector. Discrete values become one-hot."""

    keys: Keys | None = None
    """The parts of a `Dict` to join, in order; by default the whole observation is the vector."""
    into: str = "vector"
    """With `keys`: the vector's key, beside the parts that are left."""

    def observation_space(self, space: Space) -> Space:
        joined = self._joined(space)
        vector = box(*map(np.concatenate, zip(*map(_flat_bounds, joined), strict=True)))
        if self.keys is None:
            return vector
        if not isinstance(space, spaces.Dict):
            raise refusal(self, f"`keys` needs a Dict, but obs is {space}. Use select first.")
        paths = {leaf.path for leaf in joined}
        rest = map_space(space, lambda leaf: None if leaf.path in paths else leaf.space)
        parts = {} if rest is None else rest.spaces
        if self.into in parts or self.into == MASK_KEY:
            raise refusal(self, f"the key {self.into!r} is taken. Set `into` to another.")
        return spaces.Dict([*parts.items(), (self.into, vector)])

    def observe(self, context: Context, obs: Tree) -> Tree:
        space, joined = context.observation_space, self._joined(context.observation_space)
        parts = (flat(x, context.xp.asarray(at(obs, x.path))) for x in joined)
        vector = context.xp.concatenate([x.astype(np.float32) for x in parts], -1)
        if self.keys is None:
            return vector
        paths = {leaf.path for leaf in joined}
        rest = (at(obs, leaf.path) for leaf in leaves(space) if leaf.path not in paths)
        places = (leaf.path for leaf in leaves(context.output_space))
        values = (vector if path == (self.into,) else next(rest) for path in places)
        return assemble(context.output_space, values)

    def _joined(self, space: Space) -> list[Leaf]:
        return choose(self, space, self.keys, is_data, "arrays other than the mask", "obs")


def _flat_bounds(leaf: Leaf) -> tuple[np.ndarray, ...]:
    if is_one_hot(leaf):
        return tuple(np.full(spaces.flatdim(leaf.space), bound, np.float32) for bound in (0, 1))
    return tuple(convert(np, bound, np.float32).ravel() for bound in bounds(leaf))
