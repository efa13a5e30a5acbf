"""Evaluation on environments that crash, differ by copy, or never give the copy back."""

import functools

import gymnasium
import numpy as np
import pytest

import canter
from tests.training.runs import column, small, train


class Toll(gymnasium.Env):
    """Costs 1 a step for `length` steps, and raises on a share of them."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, length=10, crashes=0.0):
        self.length, self.crashes = length, crashes

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps > 1 and self.np_random.random() < self.crashes:
            raise OSError("The simulator fell over.")
        return np.zeros(1, np.float32), -1.0, self.steps == self.length, False, {}


def test_an_episode_that_a_crash_cut_short_is_not_scored():
    spec = small(functools.partial(Toll, crashes=0.1), stop_at=-9, evaluation={"episodes": 20})
    result = train(spec, restart=True).result
    assert (result.stopped_by, result.evaluation.returns) == ("steps", [-10.0] * 20)
    assert set(column("mean_return").values()) == {-10.0}
    assert sum(column("restarts").values()) > 0


def test_a_simulator_that_never_finishes_an_episode_gives_no_result():
    with pytest.raises(canter.EnvError, match="100 evaluation episodes in a row"):
        train(small(functools.partial(Toll, crashes=1.0)), restart=True)


def test_copies_that_differ_all_count_in_a_periodic_evaluation():
    train(small([functools.partial(Toll, length) for length in (3, 3, 5, 5)]))
    assert column("evaluation/mean_return") == {64: -4.0, 128: -4.0}


def test_an_instance_that_never_ends_is_still_evaluated():
    spec = small(Toll(length=None), stop_at=-20, steps=640, evaluation={"max_episode_steps": 20})
    result = train(spec, num_envs=1).result
    assert result.stopped_by == "stop_at"
    assert result.env_steps <= 64 + 24
