"""Which of a machine's devices a run uses, and how arrays are spread over them."""

import contextlib
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from canter.spaces.trees import Array, Tree

_TOO_SMALL_FOR_AN_ACCELERATOR = 2**18
"""Activations in a minibatch's widest layer. Below this, a call's latency is most of its cost."""


def placed(largest_layer: int, stepped: bool) -> contextlib.AbstractContextManager[Any]:
    """Keep a small network on the CPU, if Python has to wait for its action at every step."""
    small = stepped and largest_layer <= _TOO_SMALL_FOR_AN_ACCELERATOR
    if small and jax.default_backend() != "cpu":
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    return contextlib.nullcontext()


def in_use() -> list[Any]:
    """Return the default device and the others of its kind."""
    default = jax.config.values["jax_default_device"]
    return jax.local_devices(backend=getattr(default, "platform", default))


def describe() -> str:
    """Return such words as `2 x gpu`, or nothing where there was no choice to make."""
    devices = in_use()
    if len(devices) == 1 and jax.default_backend() == "cpu":
        return ""
    return f"{len(devices)} x {devices[0].platform}"


def split(tree: Tree, axis: int | None) -> Tree:
    """In compiled code, spread `axis` of each array over the devices, where it divides evenly.

    With `None`, every device gets the whole. XLA derives the rest, such as summing the gradients.
    """
    devices = in_use()
    if len(devices) == 1:
        return tree
    mesh = Mesh(np.array(devices), ("rows",))

    def spread(x: Array) -> Array:
        divides = axis is not None and x.ndim > axis and x.shape[axis] % len(devices) == 0
        layout = PartitionSpec(*[None] * (axis or 0), "rows") if divides else PartitionSpec()
        return jax.lax.with_sharding_constraint(x, NamedSharding(mesh, layout))

    return jax.tree.map(spread, tree)
