"""The options of an action's discrete choices, as a table `[..., choices, options]`."""

import jax.numpy as jnp
import numpy as np
from jax import Array

# Finite, unlike -inf, so that nothing is NaN even in a row with no legal action.
IMPOSSIBLE = float(np.finfo(np.float32).min) / 2


class Options:
    """A table is padded to the widest choice. *Flat* is the layout of a mask.

    A Q-function has a table too, and an action's Q is the mean over its choices. That keeps the
    best action of a `MultiDiscrete` as cheap to find as each choice's best (Seyde et al., 2023).
    """

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.sizes, self.count = np.array(sizes, int), sum(sizes)
        self._options = np.arange(max(sizes, default=1))
        self._real = self._options < self.sizes[:, None]

    def table(self, flat: Array, padding: float = 0) -> Array:
        if self._real.all():
            return flat.reshape(flat.shape[:-1] + self._real.shape)
        index = np.where(self._real, (self.sizes.cumsum() - self.sizes)[:, None] + self._options, 0)
        return jnp.where(self._real, flat[..., index], padding)

    def flat(self, table: Array) -> Array:
        return table[..., self._real]

    def legal(self, mask: Array | None) -> Array:
        return jnp.asarray(self._real) if mask is None else self.table(mask, False)

    def only_legal(self, table: Array, mask: Array | None) -> Array:
        if mask is None and self._real.all():
            return table
        return jnp.where(self.legal(mask), table, IMPOSSIBLE)

    def uniform(self, mask: Array | None) -> Array:
        legal = self.legal(mask)
        return legal / jnp.maximum(legal.sum(-1, keepdims=True), 1)

    def one_hot(self, choices: Array) -> Array:
        """Mark the options in `choices`. An action that has none takes a critic's only output."""
        if choices.shape[-1] < len(self.sizes):
            return jnp.ones((1, 1), bool)
        return choices[..., None] == self._options

    def greedy(self, table: Array, mask: Array | None) -> Array:
        return self.one_hot(self.only_legal(table, mask).argmax(-1))


def expect(values: Array, weights: Array) -> Array:
    """Return `[..., atoms]` of `values[..., atoms, choices, options]`, given a table of weights."""
    return (jnp.moveaxis(values, -3, -1) * weights[..., None]).sum(-2).mean(-2)
