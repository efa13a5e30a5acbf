"""Settings that change as a run goes on."""

import jax.numpy as jnp
from jax import Array

_LEAST_FRACTION = 0.01


def linear(start: float, final_fraction: float, progress: Array) -> Array:
    """Go from `start` to `final_fraction` of it, as `progress` goes from 0 to 1.

    It stops short of 0, so that a run which is given more steps goes on learning.
    """
    return start * jnp.maximum(1 + (final_fraction - 1) * progress, _LEAST_FRACTION)
