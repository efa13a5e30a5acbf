import contextlib

import jax.numpy as jnp
import pytest

from canter.errors import InputError
from canter.request import Request
from canter.tasks.spread import Spread
from canter.training.setup import set_up
from tests.training.teams import Harvest, TwoStep

SPREAD = "mpe/simple_spread-v4"


class SpreadAtLast(Spread):
    def step(self, state, action, key):
        state, outcome = super().step(state, action, key)
        return state, outcome._replace(reward=jnp.where(outcome.truncated, outcome.reward, 0))


def set_up_for(env, **settings):
    request = Request.of({"env": env, "workers": 0}, settings)
    with contextlib.ExitStack() as stack:
        return set_up(stack, request.spec, request.env)


@pytest.mark.parametrize(
    ("env", "settings", "gamma"),
    [
        ("CartPole-v1", {"time_limit": 20}, 0.995),
        ("CartPole-v1", {"algorithm": "pqn"}, 0.99),
        ("canter/Pendulum-v1", {}, 0.995),
        ("canter/Spread-v0", {}, 0.9),
        (SpreadAtLast, {}, 0.995),
        (SPREAD, {"opponent": "none"}, 0.9),
        (SPREAD, {"opponent": "none", "kwargs": {"max_cycles": 50}, "num_envs": 2}, 0.95),
        (SPREAD, {"opponent": "none", "algorithm": {"gamma": 0.999}}, 0.999),
        ("mpe/simple_speaker_listener-v4", {"opponent": "none", "num_envs": 2}, 0.9),
        (TwoStep, {"time_limit": 2}, 0.995),
        (Harvest, {}, 0.995),
        (Harvest, {"kwargs": {"rent": 100}}, 0.995),
        (Harvest, {"kwargs": {"toil": 0.1}}, 0.995),
        (Harvest, {"kwargs": {"price": 0}}, 0.995),
        (Harvest, {"kwargs": {"toil": 0.1, "price": 0}}, 0.9),
        (Harvest, {"kwargs": {"toil": 0.1, "price": 0}, "replay_actions": False}, 0.995),
    ],
)
def test_only_a_team_that_is_paid_as_it_goes_has_a_shorter_horizon(env, settings, gamma):
    setup = set_up_for(env, **settings)
    assert setup.spec.algorithm.gamma == setup.team.transforms[-1].gamma == gamma


def test_the_same_random_steps_choose_the_opponent_and_the_discount():
    both, opponent_alone = Harvest(toil=0.1), Harvest(toil=0.1)
    set_up_for(both)
    set_up_for(opponent_alone, algorithm={"gamma": 0.5})
    assert both.steps == opponent_alone.steps >= Harvest.max_cycles


def test_an_asynchronous_algorithm_refuses_a_team_even_without_workers():
    with pytest.raises(InputError, match=r"train one agent.*These can train it: ppo, a2c"):
        set_up_for(TwoStep, algorithm="impala")
