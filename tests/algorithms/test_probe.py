"""Every algorithm that a spec can name learns the known values and actions of `Rooms`."""

from typing import Literal

import pytest

import canter
from canter.algorithms.names import ALGORITHMS
from tests.probes import ALONE, LEARN, Rooms, quick_for

_REPLAY = {
    "network": {"hidden": [32]},
    "learning_rate": 0.005,
    "final_learning_rate_fraction": 0.0,
    "minibatch_size": 64,
    "updates_per_step": 0.25,
}
_VALUES = {
    "network": {"hidden": [32]},
    "learning_rate": 0.01,
    "rollout_steps": 8,
    "minibatch_size": 32,
}
_GRADIENT = {key: x for key, x in LEARN.items() if "clip" not in key}
# Steps that explore would lower a return over several steps, which is no fault of the code.
_TARGETS = _REPLAY | {"tau": 0.1, "n_steps": 1}
ACTIONS = {"pdqn": "hybrid", "sac": "hybrid"} | dict.fromkeys(
    ("td3", "ddpg", "crossq"), "continuous"
)
SETTINGS = {
    "ppo": LEARN,
    "a2c": _GRADIENT,
    "a3c": _GRADIENT,
    "impala": _GRADIENT | {"epochs": 1, "minibatch_size": 64, "rollout_steps": 8},
    "reinforce": _GRADIENT | {"gae_lambda": 1.0},
    "sarsa": _VALUES,
    "pqn": _VALUES,
    "dqn": _TARGETS | {"n_steps": 3},
    "pdqn": _TARGETS,
    "sac": _TARGETS | {"initial_temperature": 1e-4},
    "td3": _TARGETS,
    "ddpg": _TARGETS,
    "crossq": _REPLAY | {"n_steps": 1, "initial_temperature": 1e-4},
}
# Each minibatch's statistics add noise, and the lower of two noisy critics is up to 3% too low.
UNBIASED = {"crossq": {"critics": 1, "minibatch_size": 256}}


def learn(cls, name):
    run = canter.train(
        Rooms,
        cls(**SETTINGS.get(name, {}) | UNBIASED.get(name, {}) | {"gamma": Rooms.GAMMA}),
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


@pytest.mark.parametrize("name", quick_for(("ppo", "dqn", "sac"), ALONE))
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
