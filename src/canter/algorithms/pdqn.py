"""Parametrised DQN (Xiong et al., 2018), and with `multi_pass` MP-DQN (Bester et al., 2019).

An actor proposes every choice's parameters, and the choice is the one that the critic values most.
The actor maximises the mean value of the legal choices. A tanh keeps its parameters in bounds.
"""

from typing import Any, ClassVar, Literal

from jax import Array

from canter.algorithms.ddpg import DDPG
from canter.algorithms.q_actor_critic import Networks
from canter.errors import InputError
from canter.nets.options import expect
from canter.nets.spaces import Spaces


class PDQN(DDPG):
    """Q-learning for a discrete choice with continuous parameters."""

    DEFAULTS: ClassVar = DDPG.DEFAULTS | {"multi_pass": False, "exploration_fraction": 0.1}

    name: Literal["pdqn"] = "pdqn"  # type: ignore[assignment]
    """Which algorithm."""

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        if self.central_critic:
            raise InputError("pdqn acts by its critic, which therefore can't be a central one.")
        if not all(spaces.action.layout):
            raise InputError(
                "pdqn needs a hybrid action, a discrete choice with continuous parameters, "
                f"but the space is {spaces.action.space}."
            )
        return super().defaults(spaces, compiled, num_envs)

    def weigh(
        self,
        networks: Networks,
        features: Array,
        scores: Array,
        parameters: Array,
        mask: Array | None,
    ) -> Array:
        values = networks.critics(features, parameters).mean(-3)
        return networks.critics.spaces.options.greedy(values, mask).astype(float)

    def objective(
        self, networks: Networks, table: Array, scores: Array, mask: Array | None
    ) -> Array:
        return expect(table, networks.critics.spaces.options.uniform(mask))[..., 0]
