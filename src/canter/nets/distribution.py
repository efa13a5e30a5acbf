"""One distribution for every action space: masked choices beside Gaussian parameters."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.options import Options
from canter.spaces.actions import Action, ActionCodec

HALF_LOG_TAU = math.log(math.tau) / 2


class ActionDistribution:
    """Independent choices and parameters, of which only those that the choice uses count."""

    def __init__(
        self, codec: ActionCodec, logits: Array, mean: Array, log_std: Array, mask: Array | None
    ) -> None:
        self.codec, self.mean, self.log_std = codec, mean, log_std
        self._options = options = Options(codec.choice_sizes)
        self.log_probs = jax.nn.log_softmax(options.only_legal(options.table(logits), mask))
        """`float[..., choices, options]`."""

    def sample(self, key: Array) -> Action:
        choice_key, parameter_key = jax.random.split(key)
        noise = jax.random.normal(parameter_key, self.mean.shape, self.mean.dtype)
        choices = jax.random.categorical(choice_key, self.log_probs).astype(jnp.int32)
        return Action(choices, self.mean + jnp.exp(self.log_std) * noise)

    def mode(self) -> Action:
        return Action(self.log_probs.argmax(-1).astype(jnp.int32), self.mean)

    def log_prob(self, action: Action) -> Array:
        chosen = self._options.one_hot(action.choices)
        z = (action.parameters - self.mean) * jnp.exp(-self.log_std)
        density = -(z**2) / 2 - self.log_std - HALF_LOG_TAU
        return jnp.where(chosen, self.log_probs, 0).sum((-2, -1)) + self._sum_used(density, action)

    def entropy(self, action: Action) -> Array:
        """Return the entropy of the choices, plus that of the parameters which `action` uses."""
        return self.choice_entropy() + self._sum_used(self.log_std + 0.5 + HALF_LOG_TAU, action)

    def choice_entropy(self) -> Array:
        probs = jnp.exp(self.log_probs)
        return -(probs * jnp.where(probs > 0, self.log_probs, 0)).sum((-2, -1))

    def probabilities(self) -> Array:
        """Return the probability of each option, laid out as a mask is."""
        return self._options.flat(jnp.exp(self.log_probs))

    def usage(self) -> Array:
        """Return the probability that each parameter is used."""
        if self.codec.parameter_mask is None:
            return jnp.ones_like(self.mean)
        return jnp.exp(self.log_probs[..., 0, :]) @ self.codec.parameter_mask.astype(jnp.float32)

    def _sum_used(self, terms: Array, action: Action) -> Array:
        if self.codec.parameter_mask is not None:
            used = jnp.asarray(self.codec.parameter_mask)[action.choices[..., 0]]
            terms = jnp.where(used, terms, 0)
        return terms.sum(-1)
