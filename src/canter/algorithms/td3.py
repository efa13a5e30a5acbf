"""Twin delayed DDPG (Fujimoto et al., 2018): two critics, a slower actor, and smoothed targets."""

from typing import Annotated, ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.ddpg import DDPG
from canter.settings import Needs


class TD3(DDPG):
    """DDPG that guards against overestimated values."""

    DEFAULTS: ClassVar = DDPG.DEFAULTS | {"critics": 2, "actor_every_updates": 2}

    name: Literal["td3"] = "td3"  # type: ignore[assignment]
    """Which algorithm."""
    target_noise: float = Field(0.2, ge=0)
    """The spread of the noise on a target's parameters."""
    target_noise_limit: Annotated[float, Needs("target_noise")] = Field(0.5, ge=0)
    """Where that noise is clipped."""

    def smoothing(self, zeros: Array, key: Array) -> Array:
        noise = self.target_noise * jax.random.normal(key, zeros.shape)
        return jnp.clip(noise, -self.target_noise_limit, self.target_noise_limit)
