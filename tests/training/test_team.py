"""Equal teams share their compiled functions, and no others do."""

import jax
import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.spaces.group import SOLO, Group
from canter.training.fitting import fit
from canter.training.team import Team, weights_of
from canter.transforms.names import parse_transform


def team(transform="normalize_observations", high=1.0, **settings):
    groups = {SOLO: Group(spaces.Box(-9, 9, (1,)), spaces.Box(-1, high, (1,)))}
    transforms = [parse_transform(transform)] if isinstance(transform, str) else [transform]
    return Team(groups, fit(canter.PPO(**settings), groups, transforms), transforms)


def act(team, obs=1.0):
    weights = weights_of(team.init(np.random.SeedSequence(0)))
    return canter.Policy(team, weights, deterministic=True).act([obs]).item()


def test_an_equal_team_traces_nothing():
    first = act(team())
    again = team()
    with jax.no_tracing():
        assert act(again) == first


@pytest.mark.parametrize(
    "change",
    [{"high": 1.000001}, {"transform": "normalize_rewards"}, {"network": {"activation": "tanh"}}],
)
def test_any_difference_makes_another_team(change):
    assert team() == team() != team(**change)


def test_a_users_part_is_traced_again_since_what_it_reads_may_have_changed():
    sign = [1]

    class Flip(canter.Transform):
        def observe(self, context, obs):
            return sign[0] * obs

    before = act(team(Flip()))
    sign[0] = -1
    assert act(team(Flip()), -1.0) == before != act(team(Flip()))
