"""A task as an ordinary Gymnasium environment."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import jax
import numpy as np

from canter.errors import InputError
from canter.spaces.leaves import assemble, leaves
from canter.spaces.trees import Array, Tree, at
from canter.tasks.find import find_task
from canter.tasks.task import Outcome, Task


class TaskEnv(gymnasium.Env):
    """One copy of a task. All of an episode's randomness comes from one draw at its reset."""

    def __init__(self, task: Task) -> None:
        self.task = task
        # A space has a random state of its own, which copies must not share.
        self.observation_space = copy.deepcopy(task.observation_space)
        self.action_space = copy.deepcopy(task.action_space)
        if hasattr(task, "parameter_mask"):
            self.parameter_mask = task.parameter_mask

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Tree, dict[str, Any]]:
        if options:
            raise InputError(f"A compiled task takes no reset options: remove {options!r}.")
        super().reset(seed=seed)
        entropy = self.np_random.integers(2**32, size=2, dtype=np.uint32)
        self._entropy, self.state, obs = _reset(self.task.reset, entropy)
        return _cast(self.observation_space, obs), {}

    def step(self, action: Tree) -> tuple[Tree, float, bool, bool, dict[str, Any]]:
        action = _cast(self.action_space, action)
        self._entropy, self.state, outcome = _step(
            self.task.step, self._entropy, self.state, action
        )
        return (
            _cast(self.observation_space, outcome.obs),
            float(np.asarray(outcome.reward)),
            bool(np.asarray(outcome.terminated)),
            bool(np.asarray(outcome.truncated)),
            {name: np.asarray(value).item() for name, value in outcome.info.items()},
        )


def make(task: str, render_mode: str | None = None, **kwargs: Any) -> TaskEnv:
    """Build the environment with the id `task`, for `gymnasium.make`."""
    if render_mode is not None:
        raise InputError(f"{task} can't be rendered: leave out render_mode.")
    return TaskEnv(_shared(task, **kwargs))


@functools.cache
def _shared(env_id: str, **kwargs: Any) -> Any:
    """Give copies the same task, so that they compile once between them."""
    return find_task(env_id, kwargs)


@functools.partial(jax.jit, static_argnums=0)
def _reset(reset: Callable[..., Any], entropy: Array) -> tuple[Array, Tree, Tree]:
    entropy, key = _split(entropy)
    return entropy, *reset(key)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    step: Callable[..., Any], entropy: Array, state: Tree, action: Tree
) -> tuple[Array, Tree, Outcome]:
    entropy, key = _split(entropy)
    return entropy, *step(state, action, key)


def _split(entropy: Array) -> tuple[Array, Array]:
    kept, key = jax.random.split(jax.random.wrap_key_data(entropy, impl="threefry2x32"))
    return jax.random.key_data(kept), key


def _cast(space: gymnasium.Space, value: Tree) -> Tree:
    """Return `value` in new NumPy arrays, or NumPy scalars, of the types that `space` declares."""
    parts = (np.array(at(value, leaf.path), leaf.space.dtype) for leaf in leaves(space))
    kinds = (isinstance(leaf.space, gymnasium.spaces.Discrete) for leaf in leaves(space))
    return assemble(space, (x[()] if scalar else x for x, scalar in zip(parts, kinds, strict=True)))
