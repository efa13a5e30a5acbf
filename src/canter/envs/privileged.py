"""An environment's `state()`, which a critic may see and a policy may not."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from canter.envs.layers import attribute
from canter.envs.observations import observation_writer, usable_observations
from canter.envs.simulator import Simulator
from canter.errors import EnvError, InputError
from canter.spaces.leaves import zeros
from canter.spaces.transition import View
from canter.spaces.trees import tree_leaves


class State:
    """Reads the state once, for however many agents are shown it."""

    def __init__(self, method: Callable[[], Any], space: Space) -> None:
        self._method, self.space = method, space
        self._arrays = list(tree_leaves(zeros(space)))
        self._write = observation_writer(space, self._arrays)

    def read(self) -> None:
        """Ask the environment. This is for `Simulator.run` to call."""
        value = self._method()
        try:
            self._write(value)
        except EnvError as error:
            raise EnvError(_of_state(error)) from None

    def show(self, view: View) -> None:
        for target, source in zip(tree_leaves(view.privileged), self._arrays, strict=True):
            target[...] = source


def find_state(simulator: Simulator) -> State | None:
    """Return the state of an environment that has been reset, if it has one and that is wanted."""
    env, plan = simulator.env, simulator.plan
    if not plan.privileged or not callable(method := attribute(env, "state")):
        return None
    space = attribute(env, "state_space")
    declared = isinstance(space, Space)
    try:
        value = simulator.run(method)
        space = space if declared else _space_of(np.asarray(value))
    except Exception as error:
        # Without a `state_space`, a method of that name may be for something else.
        if declared and not isinstance(error, NotImplementedError):
            raise
        return None
    try:
        return State(method, usable_observations(space, (), plan.max_items))
    except InputError as error:
        raise InputError(_of_state(error)) from None


def _space_of(value: np.ndarray) -> Space:
    if value.dtype.kind not in "biuf" or not value.size:
        raise TypeError
    if value.dtype == np.uint8:
        return spaces.Box(0, 255, value.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, value.shape)


def _of_state(error: Exception) -> str:
    return "state()" + str(error).removeprefix("obs")
