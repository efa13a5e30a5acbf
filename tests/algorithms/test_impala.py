from types import SimpleNamespace

import numpy as np
import pytest

from canter.algorithms.impala import IMPALA
from canter.spaces.transition import Transition, View

NOW, THEN = np.log([0.1, 0.6]), np.log([0.4, 0.3])


def rows_of(algorithm):
    """Two copies take one last step, which pays 2 where 1 was expected."""
    policy = SimpleNamespace(
        torso=lambda view, memory: (view.obs, memory),
        value=lambda obs: obs,
        distribution=lambda *_: SimpleNamespace(log_prob=lambda _: NOW.reshape(1, 2, 1)),
    )
    one, yes = np.ones((1, 2, 1), np.float32), np.ones((1, 2, 1), bool)
    rollout = Transition(
        View(one), None, 2 * one, View(one), yes, ~yes, yes, yes, yes, THEN.reshape(1, 2, 1)
    )
    return algorithm.prepare(SimpleNamespace(policy=policy), rollout)


def test_an_action_that_has_become_less_likely_counts_for_less_and_a_likelier_no_more():
    rows = rows_of(IMPALA())
    assert rows.advantage.ravel().tolist() == pytest.approx([0.25, 1])
    assert rows.target.ravel().tolist() == pytest.approx([1.25, 2])


def test_with_a_clip_the_ratio_enters_once_through_the_clipped_loss():
    algorithm = IMPALA(clip=0.2)
    rows = rows_of(algorithm)
    assert rows.advantage.ravel().tolist() == [1, 1]
    rows = rows._replace(advantage=np.float32([-1, 1]).reshape(1, 2, 1))
    losses, metrics = algorithm.policy_loss(NOW.reshape(1, 2, 1), rows, 0.0)
    assert losses.ravel().tolist() == pytest.approx([0.8, -1.2])
    assert metrics["clipped_fraction"].all()
