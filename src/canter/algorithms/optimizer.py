"""Adam with gradient clipping, which the loop passes to an algorithm's `learn`."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from canter.spaces.trees import Tree

Weights = TypeVar("Weights")

DECAYS = 0.9, 0.999
"""How much of the gradients' running mean, and of their square's, outlasts one update."""


class Moments(NamedTuple):
    """Adam's state, under the names that checkpoints store."""

    updates: Array
    mean: Tree
    square: Tree


class Optimizer:
    def __init__(self) -> None:
        self._adam = optax.scale_by_adam(*DECAYS, eps=1e-5)

    def init(self, weights: Tree) -> Moments:
        return Moments(*self._adam.init(weights))

    def step(
        self,
        weights: Weights,
        gradients: Weights,
        moments: Moments,
        learning_rate: Array | float,
        max_norm: Array | float | None = None,
    ) -> tuple[Weights, Moments, Array | None]:
        """Return the new weights and moments and, if it is clipped, the gradient's norm before."""
        norm = None
        if max_norm is not None:
            norm = optax.tree.norm(gradients)
            gradients = optax.tree.scale(max_norm / jnp.maximum(norm, max_norm), gradients)
        direction, adam = self._adam.update(gradients, optax.ScaleByAdamState(*moments))
        weights = jax.tree.map(lambda w, d: w - learning_rate * d, weights, direction)
        return weights, Moments(*adam), norm
