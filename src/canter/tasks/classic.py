"""The classic control tasks, equal step for step to Gymnasium's of the same names."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete

from canter.errors import require_extra
from canter.spaces.trees import Array
from canter.tasks.task import Outcome, Task


class State(NamedTuple):
    physics: Array
    """Positions, then their velocities, in the order of Gymnasium's `env.state`."""
    steps: Array


class _Classic(Task):
    """Deterministic mechanics, from a uniform start to a time limit."""

    original: str
    """The id of Gymnasium's environment, which does the drawing."""
    time_limit: int
    start_low: tuple[float, ...]
    start_high: tuple[float, ...]

    @abc.abstractmethod
    def advance(self, physics: Array, action: Array) -> tuple[Array, Array, Array]:
        """Return the next physics, the reward, and whether the episode terminated."""

    def observe(self, physics: Array) -> Array:
        return physics

    def reset(self, key: Array) -> tuple[State, Array]:
        low, high = np.array([self.start_low, self.start_high], np.float32)
        physics = jax.random.uniform(key, low.shape, jnp.float32, low, high)
        return State(physics, jnp.int32(0)), self.observe(physics)

    def step(self, state: State, action: Array, key: Array) -> tuple[State, Outcome]:
        physics, reward, terminated = self.advance(state.physics, jnp.float32(action))
        steps = state.steps + 1
        truncated = steps >= self.time_limit
        outcome = Outcome(self.observe(physics), jnp.float32(reward), terminated, truncated, {})
        return State(physics, steps), outcome

    def render(self, state: State, trail: Sequence[State]) -> Array:
        require_extra("pygame", "play")
        # It isn't closed, since it holds nothing and closing would shut every pygame window.
        env = gymnasium.make(self.original, render_mode="rgb_array").unwrapped
        env.reset()
        env.set_wrapper_attr("state", state.physics.astype(float))
        return env.render()


class CartPole(_Classic):
    """Push a cart to keep a pole upright on it (Barto, Sutton and Anderson, 1983)."""

    original, render_fps = "CartPole-v1", 50
    time_limit = 500
    start_low, start_high = (-0.05,) * 4, (0.05,) * 4
    track, tilt = 2.4, np.pi / 15

    def __init__(self) -> None:
        self.observation_space = _within(2 * self.track, np.inf, 2 * self.tilt, np.inf)
        self.action_space = Discrete(2)

    def advance(self, physics: Array, action: Array) -> tuple[Array, Array, Array]:
        _, speed, angle, spin = physics
        mass, pole_mass, half_pole = 1.1, 0.1, 0.5
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        # The cart's acceleration were the pole's spin constant, from a push of 10 N either way.
        push = (20 * action - 10 + pole_mass * half_pole * spin**2 * sin) / mass
        spin_up = (9.8 * sin - cos * push) / (half_pole * (4 / 3 - pole_mass / mass * cos**2))
        speed_up = push - pole_mass * half_pole / mass * spin_up * cos
        physics = physics + 0.02 * jnp.stack([speed, speed_up, spin, spin_up])
        return physics, 1, (abs(physics[0]) > self.track) | (abs(physics[2]) > self.tilt)


class Acrobot(_Classic):
    """Swing a two-link arm above a line, with a motor at the elbow alone (Sutton, 1996)."""

    original, render_fps = "Acrobot-v1", 15
    time_limit = 500
    start_low, start_high = (-0.1,) * 4, (0.1,) * 4
    top_spins = (4 * np.pi, 9 * np.pi)

    def __init__(self) -> None:
        self.observation_space = _within(1, 1, 1, 1, *self.top_spins)
        self.action_space = Discrete(3)

    def observe(self, physics: Array) -> Array:
        cos, sin = jnp.cos(physics[:2]), jnp.sin(physics[:2])
        return jnp.stack([cos[0], sin[0], cos[1], sin[1], physics[2], physics[3]])

    def advance(self, physics: Array, action: Array) -> tuple[Array, Array, Array]:
        torque, dt = action - 1, 0.2
        k1 = self._rates(physics, torque)
        k2 = self._rates(physics + dt / 2 * k1, torque)
        k3 = self._rates(physics + dt / 2 * k2, torque)
        k4 = self._rates(physics + dt * k3, torque)
        physics = physics + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        top = np.array(self.top_spins, np.float32)
        angles, spins = _wrap(physics[:2]), jnp.clip(physics[2:], -top, top)
        above = -jnp.cos(angles[0]) - jnp.cos(angles[0] + angles[1]) > 1
        return jnp.concatenate([angles, spins]), jnp.where(above, 0, -1), above

    @staticmethod
    def _rates(physics: Array, torque: Array) -> Array:
        """Solve `inertia @ accelerations = forces` for links of unit mass, length and moment."""
        shoulder, elbow, shoulder_spin, elbow_spin = physics
        cos, coupling = jnp.cos(elbow), 0.5 * jnp.sin(elbow)
        upper, shared, lower = 3.5 + cos, 1.25 + 0.5 * cos, 1.25
        forearm_weight = 0.5 * 9.8 * jnp.sin(shoulder + elbow)
        arm_weight = 1.5 * 9.8 * jnp.sin(shoulder) + forearm_weight
        on_shoulder = coupling * elbow_spin * (elbow_spin + 2 * shoulder_spin) - arm_weight
        on_elbow = torque - coupling * shoulder_spin**2 - forearm_weight
        determinant = upper * lower - shared**2
        shoulder_up = (lower * on_shoulder - shared * on_elbow) / determinant
        elbow_up = (upper * on_elbow - shared * on_shoulder) / determinant
        return jnp.stack([shoulder_spin, elbow_spin, shoulder_up, elbow_up])


class _Valley(_Classic):
    """A car too weak to climb out of a valley without swinging (Moore, 1990)."""

    start_low, start_high = (-0.6, 0), (-0.4, 0)
    left, right, top_speed = -1.2, 0.6, 0.07

    def __init__(self) -> None:
        low = np.array([self.left, -self.top_speed], np.float32)
        self.observation_space = Box(low, np.array([self.right, self.top_speed], np.float32))

    def _drive(self, physics: Array, thrust: Array, goal: float) -> tuple[Array, Array]:
        x, speed = physics
        speed = speed + (thrust - 0.0025 * jnp.cos(3 * x))
        speed = jnp.clip(speed, -self.top_speed, self.top_speed)
        x = jnp.clip(x + speed, self.left, self.right)
        speed = jnp.where(x == self.left, jnp.maximum(speed, 0), speed)
        return jnp.stack([x, speed]), (x >= goal) & (speed >= 0)


class MountainCar(_Valley):
    """Full throttle either way, or none. Each step costs 1."""

    original, render_fps = "MountainCar-v0", 30
    time_limit = 200

    def __init__(self) -> None:
        super().__init__()
        self.action_space = Discrete(3)

    def advance(self, physics: Array, action: Array) -> tuple[Array, Array, Array]:
        physics, arrived = self._drive(physics, 0.001 * (action - 1), goal=0.5)
        return physics, -1, arrived


class MountainCarContinuous(_Valley):
    """Any throttle, at the cost of its square. Arriving pays 100."""

    original, render_fps = "MountainCarContinuous-v0", 30
    time_limit = 999

    def __init__(self) -> None:
        super().__init__()
        self.action_space = _within(1)

    def advance(self, physics: Array, action: Array) -> tuple[Array, Array, Array]:
        physics, arrived = self._drive(physics, 0.0015 * jnp.clip(action[0], -1, 1), goal=0.45)
        return physics, 100 * arrived - 0.1 * action[0] ** 2, arrived


class Pendulum(_Classic):
    """Swing a rod upright and hold it there, with too little torque to lift it at once."""

    original, render_fps = "Pendulum-v1", 30
    time_limit = 200
    start_low, start_high = (-np.pi, -1), (np.pi, 1)

    def __init__(self) -> None:
        self.observation_space = _within(1, 1, 8)
        self.action_space = _within(2)

    def observe(self, physics: Array) -> Array:
        return jnp.stack([jnp.cos(physics[0]), jnp.sin(physics[0]), physics[1]])

    def advance(self, physics: Array, action: Array) -> tuple[Array, Array, Array]:
        # Wrapping at each step keeps a spinning rod's angle precise in float32.
        angle, spin = _wrap(physics[0]), physics[1]
        torque, dt = jnp.clip(action[0], -2, 2), 0.05
        cost = angle**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = jnp.clip(spin + dt * (15 * jnp.sin(angle) + 3 * torque), -8, 8)
        return jnp.stack([angle + dt * spin, spin]), -cost, jnp.bool_(False)


def _within(*limits: float) -> Box:
    high = np.array(limits, np.float32)
    return Box(-high, high)


def _wrap(angle: Array) -> Array:
    """Return the same angle within [-pi, pi], with no rounding of one that is there already."""
    return angle - 2 * np.pi * jnp.round(angle / (2 * np.pi))
