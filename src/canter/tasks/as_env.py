"""A task as an ordinary Gymnasium environment."""

import collections
import copy
import functools
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import gymnasium
import jax
import numpy as np

from canter.errors import InputError
from canter.spaces.leaves import assemble, leaves
from canter.spaces.trees import Array, Tree, at, tree_map
from canter.tasks.find import find_task
from canter.tasks.task import MOTION_FPS, TEAM, Outcome, Task

_LONGEST_TRAIL = 1_000


class TaskEnv(gymnasium.Env):
    """One copy of a task. All of an episode's randomness comes from one draw at its reset."""

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"A task's render_mode is rgb_array or human, not {render_mode!r}.")
        self.task, self.render_mode = task, render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": task.render_fps}
        self.motion_fps = task.render_fps if type(task).motion is Task.motion else MOTION_FPS
        """The rate at which to show the frames of `render_motion` and `render` together."""
        self._trail: collections.deque[Tree] = collections.deque(maxlen=_LONGEST_TRAIL)
        self._in_motion = 0
        # A space has a random state of its own, which copies must not share.
        self.observation_space = copy.deepcopy(task.whole(task.observation_space))
        self.action_space = copy.deepcopy(task.whole(task.action_space))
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
        self._trail.clear()
        self._in_motion = 0
        return _cast(self.observation_space, obs), {}

    def step(self, action: Tree) -> tuple[Tree, Any, bool, bool, dict[str, Any]]:
        action = _cast(self.action_space, action)
        if self.render_mode:
            motion = self.task.motion(self.state, action, _split(self._entropy)[1])
            self._trail += jax.device_get([self.state, *motion])
            self._in_motion = min(len(motion), _LONGEST_TRAIL)
        self._entropy, self.state, outcome = _step(
            self.task.step, self._entropy, self.state, action
        )
        return (
            _cast(self.observation_space, outcome.obs),
            np.asarray(outcome.reward, float).tolist(),
            bool(np.asarray(outcome.terminated)),
            bool(np.asarray(outcome.truncated)),
            {name: np.asarray(value).item() for name, value in outcome.info.items()},
        )

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return np.asarray(self.task.render(jax.device_get(self.state), list(self._trail)))

    def render_motion(self) -> Iterator[np.ndarray]:
        """Yield the frames that come between the last step's start and its end."""
        trail = list(self._trail)
        for i in range(len(trail) - self._in_motion, len(trail)):
            yield np.asarray(self.task.render(trail[i], trail[:i]))


class TeamTaskEnv:
    """One copy of a task with several agents, behind PettingZoo's parallel interface."""

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        self.env = whole = TaskEnv(task, render_mode)
        self.task, self.possible_agents, self.agents = task, list(task.agents), list[str]()
        self.groups = {TEAM: self.possible_agents}
        self.metadata, self.render_mode, self.render = whole.metadata, render_mode, whole.render
        self.parameter_mask = getattr(task, "parameter_mask", None)
        self.max_cycles = task.time_limit

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.task.observation_space

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.task.action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Tree, Tree]:
        obs, info = self.env.reset(seed=seed, options=options)
        self.agents = list(self.possible_agents)
        return self._by_agent(obs), dict.fromkeys(self.agents, info)

    def step(self, actions: dict[str, Tree]) -> tuple[Tree, ...]:
        agents, space = self.possible_agents, self.task.action_space
        stacked = assemble(
            space, ([at(actions[x], leaf.path) for x in agents] for leaf in leaves(space))
        )
        obs, rewards, *shared = self.env.step(stacked)
        self.agents = [] if shared[0] or shared[1] else self.agents
        flags_and_info = (dict.fromkeys(agents, value) for value in shared)
        return self._by_agent(obs), self._by_agent(rewards), *flags_and_info

    def close(self) -> None:
        self.env.close()

    def _by_agent(self, tree: Tree) -> dict[str, Tree]:
        return {x: tree_map(itemgetter(i), tree) for i, x in enumerate(self.possible_agents)}


def make(task: str, render_mode: str | None = None, **kwargs: Any) -> gymnasium.Env:
    """Build the environment with the id `task`, for `gymnasium.make`."""
    if render_mode == "human":
        return gymnasium.wrappers.HumanRendering(TaskEnv(_shared(task, **kwargs), "rgb_array"))
    return TaskEnv(_shared(task, **kwargs), render_mode)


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
