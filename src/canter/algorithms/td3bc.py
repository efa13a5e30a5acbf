"""TD3+BC (Fujimoto and Gu, 2021): TD3, whose actor is also drawn to the recorded actions.

The paper has continuous actions only. Here a discrete choice is drawn by its cross-entropy.
"""

# mypy: disable-error-code="misc"

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics
from canter.algorithms.losses import mean
from canter.algorithms.offline import Offline
from canter.algorithms.q_actor_critic import Networks, still
from canter.algorithms.td3 import TD3
from canter.spaces.transition import Replayed


class TD3BC(Offline, TD3):
    """TD3 that stays near the recorded actions."""

    DEFAULTS: ClassVar = Offline.DEFAULTS | {"critics": 2, "actor_every_updates": 2}
    METRICS: ClassVar = TD3.METRICS | {
        "cloning_loss": "How far the actor's actions are from the recorded ones.",
    }

    name: Literal["td3bc"] = "td3bc"  # type: ignore[assignment]
    """Which algorithm."""
    q_weight: float = Field(2.5, ge=0)
    """How much the critic counts against cloning, with its values scaled to a mean size of 1."""

    final_epsilon: ClassVar[float] = 0.0
    exploration_fraction: ClassVar[float] = 0.0
    noise_steps: ClassVar[int] = 1

    def actor_loss(
        self, networks: Networks, features: Array, rows: Replayed, key: Array
    ) -> tuple[Array, Metrics]:
        losses, metrics = super().actor_loss(networks, features, rows, key)
        size = jax.lax.stop_gradient(mean(jnp.abs(losses), rows.counts))
        own = self.propose(networks, features, rows.view.mask, still(networks, features))
        spaces, (choices, parameters) = networks.critics.spaces, rows.action
        errors = (own.parameters - parameters) ** 2
        if spaces.action.parameter_mask is not None:
            errors *= jnp.asarray(spaces.action.parameter_mask)[choices[..., 0]]
        chance = (own.weights * spaces.options.one_hot(choices)).sum(-1)
        cloning = errors.sum(-1) / max(1, errors.shape[-1]) - jnp.log(chance + 1e-12).mean(-1)
        return self.q_weight / (size + 1e-8) * losses + cloning, metrics | {"cloning_loss": cloning}
