import contextlib

import gymnasium
import pytest

from canter.request import Request
from canter.training.setup import set_up


def vector():
    return gymnasium.make_vec("Pendulum-v1", 2, vectorization_mode="sync")


@pytest.mark.parametrize(
    ("env", "settings", "gamma"),
    [
        ("CartPole-v1", {}, 0.995),
        ("CartPole-v1", {"algorithm": "pqn"}, 0.99),
        ("CartPole-v1", {"time_limit": 50}, 0.95),
        ("CartPole-v1", {"time_limit": 5}, 0.9),
        ("CartPole-v1", {"time_limit": 5, "algorithm": {"gamma": 0.999}}, 0.999),
        ("Pendulum-v1", {}, 0.9875),
        ("Pendulum-v1", {"frame_skip": 2}, 0.975),
        (vector, {}, 0.9875),
        ("canter/Spread-v0", {}, 0.9),
        ("mpe/simple_spread-v4", {"opponent": "none"}, 0.9),
    ],
)
def test_the_default_discount_keeps_its_horizon_inside_the_time_limit(env, settings, gamma):
    request = Request.of({"env": env, "workers": 0}, settings)
    with contextlib.ExitStack() as stack:
        setup = set_up(stack, request.spec, request.env)
    assert setup.spec.algorithm.gamma == setup.team.transforms[-1].gamma == gamma
