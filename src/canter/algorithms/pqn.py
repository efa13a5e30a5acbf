"""Parallelised Q-network (Gallici et al., 2025): Q(lambda) on fresh rollouts from many copies.

Layer normalisation keeps it stable, in place of a replay buffer and a target network.
"""

from typing import Any, ClassVar, Literal

import jax
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.exploration import Explorer
from canter.algorithms.losses import mean
from canter.algorithms.on_policy import OnPolicy, Recipe, Rows
from canter.algorithms.optimizer import Optimizer
from canter.algorithms.q_learning import QLearning
from canter.algorithms.returns import generalized_advantages, values_along
from canter.nets.network import Network
from canter.nets.options import expect
from canter.nets.q_network import QNetwork
from canter.nets.spaces import Spaces
from canter.spaces.transition import Transition

_NETWORK = Network(hidden=(128, 128), activation="relu", layer_norm=True)


class PQN(QLearning, OnPolicy):
    """Q-learning without replay, for discrete actions."""

    GAMMA = 0.99
    DEFAULTS: ClassVar = {"max_gradient_norm": 10.0}
    RECIPE = Recipe(512, 4, 2, 1e-3, _NETWORK)
    PIXEL_RECIPE = Recipe(1024, 8, 2, 2.5e-4, _NETWORK.model_copy(update={"hidden": (256,)}))

    name: Literal["pqn"] = "pqn"
    """Which algorithm."""
    trace_lambda: float = Field(0.8, ge=0, le=1)
    """How far targets lean on later rewards (1) rather than on the next value (0)."""

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        self.require_discrete(spaces)
        return super().defaults(spaces, compiled, num_envs)

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        network = QNetwork(spaces, self.network, key)
        return State(Explorer.of(network), optimizer.init(network))

    def values(self, policy: Explorer, rollout: Transition) -> tuple[Array, Array]:
        """Return what each row's view is worth to the targets before it, and its next view."""
        network = policy.network

        def best(features: Array, mask: Array | None) -> Array:
            table = network.table(features)
            return expect(table, network.spaces.options.greedy(table[..., 0, :, :], mask))[..., 0]

        return values_along(network.torso, best, rollout)

    def prepare(self, state: State, rollout: Transition) -> Rows:
        value, next_value = self.values(state.policy, rollout)
        gain = generalized_advantages(rollout, value, next_value, self.discount, self.trace_lambda)
        return Rows.of(rollout, gain, value + gain)

    def learn(
        self, state: State, rows: Rows, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        def loss(network: QNetwork) -> tuple[Array, Metrics]:
            table = network.table(network.torso.along(rows, key)[0])
            q = expect(table, network.spaces.options.one_hot(rows.action.choices))[..., 0]
            q_loss = mean((q - rows.target) ** 2, rows.acted) / 2
            return q_loss, {"q_loss": q_loss, "q": mean(q, rows.acted)}

        network, epsilon = state.policy.network, self.epsilon(progress)
        gradients, metrics = jax.grad(loss, has_aux=True)(network)
        network, moments, own = self.descend(optimizer, network, gradients, state.learner, progress)
        return State(Explorer(network, epsilon), moments), metrics | own | {"epsilon": epsilon}
