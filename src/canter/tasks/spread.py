"""A team that must cover as many landmarks as it has agents, without colliding."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from canter.errors import InputError
from canter.tasks.task import Outcome, Task

_PUSHES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]], np.float32)
_MOST_AGENTS = 256
_DAMPING, _ACCELERATION, _SECONDS = 0.75, 5.0, 0.1
_DIAMETER, _COVERED = 0.3, 0.1


class State(NamedTuple):
    positions: Array
    velocities: Array
    landmarks: Array
    steps: Array


class Spread(Task):
    """After the cooperative navigation of Lowe et al. (2017), but bodies never bounce."""

    time_limit, render_fps = 25, 10

    def __init__(self, num_agents: int = 3) -> None:
        if not (isinstance(num_agents, int) and 2 <= num_agents <= _MOST_AGENTS):
            raise InputError(f"num_agents must be from 2 to {_MOST_AGENTS}, not {num_agents!r}.")
        self.agents = tuple(f"agent_{i}" for i in range(num_agents))
        self.observation_space = spaces.Box(-np.inf, np.inf, (4 * num_agents + 2,))
        self.action_space = spaces.Discrete(len(_PUSHES))
        self._others = (np.arange(num_agents)[:, None] + np.arange(1, num_agents)) % num_agents

    def reset(self, key: Array) -> tuple[State, Array]:
        positions, landmarks = jax.random.uniform(key, (2, len(self.agents), 2), minval=-1)
        state = State(positions, jnp.zeros_like(positions), landmarks, jnp.zeros((), jnp.int32))
        return state, self._observe(state)

    def step(self, state: State, action: Array, key: Array) -> tuple[State, Outcome]:
        velocities = (
            _DAMPING * state.velocities + _SECONDS * _ACCELERATION * jnp.asarray(_PUSHES)[action]
        )
        state = State(
            state.positions + _SECONDS * velocities, velocities, state.landmarks, state.steps + 1
        )
        to_landmarks, to_others = (jnp.linalg.norm(x, axis=-1) for x in self._offsets(state))
        nearest = to_landmarks.min(0)
        reward = -(nearest.sum() + (to_others < _DIAMETER).sum(-1)) / 2
        flags = jnp.zeros((), bool), state.steps == self.time_limit
        return state, Outcome(
            self._observe(state), reward, *flags, {"covered": (nearest < _COVERED).mean()}
        )

    def render(self, state: State, trail: Sequence[State]) -> np.ndarray:
        y, x = np.mgrid[1.5:-1.5:400j, -1.5:1.5:400j]
        image = np.full((*x.shape, 3), 250, np.uint8)
        discs = (
            (state.positions, _DIAMETER / 2, (86, 130, 214)),
            (state.landmarks, _COVERED / 2, 50),
        )
        for centres, radius, colour in discs:
            for centre in centres:
                image[np.hypot(x - centre[0], y - centre[1]) < radius] = colour
        return image

    def _offsets(self, state: State) -> tuple[Array, Array]:
        own = state.positions[:, None]
        return state.landmarks - own, state.positions[self._others] - own

    def _observe(self, state: State) -> Array:
        offsets = (x.reshape(len(self.agents), -1) for x in self._offsets(state))
        return jnp.concatenate([state.velocities, state.positions, *offsets], -1)
