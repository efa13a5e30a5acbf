"""Conservative Q-learning (Kumar et al., 2020): SAC, whose critics doubt what wasn't recorded.

The penalty is a soft maximum of the values, less that of the recorded action. It runs over every
legal option exactly, and over some parameters: the recorded, the actor's and uniform ones. Unlike
in the paper those have no importance weights, and the soft maximum has a temperature, since values
here are near 1 and not in the hundreds.
"""

# mypy: disable-error-code="misc"

from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.losses import mean
from canter.algorithms.offline import Offline
from canter.algorithms.q_actor_critic import Networks
from canter.algorithms.sac import SAC
from canter.nets.options import expect
from canter.spaces.transition import Replayed


class CQL(Offline, SAC):
    """SAC that keeps the values of unrecorded actions low, for every kind of action."""

    METRICS: ClassVar = SAC.METRICS | {
        "penalty": "How far the best-looking action's value is above the recorded one's.",
    }

    name: Literal["cql"] = "cql"  # type: ignore[assignment]
    """Which algorithm."""
    conservatism: float = Field(0.05, ge=0)
    """The weight of the penalty: more keeps the policy nearer to the data."""
    penalty_temperature: float = Field(0.1, gt=0)
    """The softness of its maximum, in normalised rewards."""
    sampled_actions: int = Field(2, ge=1, le=1_000)
    """Continuous actions that it draws from the actor, and as many again uniformly."""

    noise_steps: ClassVar[int] = 1

    def critic_loss(
        self, learnt: Networks, state: State, rows: Replayed, key: Array
    ) -> tuple[Array, tuple[Networks, Array, Metrics]]:
        key, draw_key = jax.random.split(key)
        loss, (after, features, metrics) = super().critic_loss(learnt, state, rows, key)
        options, softness = learnt.critics.spaces.options, self.penalty_temperature
        tried = self.candidates(state.policy.network, features, rows, draw_key)
        tables = learnt.critics(jnp.broadcast_to(features, (len(tried), *features.shape)), tried)
        mask = None if rows.view.mask is None else rows.view.mask[..., None, :]
        best = softness * jax.nn.logsumexp(options.only_legal(tables / softness, mask), (0, -1))
        recorded = expect(tables[0], options.one_hot(rows.action.choices))
        penalty = mean((best.mean(-1) - recorded).mean(-1), rows.counts)
        return loss + self.conservatism * penalty, (after, features, metrics | {"penalty": penalty})

    def candidates(self, networks: Networks, features: Array, rows: Replayed, key: Array) -> Array:
        """Return `[candidate, ..., parameters]`, the recorded ones first."""
        recorded, (actor_key, uniform_key) = rows.action.parameters[None], jax.random.split(key)
        if not recorded.shape[-1]:
            return recorded
        shape = (self.sampled_actions, *recorded.shape[1:])
        propose = jax.vmap(lambda noise: self.propose(networks, features, rows.view.mask, noise))
        own = jax.lax.stop_gradient(propose(jax.random.normal(actor_key, shape)).parameters)
        return jnp.concatenate(
            [recorded, own, jax.random.uniform(uniform_key, shape, float, -1, 1)]
        )
