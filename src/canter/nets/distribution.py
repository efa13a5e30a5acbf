"""One distribution for every action space: masked choices beside Gaussian parameters."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from canter.spaces.actions import Action, ActionCodec

# Finite, unlike -inf, so that nothing is NaN even in a row with no legal action.
_IMPOSSIBLE = float(np.finfo(np.float32).min) / 2
_HALF_LOG_TAU = math.log(math.tau) / 2


class ActionDistribution:
    """Independent choices and parameters, of which only those that the choice uses count."""

    def __init__(
        self, codec: ActionCodec, logits: Array, mean: Array, log_std: Array, mask: Array | None
    ) -> None:
        self.codec, self.mean, self.log_std = codec, mean, log_std
        if mask is not None:
            logits = jnp.where(mask, logits, _IMPOSSIBLE)
        sizes = np.array(codec.choice_sizes, int)
        options = np.arange(sizes.max(initial=1))
        self._real = options < sizes[:, None]
        if self._real.all():
            table = logits.reshape(logits.shape[:-1] + self._real.shape)
        else:
            index = np.where(self._real, (sizes.cumsum() - sizes)[:, None] + options, 0)
            table = jnp.where(self._real, logits[..., index], _IMPOSSIBLE)
        self.log_probs = jax.nn.log_softmax(table)
        """`float[..., choices, options]`, padded to the widest choice."""

    def sample(self, key: Array) -> Action:
        choice_key, parameter_key = jax.random.split(key)
        noise = jax.random.normal(parameter_key, self.mean.shape, self.mean.dtype)
        choices = jax.random.categorical(choice_key, self.log_probs).astype(jnp.int32)
        return Action(choices, self.mean + jnp.exp(self.log_std) * noise)

    def mode(self) -> Action:
        return Action(self.log_probs.argmax(-1).astype(jnp.int32), self.mean)

    def log_prob(self, action: Action) -> Array:
        chosen = action.choices[..., None] == jnp.arange(self.log_probs.shape[-1])
        z = (action.parameters - self.mean) * jnp.exp(-self.log_std)
        density = -(z**2) / 2 - self.log_std - _HALF_LOG_TAU
        return jnp.where(chosen, self.log_probs, 0).sum((-2, -1)) + self._sum_used(density, action)

    def entropy(self, action: Action) -> Array:
        """Return the entropy of the choices, plus that of the parameters which `action` uses."""
        probs = jnp.exp(self.log_probs)
        of_choices = -(probs * jnp.where(probs > 0, self.log_probs, 0)).sum((-2, -1))
        return of_choices + self._sum_used(self.log_std + 0.5 + _HALF_LOG_TAU, action)

    def probabilities(self) -> Array:
        """Return the probability of each option, laid out as a mask is."""
        return jnp.exp(self.log_probs)[..., self._real]

    def _sum_used(self, terms: Array, action: Action) -> Array:
        if self.codec.parameter_mask is not None:
            used = jnp.asarray(self.codec.parameter_mask)[action.choices[..., 0]]
            terms = jnp.where(used, terms, 0)
        return terms.sum(-1)
