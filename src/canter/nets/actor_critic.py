"""A stochastic actor and a critic of views, as separate networks on one torso."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.distribution import ActionDistribution
from canter.nets.mlp import MLP
from canter.nets.network import Network
from canter.nets.spaces import Spaces
from canter.nets.torso import Torso


class ActorCritic(eqx.Module):
    torso: Torso
    actor: MLP
    log_std: Array
    critic: MLP
    spaces: Spaces = eqx.field(static=True)

    def __init__(self, spaces: Spaces, network: Network, std: float, key: Array) -> None:
        actor_key, critic_key, torso_key = jax.random.split(key, 3)
        self.torso, self.spaces, codec = Torso(spaces, network, torso_key), spaces, spaces.action
        # Tiny outputs make the first policy nearly uniform, whatever it sees.
        outputs = sum(codec.choice_sizes) + codec.num_parameters
        self.actor = MLP(self.torso.size, outputs, network, 0.01, actor_key)
        self.log_std = jnp.full(codec.num_parameters, jnp.log(std), jnp.float32)
        self.critic = MLP(self.torso.size + spaces.privileged, 1, network, 1.0, critic_key)

    def distribution(self, features: Array, mask: Array | None) -> ActionDistribution:
        codec = self.spaces.action
        outputs = self.actor(self.torso.public(features))
        logits, mean = jnp.split(outputs, [sum(codec.choice_sizes)], -1)
        return ActionDistribution(codec, logits, mean, self.log_std, mask)

    def value(self, features: Array) -> Array:
        return self.critic(features)[..., 0]
