import jax
import numpy as np
import pytest

import canter
from canter.tasks.spread import Spread, State
from tests.training import runs


def test_a_step_pays_for_the_nearest_agent_to_each_landmark_and_charges_collisions():
    positions = np.float32([[0, 0], [0.2, 0], [1, 1]])
    state = State(
        positions, np.zeros((3, 2), np.float32), np.float32([[0, 1], [0.2, 0], [1, 0.5]]), 24
    )
    after, outcome = jax.jit(Spread().step)(state, np.array([0, 0, 3]), None)
    np.testing.assert_allclose(after.positions[2], [1, 0.95])
    np.testing.assert_allclose(outcome.reward, np.array([-2.45, -2.45, -1.45]) / 2, rtol=1e-6)
    assert (outcome.terminated, outcome.truncated) == (False, True)
    assert outcome.info["covered"] == pytest.approx(1 / 3)


def test_a_team_trains_in_the_compiled_loop_and_its_policy_plays_the_stepped_task():
    run = runs.train(runs.small("canter/Spread-v0", algorithm={"central_critic": True}))
    returns = run.result.evaluation.mean_returns
    assert list(returns) == ["agent_0", "agent_1", "agent_2", "team"]
    assert returns["team"] == pytest.approx(run.result.evaluation.mean_return)
    stepped = canter.evaluate(run, episodes=2, time_limit=7, workers=0)
    assert stepped.lengths == [7, 7]
    assert list(stepped.mean_returns) == list(returns)
