"""Encoders of images and grids."""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from canter.errors import InputError
from canter.nets.convolution import Convolution, blocks
from canter.nets.features import as_numbers
from canter.nets.layers import Linear
from canter.spaces.leaves import Leaf

_SMALLEST_SIDE = {"small": 5, "impala": 8, "nature": 36}
_OUTPUTS = {"small": 128, "impala": 256, "nature": 512}


class Picture(NamedTuple):
    """Where an array's height and width are. Other axes, such as stacked frames, are channels."""

    axis: int
    height: int
    width: int

    @property
    def side(self) -> int:
        return min(self.height, self.width)

    @property
    def usual_encoder(self) -> str:
        return "nature" if self.side >= _SMALLEST_SIDE["nature"] else "small"


def picture_of(leaf: Leaf) -> Picture | None:
    """Find the height and width of an image or grid: a square if there is one, else the largest."""
    shape = leaf.shape
    if not isinstance(leaf.space, spaces.Box | spaces.MultiBinary) or not 2 <= len(shape) <= 4:
        return None
    found = [Picture(axis, *shape[axis : axis + 2]) for axis in range(len(shape) - 1)]
    found = [one for one in found if one.side >= _SMALLEST_SIDE["small"]]
    best = max(found, key=lambda one: (one.height == one.width, one.side), default=None)
    # A table of numbers, such as a window of prices, has two axes too.
    if best and len(shape) == 2 and (leaf.space.dtype != np.uint8 or best.usual_encoder == "small"):
        return None
    return best


class ImageEncoder(eqx.Module):
    """`nature` is from Mnih et al. (2015), `impala` from Espeholt et al. (2018), with a pool of
    2 by 2, and `small` from Young and Tian (2019), with a stride on larger grids."""

    layers: tuple[Convolution, ...]
    dense: Linear
    leaf: Leaf = eqx.field(static=True)
    picture: Picture = eqx.field(static=True)
    kind: str = eqx.field(static=True)

    def __init__(self, leaf: Leaf, picture: Picture, kind: str, key: Array) -> None:
        if picture.side < _SMALLEST_SIDE[kind]:
            raise InputError(
                f"The encoder {kind!r} needs sides of at least {_SMALLEST_SIDE[kind]}, but "
                f"{leaf.name('obs')} is {picture.height} by {picture.width}. Use 'small'."
            )
        self.leaf, self.picture, self.kind = leaf, picture, kind
        channels = leaf.size // (picture.height * picture.width)
        # The outputs, size, stride and padding of each convolution.
        shapes = {
            "small": [(16, 3, max(1, picture.side // 10), 0)],
            "nature": [(32, 2, 4, 0), (64, 2, 2, 0), (64, 3, 1, 0)],
            "impala": [(width, 3, 1, 1) for width in (16, 32, 32) for _ in range(5)],
        }[kind]
        inputs, keys = (channels, *(one[0] for one in shapes)), jax.random.split(key, 16)
        self.layers = tuple(
            Convolution(inputs[i], outputs, size, keys[i], stride, padding)
            for i, (outputs, size, stride, padding) in enumerate(shapes)
        )
        blank = jax.ShapeDtypeStruct((1, picture.height, picture.width, channels), jnp.float32)
        size = jax.eval_shape(_convolve, self.layers, blank).size
        self.dense = Linear(size, _OUTPUTS[kind], 2**0.5, keys[-1])

    @property
    def size(self) -> int:
        return _OUTPUTS[self.kind]

    def __call__(self, x: Array) -> Array:
        shape, axis = self.leaf.shape, self.picture.axis
        batch = x.shape[: x.ndim - len(shape)]
        x = jnp.moveaxis(x.reshape(-1, math.prod(shape[:axis]), *shape[axis:]), 1, 3)
        x = _convolve(self.layers, as_numbers(self.leaf, x.reshape(*x.shape[:3], -1)))
        return jax.nn.relu(self.dense(x.reshape(x.shape[0], -1))).reshape(*batch, self.size)


def _convolve(layers: tuple[Convolution, ...], x: Array) -> Array:
    if not layers[0].padding:
        for layer in layers:
            x = jax.nn.relu(layer(x))
        return x
    for stage in (layers[start : start + 5] for start in range(0, len(layers), 5)):
        x = blocks(stage[0](x), 2).max((3, 4))
        for first, second in (stage[1:3], stage[3:]):
            # Halved, so that six residual blocks don't multiply the variance at the start.
            x = x + second(jax.nn.relu(first(jax.nn.relu(x)))) / 2
    return jax.nn.relu(x)
