"""Reach a target in a square field, with hybrid actions.

The rules are those of Thomas Hirtz's gym-hybrid, as DI-engine ships it.
"""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple

from canter.errors import InputError
from canter.spaces.trees import Array
from canter.tasks.task import Outcome, Task

ACCELERATE, TURN, BRAKE = range(3)
TARGET_RADIUS = 0.1
MOST_ACTUATORS = 16


class State(NamedTuple):
    position: Array
    speed: Array
    heading: Array
    """A unit vector, as is `course`."""
    course: Array
    """Where the agent is going, which only inertia parts from where it faces."""
    target: Array
    steps: Array


class _Field(Task):
    """The start, the observation, the rewards and the ends, whatever moves the agent."""

    horizon: int
    parameter_mask: list[list[int]]

    def __init__(self, choices: int, parameters: Box) -> None:
        self.observation_space = Box(-np.inf, np.inf, (10,))
        self.action_space = Tuple((Discrete(choices), parameters))
        self._parameters = parameters

    @abc.abstractmethod
    def move(self, state: State, choice: Array, parameters: Array) -> State:
        """Apply an action whose parameters are within their bounds."""

    def observe(self, state: State) -> Array:
        distance = _length(state.target - state.position)
        where = *state.position, state.speed, *state.heading, *state.target
        progress = distance, distance <= TARGET_RADIUS, state.steps / self.horizon
        return jnp.array([*where, *progress], jnp.float32)

    def reset(self, key: Array) -> tuple[State, Array]:
        draw = jax.random.uniform(key, (5,), jnp.float32, -1, 1)
        heading = _direction(np.pi * draw[2])
        state = State(draw[:2], jnp.float32(0), heading, heading, 0.9 * draw[3:], jnp.int32(0))
        return state, self.observe(state)

    def step(self, state: State, action: tuple[Array, Array], key: Array) -> tuple[State, Outcome]:
        choice, parameters = action
        parameters = jnp.clip(jnp.float32(parameters), self._parameters.low, self._parameters.high)
        before = _length(state.target - state.position)
        state = self.move(state, choice, parameters)._replace(steps=state.steps + 1)
        distance = _length(state.target - state.position)
        success = (distance < TARGET_RADIUS) & (state.speed == 0)
        # Time is observed, so running out of it is a true end and not a truncation.
        failure = ~success & ((abs(state.position) > 1).any() | (state.steps > self.horizon))
        reward = jnp.where(failure, -1, before - distance - 0.001 + success)
        info = {"is_success": success}
        return state, Outcome(
            self.observe(state), reward, success | failure, jnp.bool_(False), info
        )

    def render(self, state: State, trail: Sequence[State]) -> Array:
        from canter.tasks.scenes import draw_field

        return draw_field(state, trail, TARGET_RADIUS)


class Moving(_Field):
    """Accelerate, turn or brake, and stop on the target."""

    horizon = 200

    def __init__(self) -> None:
        super().__init__(3, Box(np.array([0, -1], np.float32), np.ones(2, np.float32)))
        self.parameter_mask = [[1, 0], [0, 1], [0, 0]]

    def accelerate(self, state: State, thrust: Array) -> tuple[Array, Array]:
        """Return the new speed and course."""
        return state.speed + thrust, state.heading

    def move(self, state: State, choice: Array, parameters: Array) -> State:
        turned = _rotate(state.heading, np.pi / 2 * parameters[1])
        state = state._replace(heading=jnp.where(choice == TURN, turned, state.heading))
        thrust = jnp.where(choice == ACCELERATE, 0.5 * parameters[0], 0)
        speed, course = self.accelerate(state, thrust)
        speed = jnp.where(choice == BRAKE, jnp.maximum(speed - 0.1, 0), speed)
        position = state.position + 0.005 * speed * course
        return state._replace(position=position, speed=speed, course=course)


class Sliding(Moving):
    """`Moving` with inertia: turning changes where the agent faces, and not where it goes."""

    def accelerate(self, state: State, thrust: Array) -> tuple[Array, Array]:
        velocity = state.speed * state.course + thrust * state.heading
        # Without thrust the speed is kept exactly, since rounding could cost a further brake.
        speed = jnp.where(thrust > 0, _length(velocity), state.speed)
        return speed, jnp.where((thrust > 0) & (speed > 0), velocity / speed, state.course)


class HardMove(_Field):
    """Choose which of `num_actuators` actuators to switch on, and how far each one pushes."""

    horizon, render_fps = 25, 2

    def __init__(self, num_actuators: int = 4) -> None:
        if not isinstance(num_actuators, int) or not 1 <= num_actuators <= MOST_ACTUATORS:
            raise InputError(
                f"num_actuators must be a whole number from 1 to {MOST_ACTUATORS}, "
                f"not {num_actuators!r}."
            )
        super().__init__(2**num_actuators, Box(-1, 1, (num_actuators,)))
        self._bits = np.arange(num_actuators)[::-1]
        self._angles = np.linspace(0, 2 * np.pi, num_actuators, endpoint=False, dtype=np.float32)
        self.parameter_mask = (np.arange(2**num_actuators)[:, None] >> self._bits & 1).tolist()

    def move(self, state: State, choice: Array, parameters: Array) -> State:
        pushes = jnp.where(choice >> self._bits & 1, parameters, 0)
        x, y = position = state.position + (pushes * _direction(self._angles)).sum(axis=1)
        heading = _direction(jnp.where(y == 0, 0, jnp.arctan(y / x)))
        return state._replace(position=position, heading=heading)

    def motion(self, state: State, action: tuple[Array, Array], key: Array) -> list[State]:
        shift = self.step(state, action, key)[0].position - state.position
        return [state._replace(position=state.position + i / 12 * shift) for i in range(1, 12)]

    def render(self, state: State, trail: Sequence[State]) -> Array:
        # The observed heading says nothing of the way it goes, which is what an arrow suggests.
        if trail and (shift := state.position - trail[-1].position).any():
            state = state._replace(heading=shift / np.linalg.norm(shift))
        return super().render(state, trail)


def _direction(angle: Array) -> Array:
    return jnp.stack([jnp.cos(angle), jnp.sin(angle)])


def _rotate(vector: Array, angle: Array) -> Array:
    return jnp.cos(angle) * vector + jnp.sin(angle) * jnp.stack([-vector[1], vector[0]])


def _length(vector: Array) -> Array:
    return jnp.sqrt(vector[0] ** 2 + vector[1] ** 2)
