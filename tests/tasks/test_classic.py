import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from canter.tasks.classic import State
from canter.tasks.find import find_task

NAMES = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"]
# Wide enough to reach each wall, goal and speed limit.
STATES = {
    "CartPole-v1": ([-2.5, -3, -0.22, -3], [2.5, 3, 0.22, 3]),
    "Acrobot-v1": ([-3.1, -3.1, -6, -12], [3.1, 3.1, 6, 12]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "Pendulum-v1": ([-10, -8], [10, 8]),
}


def step_both(name, physics, actions):
    task, env = find_task(f"canter/{name}"), gymnasium.make(name).unwrapped
    theirs = []
    for start, action in zip(physics, actions, strict=True):
        env.reset(seed=0)
        env.state = start.astype(np.float64)
        theirs.append(env.step(action)[:3])
    states = State(physics, np.zeros(len(physics), np.int32))
    _, ours = jax.jit(jax.vmap(task.step, (0, 0, None)))(states, actions, jax.random.key(0))
    return ours, [np.array(column) for column in zip(*theirs, strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_the_spaces_are_gymnasiums(name):
    task, env = find_task(f"canter/{name}"), gymnasium.make(name)
    assert task.observation_space == env.observation_space
    assert task.action_space == env.action_space


@pytest.mark.parametrize("name", NAMES)
def test_a_step_from_any_state_equals_gymnasiums(name):
    rng, space = np.random.default_rng(0), gymnasium.make(name).action_space
    low, high = STATES[name]
    physics = rng.uniform(low, high, (2000, len(low))).astype(np.float32)
    if space.shape:
        actions = rng.uniform(-3, 3, (2000, 1)).astype(np.float32)
    else:
        actions = rng.integers(space.n, size=2000)
    ours, (obs, reward, terminated) = step_both(name, physics, actions)
    np.testing.assert_allclose(ours.obs, obs, atol=1e-4 if name == "Acrobot-v1" else 1e-5)
    np.testing.assert_allclose(ours.reward, reward, atol=1e-5, rtol=1e-6)
    np.testing.assert_array_equal(ours.terminated, terminated)
    assert terminated.any() == (name != "Pendulum-v1")


def test_the_acrobots_spins_stop_at_gymnasiums_limits():
    physics = np.array([[0, 1, 12, 28], [0, -1, -12, -28], [1, 2, 12.5, 0]], np.float32)
    ours, (obs, _, _) = step_both("Acrobot-v1", physics, np.array([2, 0, 2]))
    np.testing.assert_allclose(ours.obs, obs, atol=2e-3)
    assert np.isclose(abs(obs[:, 4:]), [4 * np.pi, 9 * np.pi]).any()


@pytest.mark.parametrize("name", NAMES)
def test_the_time_limit_is_gymnasiums_and_truncates(name):
    task, limit = find_task(f"canter/{name}"), gymnasium.spec(name).max_episode_steps
    key = jax.random.key(0)
    physics = jax.jit(task.reset)(key)[0].physics
    action = np.zeros(task.action_space.shape, task.action_space.dtype)
    step = jax.jit(jax.vmap(lambda steps: task.step(State(physics, steps), action, key)))
    state, outcome = step(jnp.array([limit - 2, limit - 1]))
    assert state.steps.tolist() == [limit - 1, limit]
    assert outcome.truncated.tolist() == [False, True]
    assert outcome.terminated.tolist() == [False, False]


@pytest.mark.parametrize("name", NAMES)
def test_starts_are_spread_as_gymnasiums_are(name):
    task, env = find_task(f"canter/{name}"), gymnasium.make(name)
    _, ours = jax.jit(jax.vmap(task.reset))(jax.random.split(jax.random.key(0), 3000))
    theirs = np.array([env.reset(seed=seed)[0] for seed in range(3000)])
    ours, theirs = (np.quantile(x, [0, 0.25, 0.5, 0.75, 1], axis=0) for x in (ours, theirs))
    assert (abs(ours - theirs) <= 0.06 * (theirs[-1] - theirs[0])).all()
