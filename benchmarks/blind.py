"""CartPole with its velocities hidden, which only a policy with memory can balance."""

import gymnasium
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation


def cartpole() -> gymnasium.Env:
    env = gymnasium.make("CartPole-v1")
    space = Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return TransformObservation(env, lambda obs: obs[::2], space)
