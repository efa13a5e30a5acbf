"""Every algorithm that a spec can name learns the known values and actions of `Rooms`."""

from typing import Literal

import pytest

import canter
from canter.algorithms.names import ALGORITHMS
from tests.probes import LEARN, Rooms

# An algorithm that isn't listed here gets its defaults and a discrete action.
ACTIONS = {}
SETTINGS = {"ppo": LEARN}


def learn(cls, name):
    run = canter.train(
        Rooms,
        cls(**SETTINGS.get(name, {}) | {"gamma": Rooms.GAMMA}),
        kwargs={"actions": ACTIONS.get(name, "discrete")},
        num_envs=8,
        steps=16_000,
        evaluation={"episodes": 4},
        workers=0,
        progress=False,
    )
    return canter.load(run, "last", parts=[cls])


def mistakes(policy):
    """Return each room whose value or action is wrong, with what the policy has for it."""
    values = {room: policy.value(Rooms.look(room)) for room in Rooms.VALUES}
    sides = {room: Rooms.side(policy.act(Rooms.look(room))) for room in (Rooms.LEFT, Rooms.RIGHT)}
    right = {room: pytest.approx(value, abs=0.15) for room, value in Rooms.VALUES.items()}
    wrong = {("value", room): value for room, value in values.items() if value != right[room]}
    return wrong | {("action", room): side for room, side in sides.items() if side != room}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_learns_each_rooms_value_and_action(name):
    assert mistakes(learn(ALGORITHMS[name], name)) == {}


class NoBootstrap(canter.PPO):
    name: Literal["no_bootstrap"] = "no_bootstrap"

    def prepare(self, state, rollout):
        ended = rollout.terminated | rollout.truncated
        return super().prepare(state, rollout._replace(terminated=ended))


def test_the_probe_catches_a_time_limit_that_is_taken_for_the_end():
    found = mistakes(learn(NoBootstrap, "ppo"))
    assert list(found) == [("value", Rooms.ENDLESS)]
    assert found["value", Rooms.ENDLESS] < 4
