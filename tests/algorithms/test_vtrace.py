import numpy as np
import pytest

from canter.algorithms.returns import generalized_advantages
from canter.algorithms.vtrace import vtrace
from canter.spaces.transition import Transition

VALUE, NEXT_VALUE = np.float32([1, 2, 4]), np.float32([2, 4, 8])
RATIO = np.float32([0.5, 2, 0.25])
# With gamma 0.5 and the rewards 1, 2 and 3, each step's own error is its reward.


def steps(reward=(1, 2, 3), terminated=(0, 0, 0), truncated=(0, 0, 0), acted=(1, 1, 1)):
    flags = np.bool(terminated), np.bool(truncated), None, None, np.bool(acted)
    return Transition(None, None, np.float32(reward), None, *flags)


def found(rollout, ratio=RATIO, **rules):
    return [x.tolist() for x in vtrace(rollout, VALUE, NEXT_VALUE, ratio, 0.5, **rules)]


def test_ratios_weigh_errors_and_traces_up_to_one():
    # Backwards: 0.25 * 3 = 0.75; 1 * 2 + 1 * 0.5 * 0.75 = 2.375; 0.5 * 1 + 0.5 * 0.5 * 2.375.
    target, advantage = found(steps())
    assert target == [1 + 1.09375, 2 + 2.375, 4 + 0.75]
    assert advantage == [1 + 0.5 * target[1] - 1, 2 + 0.5 * target[2] - 2, 3]


def test_errors_and_traces_have_limits_of_their_own():
    # 0.75; 2 * 2 + 0.25 * 0.5 * 0.75 = 4.09375; 0.5 * 1 + 0.25 * 0.5 * 4.09375.
    assert found(steps(), max_ratio=10, max_trace=0.25)[0] == [2.01171875, 6.09375, 4.75]


def test_a_termination_is_worth_nothing_and_a_truncation_only_stops_the_trace():
    assert found(steps(terminated=(0, 1, 0)))[0] == [1.5, 2, 4.75]
    assert found(steps(truncated=(0, 1, 0)))[0] == [2, 4, 4.75]


def test_a_trace_passes_over_a_row_where_the_agent_did_not_act():
    assert found(steps(acted=(1, 0, 1))) == [[1.6875, 2, 4.75], [1.375, 0, 3]]


def test_on_policy_the_target_is_the_n_step_return():
    returns = [1 + 2 / 2 + 3 / 4 + 8 / 8, 2 + 3 / 2 + 8 / 4, 3 + 8 / 2]
    assert found(steps(), np.ones(3))[0] == returns


def test_on_policy_with_a_lambda_it_is_gae():
    rng = np.random.default_rng(0)
    reward, value, next_value = np.float32(rng.normal(size=(3, 40, 2)))
    rollout = steps(reward, *rng.random((2, 40, 2)) < 0.1, rng.random((40, 2)) < 0.8)
    gae = np.asarray(generalized_advantages(rollout, value, next_value, 0.9, 0.7))
    target, advantage = vtrace(rollout, value, next_value, np.ones((40, 2)), 0.9, 0.7)
    assert np.asarray(advantage) == pytest.approx(gae, abs=1e-5)
    assert np.asarray(target) == pytest.approx(value + gae, abs=1e-5)
