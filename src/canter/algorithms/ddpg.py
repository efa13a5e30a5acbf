"""Deep deterministic policy gradient (Lillicrap et al., 2016).

With hybrid actions it is PADDPG (Hausknecht and Stone, 2016): the actor scores the choices too.
Unlike there, the critic has an output for each choice, which those scores weigh through a softmax,
and a tanh keeps parameters in bounds in place of inverted gradients.
"""

from typing import Annotated, Any, ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.exploration import EXPLORES, EpsilonGreedy
from canter.algorithms.q_actor_critic import Networks, Proposal, QActorCritic, still
from canter.nets.options import expect
from canter.nets.spaces import Spaces
from canter.spaces.transition import Replayed

# Past this, a tanh or a softmax passes too little gradient to come back, so outputs are pushed in.
_SATURATED = 2.5
_SATURATION_WEIGHT = 0.01


class DDPG(EpsilonGreedy, QActorCritic):
    """A deterministic actor with one critic; PADDPG for hybrid actions."""

    DEFAULTS: ClassVar = QActorCritic.DEFAULTS | {"critics": 1, "exploration_fraction": 0.0}
    METRICS: ClassVar = QActorCritic.METRICS | {
        "saturated_fraction": "The share of the actor's outputs that are at their limits.",
    }

    name: Literal["ddpg"] = "ddpg"
    """Which algorithm."""
    noise: Annotated[float, EXPLORES] = Field(0.2, ge=0)
    """The spread of the noise that explores, where a parameter's range is [-1, 1]."""

    def search_space(self) -> dict[str, Any]:
        return super().search_space() | {"noise": {"uniform": [0.05, 0.5]}}

    def init_networks(self, spaces: Spaces, key: Array) -> tuple[Networks, Networks]:
        networks = self.build(spaces, spaces.options.count + spaces.action.num_parameters, key)
        return networks, networks._replace(torso=None)

    def weigh(
        self,
        networks: Networks,
        features: Array,
        scores: Array,
        parameters: Array,
        mask: Array | None,
    ) -> Array:
        """Return the probability of each option, as a table."""
        return _softmax(networks, scores, mask)

    def propose(
        self, networks: Networks, features: Array, mask: Array | None, noise: Array
    ) -> Proposal:
        scores, parameters, _ = _outputs(networks, features)
        weights = self.weigh(networks, features, scores, parameters, mask)
        return Proposal(weights, jnp.clip(parameters + self.noise * noise, -1, 1))

    def propose_next(
        self, state: State, features: Array, mask: Array | None, key: Array
    ) -> Proposal:
        target = state.learner.target
        scores, parameters, _ = _outputs(target, features)
        parameters = jnp.clip(parameters + self.smoothing(still(target, features), key), -1, 1)
        return Proposal(self.weigh(target, features, scores, parameters, mask), parameters)

    def smoothing(self, zeros: Array, key: Array) -> Array:
        """Return the noise on a target's parameters."""
        return zeros

    def objective(
        self, networks: Networks, table: Array, scores: Array, mask: Array | None
    ) -> Array:
        """Return what the actor maximises, given the critics' values of its parameters."""
        return expect(table, _softmax(networks, scores, mask))[..., 0]

    def actor_loss(
        self, networks: Networks, features: Array, rows: Replayed, key: Array
    ) -> tuple[Array, Metrics]:
        scores, parameters, outputs = _outputs(networks, features)
        table = networks.critics.first()(features, parameters)
        excess = jax.nn.relu(jnp.abs(outputs) - _SATURATED)
        losses = _SATURATION_WEIGHT * (excess**2).sum(-1)
        losses -= self.objective(networks, table, scores, rows.view.mask)
        return losses, {"saturated_fraction": (excess > 0).mean(-1)}


def _softmax(networks: Networks, scores: Array, mask: Array | None) -> Array:
    return jax.nn.softmax(networks.critics.spaces.options.only_legal(scores, mask))


def _outputs(networks: Networks, features: Array) -> tuple[Array, Array, Array]:
    """Return the options' scores as a table, the parameters, and the actor's raw outputs."""
    options = networks.critics.spaces.options
    outputs = networks.actor(networks.critics.public(features))
    scores, raw = jnp.split(outputs, [options.count], -1)
    return options.table(scores), jnp.tanh(raw), outputs
