"""A sum tree for drawing in proportion to priority, wide so that it has few levels."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

_WIDTH = 16


class Priorities(NamedTuple):
    levels: tuple[Array, ...]
    """The leaves first. Each level holds the sums of blocks of the one before."""
    highest: Array
    """What a new row gets, so that it is seen soon."""

    @classmethod
    def of(cls, size: int) -> Self:
        levels: list[Array] = []
        while size > 1 or not levels:
            size = -(-size // _WIDTH)
            levels.append(jnp.zeros(size * _WIDTH, jnp.float32))
        return cls(tuple(levels), jnp.ones((), jnp.float32))

    def set(self, index: Array, values: Array) -> "Priorities":
        """Return these with `values` at `index`. An index past the end is left out."""
        levels = [self.levels[0].at[index].set(values, mode="drop")]
        for level in self.levels[1:]:
            # Summed afresh, so rounding never builds up.
            index = jnp.minimum(index, len(levels[-1]) - 1) // _WIDTH
            levels.append(level.at[index].set(levels[-1].reshape(-1, _WIDTH)[index].sum(-1)))
        return Priorities(tuple(levels), jnp.maximum(self.highest, values.max()))

    def draw(self, key: Array, count: int) -> Array:
        index, draws = (
            jnp.zeros(count, jnp.int32),
            jax.random.uniform(key, (len(self.levels), count)),
        )
        for level, draw in zip(self.levels[::-1], draws, strict=True):
            sums = level.reshape(-1, _WIDTH)[index].cumsum(-1)
            index = index * _WIDTH + (sums > draw[:, None] * sums[:, -1:]).argmax(-1)
        return index
