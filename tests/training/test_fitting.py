import contextlib

import pytest

from canter.request import Request
from canter.training.setup import set_up
from tests.training.teams import TwoStep

SPREAD = "mpe/simple_spread-v4"


@pytest.mark.parametrize(
    ("env", "settings", "gamma"),
    [
        ("CartPole-v1", {"time_limit": 20}, 0.995),
        ("CartPole-v1", {"algorithm": "pqn"}, 0.99),
        ("canter/Pendulum-v1", {}, 0.995),
        ("canter/Spread-v0", {}, 0.9),
        (SPREAD, {"opponent": "none"}, 0.9),
        (SPREAD, {"opponent": "none", "kwargs": {"max_cycles": 50}, "num_envs": 2}, 0.95),
        (SPREAD, {"opponent": "none", "algorithm": {"gamma": 0.999}}, 0.999),
        (TwoStep, {"time_limit": 2}, 0.995),
    ],
)
def test_only_a_team_that_never_terminates_has_a_shorter_horizon(env, settings, gamma):
    request = Request.of({"env": env, "workers": 0}, settings)
    with contextlib.ExitStack() as stack:
        setup = set_up(stack, request.spec, request.env)
    assert setup.spec.algorithm.gamma == setup.team.transforms[-1].gamma == gamma
