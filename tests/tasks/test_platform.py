import jax
import numpy as np
import pytest

from canter.errors import InputError
from canter.tasks.platform import HOP, LEAP, RUN, Platform, State
from tests.tasks.traces import episodes

QUIET = Platform(noise=False)
QUIET_STEP = jax.jit(QUIET.step)


def state(x, y=40, vx=0, vy=0, enemy_x=(230, 730), steps=0):
    return State(*map(np.float32, (x, y, vx, vy, enemy_x, (-30, -30))), np.int32(steps))


def step(start, choice, *powers):
    powers = tuple(np.resize(np.float32(powers), (3, 1)))
    return QUIET_STEP(start, (choice, powers), jax.random.key(0))


def test_the_original_environments_episodes_replay():
    for episode in episodes("platform"):
        now, obs = QUIET.reset(jax.random.key(0))
        np.testing.assert_allclose(obs, episode["start"], rtol=0, atol=1e-5)
        for row in episode["steps"]:
            now, outcome = step(now, row["choice"], *row["params"])
            np.testing.assert_allclose(outcome.obs, row["obs"], rtol=0, atol=1e-5)
            assert outcome.reward == pytest.approx(row["reward"], abs=1e-5)
            assert (outcome.terminated, outcome.info["ticks"]) == (row["terminated"], row["ticks"])


def test_the_third_platform_has_none_after_it():
    _, outcome = step(state(990, enemy_x=(230, 600)), RUN, 0)
    expected = [1010 / 1055, 0, 570 / 1035, 0, 50 / 275, 0, 0, 985 / 1035, 0]
    assert outcome.obs.tolist() == pytest.approx(expected, abs=1e-6)
    assert not outcome.terminated and not outcome.info["is_success"]


def test_reaching_the_far_end_is_a_success_at_once():
    # The ticks move 1.5, 2.985 and 3.5, and the last is cut short by the end of the course.
    after, outcome = step(state(1030), RUN, 30)
    assert (after.x, outcome.info["ticks"]) == (1035, 3)
    assert outcome.terminated and outcome.info["is_success"]
    assert outcome.reward == pytest.approx(5 / 1035)


@pytest.mark.parametrize(
    ("x", "lands_at"),
    [(965.5, (965, 39)), (967, (967, 40)), (749.5, (750, 39)), (748, (748, 40)), (700, (700, 40))],
)
def test_a_falling_player_leaves_a_platform_by_the_shortest_way(x, lands_at):
    # One tick takes it 0.5 forward, and from 1 above the ground to 1 below.
    after, outcome = step(state(x - 0.5, y=41, vx=10, vy=-39.51, enemy_x=(0, 500)), LEAP, 0)
    assert (after.x, after.y, after.vx) == pytest.approx((*lands_at, 0))
    assert (outcome.terminated, outcome.info["ticks"]) == (lands_at[1] < 40, 1)


def test_powers_are_clipped_to_their_bounds():
    assert step(state(0), RUN, 1000)[0].x == step(state(0), RUN, 30)[0].x
    assert step(state(0), RUN, -5)[0].x == 0


@pytest.mark.parametrize(("steps", "truncated"), [(198, False), (199, True)])
def test_step_200_is_truncated(steps, truncated):
    _, outcome = step(state(0, steps=steps), RUN, 0)
    assert (outcome.terminated, outcome.truncated) == (False, truncated)


def test_noise_shortens_a_hop_and_keeps_observations_in_their_space():
    task, action = Platform(), (HOP, tuple(np.full((3, 1), 100, np.float32)))
    start, keys = state(50, enemy_x=(0, 730)), jax.random.split(jax.random.key(0), 2000)
    after, outcome = jax.jit(jax.vmap(task.step, (None, None, 0)))(start, action, keys)
    assert after.x.max() < step(start, HOP, 100)[0].x
    assert np.all(after.y == 40) and np.all((outcome.obs >= 0) & (outcome.obs <= 1))
    # A hop lasts 2 / 0.49 fewer ticks for each unit of lift lost, and |N(0, 1)| averages 0.8.
    assert outcome.info["ticks"].mean() == pytest.approx(144.36 - 0.8 * 2 / 0.49, abs=0.2)


def test_noise_is_a_switch():
    with pytest.raises(InputError, match="true or false"):
        Platform(noise=0.5)
