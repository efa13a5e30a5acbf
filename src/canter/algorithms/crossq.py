"""CrossQ (Bhatt et al., 2024): SAC with batch normalisation in the critics, and no target network.

Present and next steps pass through the critics as one batch, so they share their statistics.
Unlike the paper's, the normalisation is the plain kind, the actor has none, and the critics are as
narrow as the other algorithms', to suit a CPU. Values spread slowly with so few updates, so the
targets are longer, the steps are larger, and the actor learns at each one.
"""

from typing import Any, ClassVar, Literal, Self

import jax.numpy as jnp
from jax import Array
from pydantic import model_validator

from canter.algorithms.algorithm import State
from canter.algorithms.q_actor_critic import Networks
from canter.algorithms.sac import SAC
from canter.nets.critics import Critics
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.spaces.transition import Replayed


class CrossQ(SAC):
    """SAC without target networks."""

    DEFAULTS: ClassVar = SAC.DEFAULTS | {"n_steps": 6, "tau": 1.0}
    NETWORK = Network(hidden=(128, 128), activation="relu", layer_norm=False)
    BATCH_NORM = True

    name: Literal["crossq"] = "crossq"  # type: ignore[assignment]
    """Which algorithm."""

    @model_validator(mode="after")
    def _refuse_targets(self) -> Self:
        if (self.tau, self.target_every_updates) != (1, 1):
            raise ValueError(
                "crossq has no target network: leave out tau and target_every_updates."
            )
        return self

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        usual = super().defaults(spaces, compiled, num_envs)
        return usual | {"learning_rate": 2 * usual["learning_rate"]}

    def search_space(self) -> dict[str, Any]:
        return {key: x for key, x in super().search_space().items() if key != "tau"}

    def init_networks(self, spaces: Spaces, key: Array) -> tuple[Networks, Networks]:
        networks, target = super().init_networks(spaces, key)
        return networks, target._replace(critics=None)

    def tables(
        self,
        critics: Critics,
        state: State,
        features: Array,
        rows: Replayed,
        next_features: Array,
        next_parameters: Array,
        key: Array,
    ) -> tuple[Array, Array, Critics]:
        both = jnp.stack([features, next_features])
        parameters = jnp.stack([rows.action.parameters, next_parameters])
        # A row that doesn't count may never have been written, and would swamp the statistics.
        counts = jnp.stack([rows.counts] * 2)
        tables, critics = critics.run(both, parameters, self.dropout(key), counts=counts)
        return tables[0], tables[1], critics
