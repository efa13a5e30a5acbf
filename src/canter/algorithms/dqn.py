"""Deep Q-learning (Mnih et al., 2015), with the extensions of Rainbow (Hessel et al., 2018).

The dueling streams share their hidden layers. By default the target network follows softly.
"""

from typing import Annotated, Any, Literal, NamedTuple

import jax
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import ERRORS, Metrics, State
from canter.algorithms.exploration import EXPLORES, Explorer
from canter.algorithms.losses import mean
from canter.algorithms.off_policy import OffPolicy
from canter.algorithms.optimizer import Moments, Optimizer
from canter.algorithms.q_learning import QLearning
from canter.algorithms.value_heads import Categorical, Quantiles, Scalar, ValueHead
from canter.nets.options import expect
from canter.nets.q_network import QNetwork
from canter.nets.spaces import Spaces
from canter.settings import Needs
from canter.spaces.transition import Replayed


class Learner(NamedTuple):
    target: QNetwork
    moments: Moments


class DQN(QLearning, OffPolicy):
    """Q-learning from replay, for discrete actions."""

    FIXED = (*OffPolicy.FIXED, "dueling", "noisy", "distribution", "atoms", "value_limit")

    name: Literal["dqn"] = "dqn"
    """Which algorithm."""
    double: bool = True
    """Whether the learnt network picks the next action, and the target network values it."""
    dueling: bool = True
    """Whether values are a view's value plus each action's advantage."""
    noisy: Annotated[bool, EXPLORES] = False
    """Whether learnt noise on the weights explores too."""
    distribution: Literal["categorical", "quantile"] | None = None
    """Learn the distribution of returns, rather than their mean."""
    atoms: Annotated[int, Needs("distribution")] = Field(51, ge=2, le=1_000)
    """The points of that distribution."""
    value_limit: Annotated[float, Needs("distribution", "categorical")] = Field(200.0, gt=0)
    """The largest return, either way, of a categorical one, in the rewards that are learnt from."""

    def head(self) -> ValueHead:
        if self.distribution == "categorical":
            return Categorical(self.atoms, self.value_limit)
        return Quantiles(self.atoms) if self.distribution else Scalar()

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        self.require_discrete(spaces)
        return super().defaults(spaces, compiled, num_envs)

    def build(self, spaces: Spaces, key: Array) -> QNetwork:
        return QNetwork(spaces, self.network, key, self.head().atoms, self.dueling, self.noisy)

    def init(self, spaces: Spaces, optimizer: Optimizer, key: Array) -> State:
        network = self.build(spaces, key)
        return State(Explorer.of(network), Learner(network, optimizer.init(network)))

    def learn(
        self, state: State, rows: Replayed, optimizer: Optimizer, progress: Array, key: Array
    ) -> tuple[State, Metrics]:
        network, (target, moments) = state.policy.network, state.learner
        gradients, metrics = jax.grad(self.loss, has_aux=True)(network, target, rows, key)
        network, moments, own = self.descend(optimizer, network, gradients, moments, progress)
        learner = Learner(self.follow(target, network, moments.updates), moments)
        epsilon = self.epsilon(progress)
        return State(Explorer(network, epsilon), learner), metrics | own | {"epsilon": epsilon}

    def loss(
        self, network: QNetwork, target: QNetwork, rows: Replayed, key: Array
    ) -> tuple[Array, Metrics]:
        head, (q, next_q) = self.head(), self.estimates(network, target, rows, key)
        outcome = rows.reward, rows.discount, jax.lax.stop_gradient(next_q)
        loss = mean(rows.weight * head.loss(q, *outcome), rows.counts)
        metrics = {"q_loss": loss, "q": mean(head.value(q), rows.counts)}
        return loss, metrics | {ERRORS: head.error(q, *outcome)}

    def estimates(
        self, network: QNetwork, target: QNetwork, rows: Replayed, key: Array
    ) -> tuple[Array, Array]:
        """Return the atoms of the action taken, and of the best legal one that follows."""
        options, keys = network.spaces.options, jax.random.split(key, 4)
        features, after = network.torso.along(rows, keys[0])
        q = expect(network.table(features, keys[1]), options.one_hot(rows.action.choices))
        ahead = target.torso.ahead(rows, target.torso.along(rows)[1])
        chooser = table = target.table(ahead, keys[2])
        if self.double:
            chooser = network.table(network.torso.ahead(rows, after), keys[3])
        return q, expect(table, options.greedy(self.head().mean(chooser), rows.next_view.mask))
