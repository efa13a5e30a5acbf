"""Getting frames out of an environment while a batch steps it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.layers import attribute, layers
from canter.envs.source import Source
from canter.envs.spec import WrapperSpec
from canter.errors import InputError
from canter.playing.screens import Screen
from canter.training.place import Place

_DEFAULT_FPS = 30
_HOW_TO_DRAW = (
    "To be played, an environment takes `render_mode='rgb_array'`, and its `render` then returns "
    "an array of bytes with the shape (height, width, 3)."
)


@dataclasses.dataclass(frozen=True)
class _Drawn(Source):
    """Asks for frames by the keyword `render_mode`, or else by the attribute of that name."""

    def make(self, copy: int, index: int, num_envs: int, kwargs: Mapping[str, Any]) -> Any:
        make = functools.partial(super().make, copy, index, num_envs)
        try:
            env = make({**kwargs, "render_mode": "rgb_array"})
        except InputError:
            env = make(kwargs)
        if isinstance(env, VectorEnv):
            raise InputError("A VectorEnv can't be played. Pass one copy's class or id as `env`.")
        if getattr(inner := layers(env)[-1], "render_mode", None) is None:
            inner.render_mode = "rgb_array"
        return env


class Camera:
    """Takes frames inside the environment's `step`, since a batch resets it straight afterwards."""

    def __init__(self, screen: Screen, stack: contextlib.ExitStack) -> None:
        self._screen, self._stack = screen, stack
        self._fresh, self._rolling = True, False

    def open(self, place: Place, seed: np.random.SeedSequence) -> Envs:
        """Return one copy, stepped in this process, whose every frame goes to the screen."""
        lens = WrapperSpec(name=f"{__name__}:film", kwargs={"camera": self})
        wrappers = *place.spec.wrappers, lens
        spec = place.spec.replace(wrappers=wrappers, restart=False, process_per_copy=False)
        source = dataclasses.replace(_Drawn(**vars(place.source)), num_envs=None)
        envs = self._stack.enter_context(build_envs(source, spec, 1, seed, workers=0))
        # Not before, since building may take steps of its own.
        self._rolling = True
        return envs

    def mount(self, env: Any) -> Any:
        self._env, self._motion = env, attribute(env, "render_motion") or tuple
        rate = attribute(env, "motion_fps") or getattr(env, "metadata", {}).get("render_fps")
        self._fps = float(rate or _DEFAULT_FPS)
        # In place, since Gymnasium and PettingZoo have no wrapper in common.
        for name, around in (("reset", self._reset), ("step", self._step)):
            method = getattr(env, name)
            setattr(env, name, functools.wraps(method)(functools.partial(around, method)))
            self._stack.callback(setattr, env, name, method)
        return env

    def _reset(self, reset: Callable[..., Any], /, **kwargs: Any) -> Any:
        # Not every reset is played from, so its frame waits for the first step.
        self._fresh = True
        return reset(**kwargs)

    def _step(self, step: Callable[..., Any], action: Any) -> Any:
        # A turn-based game retires its agents by steps with no action.
        if not self._rolling or action is None:
            return step(action)
        if self._fresh:
            self._fresh = False
            self._show(self._render())
        outcome = step(action)
        for frame in self._motion():
            self._show(frame)
        self._show(self._render())
        return outcome

    def _render(self) -> Any:
        with contextlib.suppress(NotImplementedError):
            return getattr(self._env, "render", lambda: None)()

    def _show(self, frame: Any) -> None:
        image = np.asarray(frame)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (3, 4):
            given = "nothing" if frame is None else f"{image.dtype}{list(image.shape)}"
            raise InputError(f"The environment's `render` gave {given}. {_HOW_TO_DRAW}")
        self._screen.show(np.ascontiguousarray(image[..., :3]), self._fps)


def film(env: Any, camera: Camera) -> Any:
    """The wrapper, as a spec can name it."""
    return camera.mount(env)
