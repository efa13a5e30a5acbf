"""What a Q-function predicts: a number, or a distribution of returns, in `atoms` outputs."""

import abc
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array


class ValueHead(abc.ABC):
    atoms: int

    def mean(self, table: Array) -> Array:
        """Return `[..., choices, options]` of `table[..., atoms, choices, options]`."""
        return table.mean(-3)

    @abc.abstractmethod
    def loss(self, q: Array, reward: Array, discount: Array, next_q: Array) -> Array:
        """Return each row's loss, for `q[..., atoms]` against `reward + discount * next_q`."""

    def error(self, q: Array, reward: Array, discount: Array, next_q: Array) -> Array:
        """Return the difference between the means of the same two."""
        return reward + discount * self.value(next_q) - self.value(q)

    def value(self, q: Array) -> Array:
        return self.mean(q[..., None, None])[..., 0, 0]


@dataclass(frozen=True)
class Scalar(ValueHead):
    """A squared error, whose minimum is the mean. Huber's loss would discount rare rewards."""

    atoms: int = 1

    def loss(self, q: Array, reward: Array, discount: Array, next_q: Array) -> Array:
        return jnp.square((reward + discount * next_q.mean(-1))[..., None] - q).mean(-1) / 2


@dataclass(frozen=True)
class Quantiles(ValueHead):
    """Quantile regression (Dabney et al., 2018), with Huber's loss.

    `q` may hold several sets of quantiles, one after another, and `next_q` any number of them.
    """

    atoms: int

    def loss(self, q: Array, reward: Array, discount: Array, next_q: Array) -> Array:
        target = reward[..., None] + discount[..., None] * next_q
        error = target[..., None] - q[..., None, :]
        level = (jnp.arange(q.shape[-1]) % self.atoms + 0.5) / self.atoms
        size = jnp.abs(error)
        huber = jnp.where(size < 1, size**2 / 2, size - 0.5)
        return (jnp.where(error < 0, 1 - level, level) * huber).mean((-2, -1))


@dataclass(frozen=True)
class Categorical(ValueHead):
    """Logits of fixed returns (Bellemare et al., 2017).

    Unlike the paper's, these lie closer together near 0, so one range suits many problems.
    """

    atoms: int
    limit: float

    def support(self) -> Array:
        return jnp.sinh(jnp.linspace(-1, 1, self.atoms) * jnp.arcsinh(self.limit))

    def mean(self, table: Array) -> Array:
        return jax.nn.softmax(jnp.moveaxis(table, -3, -1)) @ self.support()

    def project(self, returns: Array, probabilities: Array) -> Array:
        """Share each return's probability between the two atoms beside it, keeping the mean."""
        support = self.support()
        beyond = (returns[..., None] - support[:-1]) / jnp.diff(support)
        # The probability above each gap between atoms.
        above = (probabilities[..., None] * jnp.clip(beyond, 0, 1)).sum(-2)
        return -jnp.diff(above, prepend=1, append=0)

    def loss(self, q: Array, reward: Array, discount: Array, next_q: Array) -> Array:
        returns = reward[..., None] + discount[..., None] * self.support()
        return -(self.project(returns, jax.nn.softmax(next_q)) * jax.nn.log_softmax(q)).sum(-1)
