"""An environment with gymnax's interface, as a task. gymnax itself is never imported."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces

from canter.errors import InputError
from canter.spaces.leaves import assemble, leaves
from canter.spaces.trees import Array, Tree, at
from canter.tasks.task import Outcome, Task


class GymnaxTask(Task):
    """Steps by `step_env`, which doesn't reset, and so gives an episode's true last observation."""

    def __init__(self, env: Any, params: Any) -> None:
        self.env, self.params = env, params
        self.observation_space = _convert(env.observation_space(params))
        self.action_space = _convert(env.action_space(params))

    def reset(self, key: Array) -> tuple[Tree, Tree]:
        obs, state = self.env.reset_env(key, self.params)
        return jax.tree.map(_strong, state), self._observe(obs)

    def step(self, state: Tree, action: Tree, key: Array) -> tuple[Tree, Outcome]:
        obs, after, reward, done, info = self.env.step_env(key, state, action, self.params)
        if hasattr(self.env, "is_truncated"):
            terminated, truncated = done, self.env.is_truncated(after, self.params)
        else:
            terminated = self._done_without_limit(state, action, key)
            truncated = jnp.logical_and(done, jnp.logical_not(terminated))
        # `discount` is no measure of the episode: it only repeats the flags.
        numbers = {
            name: _strong(value)
            for name, value in info.items()
            if name != "discount" and jnp.isscalar(value)
        }
        terminated, truncated = (jnp.asarray(x, bool).squeeze() for x in (terminated, truncated))
        reward = jnp.asarray(reward, jnp.float32).squeeze()
        outcome = Outcome(self._observe(obs), reward, terminated, truncated, numbers)
        return jax.tree.map(_strong, after), outcome

    def _done_without_limit(self, state: Tree, action: Tree, key: Array) -> Array:
        """Without `is_truncated`, `done` includes the time limit: ask again with a later one.

        The compiler shares the two steps' common work, and drops the rest of this one.
        """
        params = self.params
        if hasattr(params, "max_steps_in_episode"):
            later = params.max_steps_in_episode + 1
            params = dataclasses.replace(params, max_steps_in_episode=later)
        return self.env.step_env(key, state, action, params)[3]

    def _observe(self, obs: Tree) -> Tree:
        """gymnax doesn't hold observations to their declared types, or to axes of length one."""

        def conform(value: Array, space: Space) -> Array:
            value = jnp.asarray(value, jax.dtypes.canonicalize_dtype(space.dtype))
            fits = value.squeeze().shape == tuple(n for n in space.shape or () if n != 1)
            return value.reshape(space.shape) if fits else value

        space = self.observation_space
        return assemble(space, (conform(at(obs, x.path), x.space) for x in leaves(space)))


def _strong(value: Array) -> Array:
    """Fix the type of a Python number, such as the `time=0` of a first state."""
    return jnp.asarray(value, jnp.result_type(value))


def _convert(space: Any) -> Space:
    if isinstance(space, Space):
        return space
    if hasattr(space, "spaces"):
        if isinstance(space.spaces, Mapping):
            return spaces.Dict({key: _convert(part) for key, part in space.spaces.items()})
        return spaces.Tuple(map(_convert, space.spaces))
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    if hasattr(space, "low"):
        dtype = np.dtype(jax.dtypes.canonicalize_dtype(space.dtype))
        low, high = (np.full(space.shape, np.asarray(x), dtype) for x in (space.low, space.high))
        return spaces.Box(low, high, dtype=dtype.type)
    raise InputError(
        f"A gymnax environment's spaces must be Box, Discrete, Dict or Tuple, not {space!r}."
    )
