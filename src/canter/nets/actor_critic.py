"""A stochastic actor and a critic of views, as separate networks."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from canter.nets.distribution import ActionDistribution
from canter.nets.features import count_features, features
from canter.nets.mlp import MLP, Network
from canter.nets.spaces import Spaces
from canter.spaces.transition import View


class ActorCritic(eqx.Module):
    actor: MLP
    log_std: Array
    critic: MLP
    spaces: Spaces = eqx.field(static=True)

    def __init__(self, spaces: Spaces, network: Network, std: float, key: Array) -> None:
        inputs, codec = count_features(spaces.observation), spaces.action
        actor_key, critic_key = jax.random.split(key)
        # Tiny outputs make the first policy nearly uniform, whatever it sees.
        outputs = sum(codec.choice_sizes) + codec.num_parameters
        self.actor = MLP(inputs, outputs, network, 0.01, actor_key)
        self.log_std = jnp.full(codec.num_parameters, jnp.log(std), jnp.float32)
        self.critic = MLP(inputs, 1, network, 1.0, critic_key)
        self.spaces = spaces

    def distribution(self, view: View) -> ActionDistribution:
        outputs = self.actor(features(self.spaces.observation, view.obs))
        codec = self.spaces.action
        options = sum(codec.choice_sizes)
        logits, mean = outputs[..., :options], outputs[..., options:]
        return ActionDistribution(codec, logits, mean, self.log_std, view.mask)

    def value(self, view: View) -> Array:
        return self.critic(features(self.spaces.observation, view.obs))[..., 0]
