"""Run, hop and leap across three platforms, past two enemies.

From Masson, Ranchod and Konidaris, "Reinforcement Learning with Parameterized Actions" (2016),
with the rules of Craig Bester's gym-platform. A position is that of a body's lower left corner.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple

from canter.errors import InputError
from canter.spaces.trees import Array, Tree
from canter.tasks.task import Outcome, Task

RUN, HOP, LEAP = range(3)
MOST_POWER = (30, 720, 430)
LEFTS, RIGHTS = (0, 475, 985), (250, 750, 1035)
GROUND, FINISH = 40, 1035
WIDTH, HEIGHT = 20, 30
GRAVITY, TICK_SECONDS = 9.8, 0.05
RUN_TICKS = 20
MOST_TICKS = 144  # The highest hop is back at the ground's level by then.
TIME_LIMIT = 200
TICKS_IN_A_FRAME = 4


class State(NamedTuple):
    x: Array
    y: Array
    vx: Array
    vy: Array
    enemy_x: Array
    """One for each enemy, as is `enemy_vx`."""
    enemy_vx: Array
    steps: Array


class Platform(Task):
    """One step is a whole run, hop or leap. Without `noise` every episode can be repeated."""

    render_fps = 1

    def __init__(self, noise: bool = True) -> None:
        if not isinstance(noise, bool):
            raise InputError(f"noise must be true or false, not {noise!r}.")
        self.noise = noise
        self.observation_space = Box(0, 1, (9,))
        self.action_space = Tuple((Discrete(3), Tuple(Box(0, most, (1,)) for most in MOST_POWER)))

    def reset(self, key: Array) -> tuple[State, Array]:
        x, y, vx, vy = jnp.array([0, GROUND, 0, 0], jnp.float32)
        enemy_x, enemy_vx = jnp.array(RIGHTS[:2], jnp.float32) - WIDTH, jnp.full(2, -30, x.dtype)
        state = State(x, y, vx, vy, enemy_x, enemy_vx, jnp.int32(0))
        return state, _observe(state)

    def step(self, state: State, action: Tree, key: Array) -> tuple[State, Outcome]:
        after, ticks = self._play(state, action, key)
        after = after._replace(steps=state.steps + 1)
        reward = (after.x - state.x) / FINISH
        info = {"is_success": after.x >= FINISH, "ticks": ticks}
        truncated = after.steps >= TIME_LIMIT
        return after, Outcome(_observe(after), reward, _ended(after), truncated, info)

    def render(self, state: State, trail: Sequence[State]) -> Array:
        from canter.tasks.scenes import draw_course

        platforms = list(zip(LEFTS, RIGHTS, strict=True))
        return draw_course(state, trail, platforms, GROUND, (WIDTH, HEIGHT))

    def motion(self, state: State, action: Tree, key: Array) -> list[State]:
        states, ticks = jax.device_get(self._snapshots(state, action, key))
        return [State(*(x[i] for x in states)) for i in np.flatnonzero(ticks < ticks[-1])]

    @functools.partial(jax.jit, static_argnums=0)
    def _snapshots(self, state: State, action: Tree, key: Array) -> tuple[State, Array]:
        limits = jnp.arange(0, MOST_TICKS, TICKS_IN_A_FRAME) + TICKS_IN_A_FRAME
        return jax.vmap(functools.partial(self._play, state, action, key))(limits)

    def _play(
        self, state: State, action: Tree, key: Array, limit: Array = None
    ) -> tuple[State, Array]:
        """Return the state after an action, or after `limit` of its ticks, and the ticks taken."""
        choice, powers = action
        power = jnp.clip(jnp.float32(jnp.concatenate(powers)), 0, np.array(MOST_POWER, np.float32))[
            choice
        ]
        # One draw outside the loop: a row for each tick, and a last one for the take-off.
        noise = self.noise * jax.random.normal(key, (MOST_TICKS + 1, 2), jnp.float32)

        def unfinished(carry: tuple[State, Array]) -> Array:
            now, ticks = carry
            going = jnp.where(choice == RUN, ticks < RUN_TICKS, ~_stands(now))
            going = going if limit is None else going & (ticks < limit)
            return (ticks == 0) | (going & ~_ended(now))

        def tick(carry: tuple[State, Array]) -> tuple[State, Array]:
            now, ticks = carry
            drag, jitter = 0.025 * noise[ticks]
            now = _accelerate(now, choice, power, abs(noise[-1]), abs(drag))
            return _land(_move_player(_move_enemy(now, jitter))), ticks + 1

        return jax.lax.while_loop(unfinished, tick, (state, jnp.int32(0)))


def _accelerate(state: State, choice: Array, power: Array, slip: Array, drag: Array) -> State:
    lift = jnp.where(choice == HOP, jnp.float32(35), 25)
    jump = jnp.clip(power / (2 * lift / GRAVITY + 1) - state.vx - slip[0], -30, 30)
    stands = _stands(state)
    forward = jnp.where(stands, jnp.where(choice == RUN, power, jump), 0)
    up = jnp.where(stands, jnp.where(choice == RUN, 0, lift - slip[1]), -GRAVITY * TICK_SECONDS)
    vx = jnp.clip(state.vx + forward - drag, 0, jnp.where(stands, 70, 100))
    return state._replace(vx=vx, vy=state.vy + up)


def _move_player(state: State) -> State:
    x = jnp.clip(state.x + TICK_SECONDS * state.vx, 0, FINISH)
    return state._replace(x=x, y=state.y + TICK_SECONDS * state.vy, vx=0.99 * state.vx)


def _move_enemy(state: State, jitter: Array) -> State:
    """Only the enemy of the player's part of the course moves."""
    left, right = np.array(LEFTS[:2], np.float32), np.array(RIGHTS[:2], np.float32) - WIDTH
    inside = (left < state.enemy_x) & (state.enemy_x < right)
    vx = jnp.clip(jnp.where(inside, state.enemy_vx, -state.enemy_vx) + jitter, -30, 30)
    x = jnp.clip(state.enemy_x + TICK_SECONDS * vx, left, right)
    moves = jnp.arange(2) == _current_enemy(state)
    return state._replace(
        enemy_x=jnp.where(moves, x, state.enemy_x), enemy_vx=jnp.where(moves, vx, state.enemy_vx)
    )


def _land(state: State) -> State:
    """Push the player out of a platform by the shortest way: up, or past an end it overhangs."""
    left, right = _nearest_platform(state)
    inside = (left - WIDTH < state.x) & (state.x < right) & (state.y < GROUND)
    way_out = jnp.where(state.x < left, left - WIDTH, right)
    overhangs = (state.x < left) | (state.x + WIDTH > right)
    sideways = inside & overhangs & (abs(way_out - state.x) < GROUND - state.y)
    up = inside & ~sideways
    return state._replace(
        x=jnp.where(sideways, way_out, state.x),
        y=jnp.where(up, GROUND, state.y),
        vx=jnp.where(inside, 0, state.vx),
        vy=jnp.where(up, 0, state.vy),
    )


def _nearest_platform(state: State) -> Array:
    """Return the ends of the last platform that the player's front has reached."""
    index = (state.x >= np.array(LEFTS[1:], np.float32) - WIDTH).sum()
    return jnp.array([LEFTS, RIGHTS], jnp.float32)[:, index]


def _stands(state: State) -> Array:
    _, right = _nearest_platform(state)
    return (state.y == GROUND) & (state.x <= right)


def _ended(state: State) -> Array:
    caught = (abs(state.x - state.enemy_x) < WIDTH).any() & (state.y < GROUND + HEIGHT)
    return (state.y < GROUND) | caught | (state.x >= FINISH)


def _current_enemy(state: State) -> Array:
    return jnp.int32(state.x > LEFTS[1])


def _observe(state: State) -> Array:
    enemy = _current_enemy(state)
    bodies = [
        (state.x + WIDTH) / (FINISH + WIDTH),
        state.vx / 100,
        state.enemy_x[enemy] / FINISH,
        (state.enemy_vx[enemy] + 30) / 60,
    ]
    lefts, rights = np.array(LEFTS), np.array(RIGHTS)
    widths, gaps = (rights - lefts) / 275, (lefts[1:] - rights[:-1]) / 235
    # The last row is the next platform's rise, which is none on this course.
    platforms = [widths, np.append(widths[1:], 0), np.append(gaps, 0), lefts / FINISH, np.zeros(3)]
    ahead = jnp.array(platforms, jnp.float32)[:, (state.x >= lefts[1:]).sum()]
    return jnp.concatenate([jnp.stack(bodies), ahead])
