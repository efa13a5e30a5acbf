"""The encoder that follows from an observation space, and the place for a user's own."""

import functools
import inspect
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from gymnasium import Space
from gymnasium.spaces import flatdim
from jax import Array

from canter.errors import InputError
from canter.nets.features import flatten
from canter.nets.images import ImageEncoder, Picture, picture_of
from canter.nets.layers import Linear
from canter.spaces.leaves import Leaf, leaves, zeros
from canter.spaces.sets import PRESENT, set_leaves
from canter.spaces.trees import Tree, at

_SET_WIDTH = 64


class SetEncoder(eqx.Module):
    """Each item through one network, then pooled, so their order is lost (Zaheer et al., 2017)."""

    layers: tuple[Linear, Linear]
    present: Leaf = eqx.field(static=True)
    items: tuple[Leaf, ...] = eqx.field(static=True)

    def __init__(self, present: Leaf, items: list[Leaf], key: Array) -> None:
        self.present, self.items = present, tuple(items)
        inputs, keys = sum(flatdim(x.space) for x in items) // present.size, jax.random.split(key)
        self.layers = (
            Linear(inputs, _SET_WIDTH, None, keys[0]),
            Linear(_SET_WIDTH, _SET_WIDTH, 2**0.5, keys[1]),
        )

    @property
    def size(self) -> int:
        return (2 * _SET_WIDTH + 1) * (self.present.size // self.present.shape[-1])

    def __call__(self, obs: Tree) -> Array:
        present = at(obs, self.present.path) != 0
        parts = [flatten(x, at(obs, x.path)).reshape(*present.shape, -1) for x in self.items]
        x = jnp.concatenate(parts, -1)
        for layer in self.layers:
            x = jax.nn.relu(layer(x))
        x, count = jnp.where(present[..., None], x, 0), present.sum(-1, keepdims=True)
        pooled = x.max(-2), x.sum(-2) / jnp.maximum(count, 1), count / present.shape[-1]
        batch = present.shape[: present.ndim - len(self.present.shape)]
        return jnp.concatenate(pooled, -1).reshape(*batch, self.size)


class Encoder(eqx.Module):
    """Images and sets each get a network. Everything else is flattened beside their outputs."""

    images: dict[str, ImageEncoder]
    sets: dict[str, SetEncoder]
    plain: tuple[Leaf, ...] = eqx.field(static=True)

    def __init__(self, space: Space, kind: str | None, key: Array) -> None:
        self.images, self.sets = {}, {}
        sets, found = set_leaves(space), {} if kind == "flat" else pictures(space)
        if kind not in (None, "flat") and not found:
            raise InputError(f"network.encoder is {kind!r}, but there is no image in {space}.")
        in_sets = {x.path for present, items in sets for x in (present, *items)}
        plain = []
        for i, leaf in enumerate(leaves(space)):
            name, own_key = leaf.name("obs"), jax.random.fold_in(key, i)
            if picture := found.get(name):
                chosen = kind or picture.usual_encoder
                self.images[name] = ImageEncoder(leaf, picture, chosen, own_key)
            elif leaf.path not in in_sets:
                plain.append(leaf)
            elif leaf.path[-1] == PRESENT:
                items = next(items for present, items in sets if present.path == leaf.path)
                self.sets[name] = SetEncoder(leaf, items, own_key)
        self.plain = tuple(plain)

    @property
    def size(self) -> int:
        encoded = sum(x.size for x in self.images.values()) + sum(
            x.size for x in self.sets.values()
        )
        return encoded + sum(flatdim(leaf.space) for leaf in self.plain)

    def __call__(self, obs: Tree, key: Array | None = None) -> Array:
        parts = [flatten(leaf, at(obs, leaf.path)) for leaf in self.plain]
        parts += [one(at(obs, one.leaf.path)) for _, one in sorted(self.images.items())]
        return jnp.concatenate(parts + [one(obs) for _, one in sorted(self.sets.items())], -1)


def pictures(space: Space) -> dict[str, Picture]:
    """Return the images and grids of an observation, by name."""
    items = {leaf.path for _, own in set_leaves(space) for leaf in own}
    found = {x.name("obs"): picture_of(x) for x in leaves(space) if x.path not in items}
    return {name: picture for name, picture in found.items() if picture}


class OwnEncoder(eqx.Module):
    """A user's module, built as `cls(space, key)`, that maps one observation to one vector.

    If its call takes a `key`, it gets one while learning. Otherwise it is in inference mode.
    """

    weights: Any
    rest: Any = eqx.field(static=True)
    probe: Leaf = eqx.field(static=True)
    size: int = eqx.field(static=True)

    def __init__(self, space: Space, cls: type, key: Array) -> None:
        module = cls(space, key)
        if not isinstance(module, eqx.Module):
            raise InputError(f"network.encoder: {cls.__name__} must subclass equinox.Module.")
        nodes = jax.tree.leaves(module, lambda x: isinstance(x, eqx.nn.StateIndex))
        if any(isinstance(x, eqx.nn.StateIndex) for x in nodes):
            raise InputError(
                f"network.encoder: {cls.__name__} has a layer with state, such as BatchNorm, which "
                "would act differently from how it learnt. Use LayerNorm or GroupNorm."
            )
        self.weights, rest = eqx.partition(module, eqx.is_inexact_array)
        if any(map(eqx.is_array, jax.tree.leaves(rest))):
            raise InputError(f"network.encoder: every array in {cls.__name__} must hold floats.")
        others, structure = jax.tree.flatten(rest, lambda x: x is None)
        self.rest, self.probe = (structure, tuple(others)), leaves(space)[0]
        output = jax.eval_shape(_still(module), zeros(space))
        if len(getattr(output, "shape", ())) != 1:
            raise InputError(f"network.encoder: {cls.__name__} must return a vector, not {output}.")
        self.size = output.size

    def __call__(self, obs: Tree, key: Array | None = None) -> Array:
        module = eqx.combine(self.weights, jax.tree.unflatten(*self.rest))
        shape = at(obs, self.probe.path).shape
        batch = shape[: len(shape) - len(self.probe.shape)]
        rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[len(batch) :]), obs)
        if key is None or not _takes_key(module):
            return jax.vmap(_still(module))(rows).reshape(*batch, self.size)
        keys = jax.random.split(key, len(at(rows, self.probe.path)))
        return jax.vmap(lambda x, key: module(x, key=key))(rows, keys).reshape(*batch, self.size)


def _takes_key(module: Any) -> bool:
    return "key" in inspect.signature(module.__call__).parameters


def _still(module: Any) -> Any:
    return functools.partial(
        eqx.nn.inference_mode(module), **{"key": None} if _takes_key(module) else {}
    )
