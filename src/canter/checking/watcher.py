"""A wrapper for any kind of environment, which sees what a batch hides."""

import random
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from canter.envs.plan import is_turn_based


class Watcher:
    """Sees the very objects that an environment returns, which a batch only copies from."""

    def __init__(self, disturbs: bool = False) -> None:
        self.disturbs = disturbs
        """Whether the global generators are moved on before a seeded reset."""
        self.reused = False
        self._last: Any = None
        self._contents = _contents(None)

    def call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self.disturbs and kwargs.get("seed") is not None:
            np.random.random(), random.random()
        result = method(*args, **kwargs)
        self.reused |= _contents(self._last) != self._contents
        if result is not None:  # A turn-based environment gives observations from `observe`.
            self._last, self._contents = result[0], _contents(result[0])
        return result


class _Watched:
    """Stands in for any environment."""

    def __init__(self, env: Any, watcher: Watcher) -> None:
        self.env, self._watcher = env, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **kwargs: Any) -> Any:
        return self._watcher.call(self.env.reset, **kwargs)

    def step(self, action: Any) -> Any:
        return self._watcher.call(self.env.step, action)


class _WatchedTurns(_Watched):
    def observe(self, agent: Any) -> Any:
        return self._watcher.call(lambda: (self.env.observe(agent),))[0]


class _WatchedGymnasium(_Watched, gymnasium.Wrapper):
    """Gymnasium's wrappers, such as a time limit, take only its own kind."""

    def __init__(self, env: Any, watcher: Watcher) -> None:
        gymnasium.Wrapper.__init__(self, env)
        self._watcher = watcher


def watched(env: Any, watcher: Watcher) -> _Watched:
    if is_turn_based(env):
        return _WatchedTurns(env, watcher)
    return (_WatchedGymnasium if isinstance(env, gymnasium.Env) else _Watched)(env, watcher)


def _contents(obs: Any) -> Any:
    if isinstance(obs, Mapping):
        return {key: _contents(part) for key, part in obs.items()}
    if isinstance(obs, list | tuple):
        return [_contents(part) for part in obs]
    return np.asarray(obs).tobytes() if hasattr(obs, "__array__") else repr(obs)
