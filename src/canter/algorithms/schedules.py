"""Settings that change as a run goes on."""

from jax import Array


def linear(start: float, final_fraction: float, progress: Array) -> Array:
    """Go from `start` to `final_fraction` of it, as `progress` goes from 0 to 1."""
    return start * (1 + (final_fraction - 1) * progress)
