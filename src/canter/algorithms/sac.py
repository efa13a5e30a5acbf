"""Soft actor-critic (Haarnoja et al., 2018), with learnt temperatures.

Discrete choices (Christodoulou, 2019) have a temperature of their own (Delalleau et al., 2019).
With `quantiles` it is TQC (Kuznetsov et al., 2020), and with `critic_dropout` DroQ (Hiraoka et al.,
2022). A target over n steps has the entropy bonus of its last step alone.
"""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from canter.algorithms.algorithm import Metrics, State
from canter.algorithms.exploration import EXPLORES
from canter.algorithms.q_actor_critic import Networks, Proposal, QActorCritic, still
from canter.algorithms.value_heads import Quantiles, Scalar, ValueHead
from canter.errors import InputError
from canter.nets.distribution import HALF_LOG_TAU, ActionDistribution
from canter.nets.mlp import MLP, Noise
from canter.nets.options import expect
from canter.nets.spaces import Spaces
from canter.settings import Needs
from canter.spaces.transition import Replayed

_LOG_STD = (-5.0, 1.0)
# Adam moves a weight by about its step size, whatever the gradient. This hurries the temperatures.
_TEMPERATURE_PACE = 3.0
_LOG_TEMPERATURE = (-14.0, 6.0)


class Actor(NamedTuple):
    mlp: MLP
    temperatures: Array
    """Of the choices and of the parameters: their logarithms, over `_TEMPERATURE_PACE`."""


class SAC(QActorCritic):
    """Off-policy actor-critic that keeps its entropy up, for every kind of action."""

    FIXED = (*QActorCritic.FIXED, "quantiles")
    METRICS: ClassVar = QActorCritic.METRICS | {
        "choice_entropy": "How varied the discrete choices are. It settles at its target.",
        "parameter_entropy": "The same for the continuous parameters that are used.",
        "choice_temperature": "The price of the choices' entropy. It falls as the agent learns.",
        "parameter_temperature": "The same for the parameters.",
    }

    name: Literal["sac"] = "sac"
    """Which algorithm."""
    initial_temperature: float = Field(0.01, gt=0)
    """The first reward for a unit of entropy."""
    choice_entropy: Annotated[float, EXPLORES] = Field(0.2, ge=0, lt=1)
    """The entropy that discrete choices keep, as a share of the most that they could have."""
    parameter_entropy: Annotated[float, EXPLORES] = Field(-1.0, lt=0.69)
    """The entropy that each continuous parameter keeps, where its range is [-1, 1]."""
    quantiles: int | None = Field(None, ge=2, le=1_000)
    """Have each critic predict this many quantiles of the return."""
    dropped_quantiles: Annotated[int, Needs("quantiles")] = Field(2, ge=0)
    """How many of the highest, for each critic, a target leaves out."""
    critic_dropout: float | None = Field(None, gt=0, lt=1)
    """The share of the critics' hidden units that each update leaves out."""

    def defaults(self, spaces: Spaces, compiled: bool, num_envs: int) -> dict[str, Any]:
        if self.quantiles and self.dropped_quantiles >= self.quantiles:
            raise InputError("dropped_quantiles must be fewer than quantiles.")
        return super().defaults(spaces, compiled, num_envs)

    def head(self) -> ValueHead:
        return Quantiles(self.quantiles) if self.quantiles else Scalar()

    def pessimistic(self, q: Array) -> Array:
        if not self.quantiles:
            return super().pessimistic(q)
        return jnp.sort(q, stable=False)[..., : q.shape[-1] - self.critics * self.dropped_quantiles]

    def dropout(self, key: Array) -> Noise | None:
        return None if self.critic_dropout is None else Noise(key, self.critic_dropout)

    def init_networks(self, spaces: Spaces, key: Array) -> tuple[Networks, Networks]:
        outputs = sum(spaces.action.choice_sizes) + 2 * spaces.action.num_parameters
        torso, critics, mlp = self.build(spaces, outputs, key)
        temperatures = jnp.full(
            2, jnp.log(self.initial_temperature) / _TEMPERATURE_PACE, jnp.float32
        )
        return Networks(torso, critics, Actor(mlp, temperatures)), Networks(None, critics, None)

    def propose(
        self, networks: Networks, features: Array, mask: Array | None, noise: Array
    ) -> Proposal:
        return self._draw(networks, features, mask, noise)[0]

    def propose_next(
        self, state: State, features: Array, mask: Array | None, key: Array
    ) -> Proposal:
        networks = state.policy.network
        noise = jax.random.normal(key, still(networks, features).shape)
        return self.propose(networks, features, mask, noise)

    def actor_loss(
        self, networks: Networks, features: Array, rows: Replayed, key: Array
    ) -> tuple[Array, Metrics]:
        noise_key, dropout_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, rows.action.parameters.shape)
        proposal, entropies, targets = self._draw(networks, features, rows.view.mask, noise)
        table = networks.critics(features, proposal.parameters, self.dropout(dropout_key))
        q = expect(table, proposal.weights)
        q = q.mean(-1) if self.quantiles or self.critic_dropout is not None else q.min(-1)
        logs, surplus = _logs(networks.actor), jax.lax.stop_gradient(entropies - targets)
        # An entropy that no temperature can bring to its target must not drive it on for ever.
        stuck = jnp.where(surplus > 0, logs < _LOG_TEMPERATURE[0], logs > _LOG_TEMPERATURE[1])
        codec, metrics = networks.critics.spaces.action, {}
        for i, part in enumerate(("choice", "parameter")):
            if codec.layout[i]:
                metrics[f"{part}_entropy"] = entropies[..., i]
                metrics[f"{part}_temperature"] = jnp.exp(logs[i])
        return (logs * surplus * ~stuck).sum(-1) - q - proposal.bonus, metrics

    def _draw(
        self, networks: Networks, features: Array, mask: Array | None, noise: Array
    ) -> tuple[Proposal, Array, Array]:
        """Also return `[..., 2]`: the entropies of the choices and parameters, and targets."""
        spaces, (low, high) = networks.critics.spaces, _LOG_STD
        codec, count = spaces.action, sum(spaces.action.choice_sizes)
        outputs = networks.actor.mlp(networks.critics.public(features))
        logits, centre, spread = jnp.split(outputs, [count, count + codec.num_parameters], -1)
        log_std = low + (high - low) * jax.nn.sigmoid(spread + 1)
        distribution = ActionDistribution(codec, logits, centre, log_std, mask)
        raw, usage = centre + jnp.exp(log_std) * noise, jax.lax.stop_gradient(distribution.usage())
        log_slope = 2 * (jnp.log(2) - raw - jax.nn.softplus(-2 * raw))
        surprise = noise**2 / 2 + log_std + HALF_LOG_TAU + log_slope
        entropies = jnp.stack([distribution.choice_entropy(), (usage * surprise).sum(-1)], -1)
        most = jnp.log(jnp.maximum(spaces.options.legal(mask).sum(-1), 1)).sum(-1)
        targets = self.choice_entropy * most, self.parameter_entropy * usage.sum(-1)
        bonus = (jax.lax.stop_gradient(jnp.exp(_logs(networks.actor))) * entropies).sum(-1)
        weights = jnp.exp(distribution.log_probs) if count else jnp.ones((*raw.shape[:-1], 1, 1))
        proposal = Proposal(weights, jnp.tanh(raw), bonus)
        return proposal, entropies, jnp.stack(jnp.broadcast_arrays(*targets), -1)


def _logs(actor: Actor) -> Array:
    return _TEMPERATURE_PACE * actor.temperatures
