"""Convolutions over `[batch, height, width, channels]`."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.layers import uniform


class Convolution(eqx.Module):
    """A square kernel of `size * stride` pixels.

    Each block of `stride` by `stride` pixels is folded into the channels, which gives the same
    function as a stride, with no zeros to multiply on the way back.
    """

    weight: Array
    bias: Array
    stride: int = eqx.field(static=True)
    padding: int = eqx.field(static=True)

    def __init__(
        self, inputs: int, outputs: int, size: int, key: Array, stride: int = 1, padding: int = 0
    ) -> None:
        inputs *= stride**2
        self.weight = uniform(key, (size, size, inputs, outputs), (6 / (size**2 * inputs)) ** 0.5)
        self.bias = jnp.zeros(outputs, jnp.float32)
        self.stride, self.padding = stride, padding

    def __call__(self, x: Array) -> Array:
        x = blocks(x, self.stride)
        x = _pad(x.reshape(*x.shape[:3], -1), self.padding)
        return _correlate(x, self.weight) + self.bias


def blocks(x: Array, side: int) -> Array:
    """Return `[batch, height, width, side, side, channels]`. Zeros fill up the last blocks."""
    rows, columns = -x.shape[1] % side, -x.shape[2] % side
    if rows or columns:
        x = jnp.pad(x, ((0, 0), (0, rows), (0, columns), (0, 0)))
    x = x.reshape(x.shape[0], x.shape[1] // side, side, x.shape[2] // side, side, -1)
    return x.swapaxes(2, 3)


def _pad(x: Array, pixels: int) -> Array:
    return jnp.pad(x, ((0, 0), (pixels, pixels), (pixels, pixels), (0, 0))) if pixels else x


def _plain(x: Array, weight: Array) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, weight, (1, 1), "VALID", dimension_numbers=layout)


def _backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    x, weight = saved
    to_input = _plain(_pad(gradient, len(weight) - 1), weight[::-1, ::-1].swapaxes(2, 3))
    to_weight = _plain(x.transpose(3, 1, 2, 0), gradient.transpose(1, 2, 0, 3))
    return to_input, to_weight.transpose(1, 2, 0, 3)


# JAX's own gradient has other layouts, which inside a loop XLA runs 25 times slower on the CPU.
_correlate = jax.custom_vjp(_plain)
_correlate.defvjp(lambda x, weight: (_plain(x, weight), (x, weight)), _backward)
