"""Fixed changes to the numbers of observations and rewards."""

from typing import ClassVar, Literal, Self

import numpy as np
from gymnasium import Space, spaces
from pydantic import model_validator

from canter.spaces.leaves import Leaf
from canter.spaces.trees import Array
from canter.transforms.per_array import (
    PerArray,
    convert,
    is_byte_image,
    is_data,
    is_quantity,
    refusal,
)
from canter.transforms.transform import Context, Transform


class Range(Transform):
    """The base of a transform that has two bounds."""

    low: float = -1.0
    """The least value."""
    high: float = 1.0
    """The greatest value."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high}).")
        return self


class Cast(PerArray):
    """Change the type of arrays, rounding to the nearest value that the new type has."""

    needs: ClassVar[str] = "a Box, or categories that `keys` names"

    dtype: Literal["float32", "float16", "int32", "int16", "int8", "uint16", "uint8"] = "float32"
    """The new type. None has 64 bits, because compiled code doesn't."""

    def suits(self, leaf: Leaf) -> bool:
        return is_data(leaf) and (self.keys is not None or isinstance(leaf.space, spaces.Box))

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        return convert(context.xp, x, self.dtype)


class ScaleObservations(PerArray):
    """Give `obs * scale + offset`, in float32."""

    scale: float | tuple[float, ...] = 1.0
    """One factor, or one for each element of the last axis."""
    offset: float | tuple[float, ...] = 0.0
    """One number to add, or one for each element of the last axis."""

    @model_validator(mode="after")
    def _keeps_information(self) -> Self:
        if not np.all(self.scale):
            raise ValueError("A scale of 0 would erase the observation: use select to drop a part.")
        return self

    def array_space(self, leaf: Leaf) -> Space:
        for name, value in (("scale", self.scale), ("offset", self.offset)):
            if np.shape(value) not in ((), leaf.shape[-1:]):
                reason = f"{name} has {np.size(value)} numbers, but {leaf.name('obs')} has the "
                raise refusal(self, reason + f"shape {leaf.shape}. Give one, or one for each.")
        return super().array_space(leaf)

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        scale, offset = (np.asarray(value, np.float32) for value in (self.scale, self.offset))
        return context.xp.asarray(x, np.float32) * scale + offset


class ClipObservations(Range, PerArray):
    """Hold observations between two bounds, in float32. Byte images only if `keys` names them."""

    def suits(self, leaf: Leaf) -> bool:
        return is_quantity(leaf) and (self.keys is not None or not is_byte_image(leaf))

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        return context.xp.clip(context.xp.asarray(x, np.float32), self.low, self.high)


class ScaleRewards(Transform):
    """Learn from `reward * scale + offset`."""

    scale: float = 1.0
    """The factor."""
    offset: float = 0.0
    """What is added at every step."""

    def reward(self, context: Context, reward: Array) -> Array:
        return reward * self.scale + self.offset


class ClipRewards(Range):
    """Learn from rewards that are held between two bounds."""

    def reward(self, context: Context, reward: Array) -> Array:
        return context.xp.clip(reward, self.low, self.high)
