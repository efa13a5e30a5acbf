"""An observation of any space as one vector, with no weights."""

import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jax import Array

from canter.spaces.leaves import Leaf, flat, is_one_hot, leaves
from canter.spaces.trees import Tree, at


def count_features(space: Space) -> int:
    return sum(spaces.flatdim(leaf.space) for leaf in leaves(space))


def features(space: Space, obs: Tree) -> Array:
    """Return `float[..., count_features(space)]`: categories one-hot, and bytes in [0, 1]."""
    return jnp.concatenate([flatten(leaf, at(obs, leaf.path)) for leaf in leaves(space)], -1)


def flatten(leaf: Leaf, x: Array) -> Array:
    x = flat(leaf, x)
    return x.astype(jnp.float32) if is_one_hot(leaf) else as_numbers(leaf, x)


def as_numbers(leaf: Leaf, x: Array) -> Array:
    if leaf.space.dtype == np.uint8:
        return x.astype(jnp.float32) / max(1, int(leaf.space.high.max()))
    return x.astype(jnp.float32)
