"""Transforms of images. Bytes stay bytes, by integer arithmetic that every library agrees on."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import Space
from pydantic import Field

from canter.spaces.leaves import Leaf
from canter.spaces.trees import Array
from canter.transforms.per_array import (
    PerArray,
    box,
    convert,
    is_byte_image,
    is_quantity,
    refusal,
    require_size,
)
from canter.transforms.transform import Context

_LUMA = (299, 587, 114)  # ITU-R BT.601, in thousandths
_MOST_CHANNELS = 4


class PerImage(PerArray):
    """The base of a transform of arrays `[..., height, width]` or `[..., height, width, channel]`.

    Without `keys`, it changes the byte images, or if there is none, every array that suits.
    """

    needs: ClassVar[str] = "an image: a Box with two axes or more"

    channels_last: bool | None = None
    """Whether the last axis is the channel; by default, if it is a third axis of 4 or fewer."""

    def suits(self, leaf: Leaf) -> bool:
        return is_quantity(leaf) and len(leaf.shape) >= (3 if self.channels_last else 2)

    def chosen(self, space: Space) -> list[Leaf]:
        found = super().chosen(space)
        return found if self.keys else [leaf for leaf in found if is_byte_image(leaf)] or found

    def height_axis(self, leaf: Leaf) -> int:
        """Return the axis of the height, counted from the end. The width follows it."""
        guess = len(leaf.shape) >= 3 and leaf.shape[-1] <= _MOST_CHANNELS
        return -3 if (guess if self.channels_last is None else self.channels_last) else -2


class GreyScale(PerImage):
    """Turn red, green and blue into brightness."""

    needs: ClassVar[str] = "a colour image, with three channels"

    keep_axis: bool = False
    """Whether the channel axis stays, with a length of 1."""

    def suits(self, leaf: Leaf) -> bool:
        return is_quantity(leaf) and len(leaf.shape) >= 3 and leaf.shape[self._axis(leaf)] == 3

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        axis = self._axis(leaf)
        colours = context.xp.moveaxis(_widen(context.xp, leaf, x), axis, 0)
        thousandths = np.array(_LUMA, np.uint32 if _bytes(leaf) else np.float32)
        weights = thousandths if _bytes(leaf) else thousandths / 1000
        grey = sum(colours[i] * weight for i, weight in enumerate(weights))
        grey = _rounded(grey, 1000) if _bytes(leaf) else grey
        return context.xp.expand_dims(grey, axis) if self.keep_axis else grey

    def _axis(self, leaf: Leaf) -> int:
        return -1 if self.height_axis(leaf) == -3 else -3


class Resize(PerImage):
    """Resize images. Each new pixel is the mean of the area that it covers."""

    height: int = Field(ge=1, le=4096)
    """The new height, in pixels."""
    width: int = Field(ge=1, le=4096)
    """The new width, in pixels."""

    def array_space(self, leaf: Leaf) -> Space:
        if _bytes(leaf) and self._area(leaf) > 2**24:
            raise refusal(self, f"{leaf.name('obs')} has too many pixels. Use cast or crop first.")
        shape, axis = list(leaf.shape), self.height_axis(leaf)
        shape[axis], shape[axis + 1] = self.height, self.width
        require_size(self, shape)
        dtype = np.uint8 if _bytes(leaf) else np.float32
        ends = leaf.space.low.min(), leaf.space.high.max()
        return box(*(np.full(shape, convert(np, end, dtype)) for end in ends))

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        xp, first = context.xp, self.height_axis(leaf)
        x = _widen(xp, leaf, x)
        for axis, size in ((first, self.height), (first + 1, self.width)):
            sources, overlaps = _overlaps(leaf.shape[axis], size)
            weights = (overlaps if _bytes(leaf) else overlaps / leaf.shape[axis]).astype(x.dtype)
            weights = weights.reshape(*weights.shape, *(1,) * (-axis - 1))
            x = sum(xp.take(x, i, axis=axis) * w for i, w in zip(sources, weights, strict=True))
        return _rounded(x, self._area(leaf)) if _bytes(leaf) else x

    def _area(self, leaf: Leaf) -> int:
        return leaf.shape[self.height_axis(leaf)] * leaf.shape[self.height_axis(leaf) + 1]


class Crop(PerImage):
    """Keep a rectangle of each image."""

    height: int = Field(ge=1)
    """Its height, in pixels."""
    width: int = Field(ge=1)
    """Its width, in pixels."""
    top: int | None = Field(None, ge=0)
    """Its first row; by default it is centred."""
    left: int | None = Field(None, ge=0)
    """Its first column; by default it is centred."""

    def array(self, context: Context, leaf: Leaf, x: Array) -> Array:
        axis = self.height_axis(leaf)
        rows = self._span(leaf, "rows", leaf.shape[axis], self.top, self.height)
        columns = self._span(leaf, "columns", leaf.shape[axis + 1], self.left, self.width)
        return x[..., rows, columns, :] if axis == -3 else x[..., rows, columns]

    def _span(self, leaf: Leaf, unit: str, there: int, start: int | None, size: int) -> slice:
        start = max(there - size, 0) // 2 if start is None else start
        if start + size > there:
            reason = f"it reaches over {start + size} {unit}, but {leaf.name('obs')} has {there}."
            raise refusal(self, reason)
        return slice(start, start + size)


def _bytes(leaf: Leaf) -> bool:
    return leaf.space.dtype == np.uint8


def _widen(xp: Any, leaf: Leaf, x: Array) -> Array:
    return xp.asarray(x).astype(np.uint32 if _bytes(leaf) else np.float32)


def _rounded(total: Array, divisor: int) -> Array:
    return ((total + divisor // 2) // divisor).astype(np.uint8)


def _overlaps(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the old pixels `[tap, new]` under each new one, and their shares, which sum to `old`.

    On a line `old * new` long, an old pixel is `new` wide and a new pixel `old` wide.
    """
    starts = np.arange(new) * old
    first, last = starts // new, (starts + old - 1) // new
    sources = first + np.arange((last - first).max() + 1)[:, None]
    shares = np.minimum((sources + 1) * new, starts + old) - np.maximum(sources * new, starts)
    return np.minimum(sources, last), np.maximum(shares, 0)
