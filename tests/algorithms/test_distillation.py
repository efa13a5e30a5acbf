import gymnasium
import pytest
from gymnasium import spaces

from tests.probes import LEARN
from tests.training.runs import assert_same_run, at_step, column, press_ctrl_c, resume, train


class Lock(gymnasium.Env):
    """A combination of sixteen bits pays 1, and a wrong bit ends the episode."""

    observation_space, action_space = spaces.Discrete(17), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.depth = 0
        return 0, {}

    def step(self, action):
        right = action == 0b1011001011100100 >> self.depth & 1
        self.depth += int(right)
        return self.depth, float(self.depth == 16), not right or self.depth == 16, False, {}


SPEC = {
    "env": {"id": Lock, "num_envs": 8},
    "algorithm": {"name": "ppo", "distillation": True} | LEARN,
    "steps": 15_360,
    "workers": 0,
    "evaluation": {"episodes": 2, "every_steps": 7_680},
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return train(SPEC, tmp_path_factory.mktemp("whole"))


def test_the_bonus_opens_a_lock_that_chance_would_not(whole):
    assert whole.result.evaluation.returns == [1, 1]


def test_reported_returns_have_no_bonus(whole):
    returns, novelty = column("mean_return", whole), column("novelty", whole)
    assert returns[256] == 0 < novelty[256]
    assert all(0 <= x <= 1 for x in returns.values())


def test_a_run_with_distillation_resumes_as_if_never_stopped(whole):
    train(SPEC, callbacks=at_step(512, press_ctrl_c))
    resume(env=Lock)
    assert_same_run("run", whole)
