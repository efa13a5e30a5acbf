import numpy as np
from numpy.testing import assert_allclose

from canter.algorithms.returns import generalized_advantages
from canter.spaces.transition import Transition


def advantages(reward, value, next_value, gamma=0.9, gae_lambda=1.0, **flags):
    usual = {"terminated": 0, "truncated": 0, "acted": 1}
    fields = {k: np.broadcast_to(np.bool_(x), len(reward)) for k, x in (usual | flags).items()}
    rollout = Transition(**dict.fromkeys(Transition._fields) | fields)
    rollout = rollout._replace(reward=np.float32(reward))
    values = np.float32(value), np.float32(next_value)
    return np.asarray(generalized_advantages(rollout, *values, gamma, gae_lambda))


def test_errors_decay_by_gamma_and_lambda():
    # The one-step errors are 1, 2 and 3.
    found = advantages([1, 2, 3], [1, 2, 4], [2, 4, 8], gamma=0.5, gae_lambda=0.5)
    assert found.tolist() == [1 + 2 / 4 + 3 / 16, 2 + 3 / 4, 3]


def test_lambda_0_is_one_step_and_lambda_1_is_the_discounted_return():
    steps = [1, 1, 1], [5, 7, 3], [7, 3, 8]
    assert advantages(*steps, gamma=0.5, gae_lambda=0).tolist() == [-0.5, -4.5, 2]
    assert (advantages(*steps, gamma=0.5, gae_lambda=1) + steps[1]).tolist() == [2.75, 3.5, 5]


def test_termination_wins_over_truncation():
    assert advantages([1], [100], [100], terminated=[1], truncated=[1]) + 100 == 1


def test_truncation_bootstraps_from_the_final_observation():
    found = advantages([1, 1], [20, 0], [30, 10], truncated=[1, 0])
    assert_allclose(found[0] + 20, 28)


def test_nothing_leaks_back_into_a_truncated_episode():
    found = advantages([0, 0, 0, 100], [0] * 4, [0] * 4, truncated=[0, 1, 0, 0])
    assert found.tolist() == [0, 0, 90, 100]


def test_traces_pass_over_rows_where_the_agent_did_not_act():
    found = advantages([1, 50, 4], [0, 9, 0], [0, 9, 0], gamma=0.5, acted=[1, 0, 1])
    assert found.tolist() == [3, 0, 4]
