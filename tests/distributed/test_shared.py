import jax
import numpy as np
import pytest

from canter.algorithms.optimizer import Optimizer
from canter.distributed.shared import SharedState, changes, overwrite
from canter.training.agent import AgentState, Weights

ADAM = Optimizer()
START = np.float32([1, -1])


def state_of(weights, moments):
    return {"agent": AgentState(Weights({}, weights), moments)}


def stepped(state, *gradients):
    (_, weights), moments = state["agent"]
    for gradient in gradients:
        weights, moments, _ = ADAM.step(weights, np.float32(gradient), moments, 0.1)
    return state_of(weights, moments)


@pytest.fixture
def shared():
    first = state_of(START, ADAM.init(START))
    shared = SharedState(first, 2, bytearray)
    overwrite(shared.live, stepped(first, [3, 1]))
    return shared


def test_a_lone_workers_changes_are_adams_own_steps(shared):
    old = shared.copy(shared.live)
    new = stepped(old, [1, 2], [-4, 0])
    shared.add(changes(old, new))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-4), shared.live, new)


def test_workers_that_read_the_same_state_leave_the_moments_of_one_step_after_another(shared):
    old, gradients = shared.copy(shared.live), [[0, 0]] * 30 + [[5, -2]]
    steps = [stepped(old, gradient) for gradient in gradients]
    for new in steps:
        shared.add(changes(old, new))
    moments = shared.live["agent"].learner, stepped(old, *gradients)["agent"].learner
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-3), *moments)
    moved = sum(new["agent"].weights.policy - old["agent"].weights.policy for new in steps)
    added = old["agent"].weights.policy + moved
    np.testing.assert_allclose(shared.live["agent"].weights.policy, added, rtol=1e-4)
