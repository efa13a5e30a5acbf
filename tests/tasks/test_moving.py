import functools

import jax
import numpy as np
import pytest

from canter.errors import InputError
from canter.tasks.moving import ACCELERATE, BRAKE, TURN, HardMove, Moving, Sliding, State
from tests.tasks.traces import episodes


def state(position=(0, 0), speed=0, heading=(1, 0), course=None, target=(0.8, 0), steps=0):
    floats = position, speed, heading, heading if course is None else course, target
    return State(*map(np.float32, floats), np.int32(steps))


@functools.cache
def compiled(cls, num_parameters):
    return jax.jit((cls(num_parameters) if cls is HardMove else cls()).step)


def step(cls, start, choice, *parameters):
    return compiled(cls, len(parameters))(
        start, (choice, np.float32(parameters)), jax.random.key(0)
    )


def close(expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("cls", [Moving, Sliding, HardMove])
def test_the_original_environments_episodes_replay(cls):
    for episode in episodes(cls.__name__.lower()):
        start = episode["start"]
        now = state(start[:2], heading=start[3:5], target=start[5:7])
        np.testing.assert_allclose(cls().observe(now), start, rtol=0, atol=1e-5)
        for row in episode["steps"]:
            now, outcome = step(cls, now, row["choice"], *row["params"])
            np.testing.assert_allclose(outcome.obs, row["obs"], rtol=0, atol=1e-5)
            assert outcome.reward == pytest.approx(row["reward"], abs=1e-5)
            assert (outcome.terminated, outcome.truncated) == (row["terminated"], False)


def test_starts_cover_the_field_at_rest():
    _, obs = jax.jit(jax.vmap(Moving().reset))(jax.random.split(jax.random.key(0), 4000))
    x, y, speed, cos, sin, target_x, target_y, *_, time = np.array(obs).T
    draws = np.array([x, y, np.arctan2(sin, cos) / np.pi, target_x / 0.9, target_y / 0.9])
    quartiles = np.quantile(draws, [0, 0.25, 0.5, 0.75, 1], axis=1).T
    np.testing.assert_allclose(quartiles, [[-1, -0.5, 0, 0.5, 1]] * 5, atol=0.05)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(5), atol=0.05)
    assert abs(draws).max() <= 1 and not speed.any() and not time.any()


def test_parameters_are_clipped_to_their_bounds():
    assert step(Moving, state(), ACCELERATE, 7, 0)[0].speed == 0.5
    assert step(Moving, state(speed=1), ACCELERATE, -7, 0)[0].speed == 1
    assert step(Moving, state(), TURN, 0, -7)[0].heading.tolist() == close([0, -1])
    assert step(HardMove, state(), 0b1000, -7, 0, 0, 0)[0].position.tolist() == close([-1, 0])


@pytest.mark.parametrize(("speed", "success"), [(0.1, True), (0.11, False)])
def test_success_needs_a_full_stop_on_the_target(speed, success):
    _, outcome = step(Moving, state((0.75, 0), speed), BRAKE, 1, 1)
    assert (outcome.terminated, outcome.info["is_success"]) == (success, success)
    assert outcome.reward == close(0.999 if success else 0.005 * 0.01 - 0.001)


def test_success_on_the_last_step_counts():
    _, outcome = step(Moving, state((0.75, 0), steps=200), BRAKE, 0, 0)
    assert outcome.reward == close(0.999) and outcome.info["is_success"]


def test_a_sliding_agent_keeps_its_course_as_it_turns():
    after, _ = step(Sliding, state(speed=2), TURN, 1, 1)
    assert [*after.position, *after.heading, after.speed] == close([0.01, 0, 0, 1, 2])


def test_sliding_adds_thrust_to_velocity_as_vectors():
    after, _ = step(Sliding, state(speed=0.3, heading=(0, 1), course=(1, 0)), ACCELERATE, 0.8, 0)
    assert [after.speed, *after.position] == close([0.5, 0.0015, 0.002])


def test_thrust_that_cancels_a_slide_leaves_the_agent_at_rest():
    after, _ = step(Sliding, state(speed=0.5, course=(-1, 0)), ACCELERATE, 1, 0)
    assert [after.speed, *after.position] == [0, 0, 0]


def test_the_parameter_masks_name_what_each_choice_uses():
    assert Moving().parameter_mask == Sliding().parameter_mask == [[1, 0], [0, 1], [0, 0]]
    assert HardMove(2).parameter_mask == [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_actuators_are_spread_round_the_circle_from_the_highest_bit():
    after, _ = step(HardMove, state(), 0b110, 0.5, 0.2, 0.9)
    assert after.position.tolist() == close([0.4, 0.1 * 3**0.5])


@pytest.mark.parametrize(("y", "heading"), [(0, [1, 0]), (0.5, [0, 1]), (-0.5, [0, -1])])
def test_hard_moves_heading_is_defined_where_x_is_zero(y, heading):
    after, _ = step(HardMove, state((0, y), heading=(-1, 0)), 0, 1, 1, 1, 1)
    assert after.heading.tolist() == close(heading)


@pytest.mark.parametrize("count", [0, 17, 2.5, "4"])
def test_a_wrong_number_of_actuators_is_refused(count):
    with pytest.raises(InputError, match="whole number from 1 to 16"):
        HardMove(count)
