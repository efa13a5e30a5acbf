from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import EnvError
from canter.seeds import spawn
from tests.envs.samples import Agents, Counter, make, play, play_solo, same, stored

SPREAD = "mpe/simple_spread-v4"


class Hidden(Counter):
    def state(self):
        return [10 * self.t, 0.5]


class Teams(Agents):
    state_space = spaces.Dict(a=spaces.Discrete(9), b=spaces.Discrete(9))

    def state(self):
        return self.t


def stating(state, **attributes):
    return type("Stating", (Counter,), {"state": state, **attributes})


def test_a_lone_agents_state_follows_its_observation():
    with make(Hidden, 2, workers=1, privileged=True) as envs:
        assert envs.groups["agent"].privileged_space == spaces.Box(-np.inf, np.inf, (2,))
        rows, _ = play_solo(envs, 4)
    assert rows.view.privileged[:, 1, 0, 0].tolist() == [0, 10, 20, 0]
    assert rows.next_view.privileged[:, 1, 0, 0].tolist() == [10, 20, 30, 10]


def test_every_agent_is_shown_the_state_and_a_restore_keeps_it():
    envs, resumed = make(SPREAD, privileged=True), make(SPREAD, seed=1, privileged=True)
    rows, _ = play_solo(envs, 27)
    for view in (rows.view, rows.next_view):
        assert (view.privileged == view.obs.reshape(27, 1, 1, -1)).all()
    assert resumed.restore(stored(envs.snapshot()), spawn(9))
    assert same(play(envs, 3), play(resumed, 3))


def test_a_group_sees_the_state_after_anothers_reset():
    lives = {"a": [(0, 2, "terminated")], "b": [(0, 5, "terminated")]}
    env = partial(Teams, lives, groups={"x": ["a"], "y": ["b"]})
    y = play(make(env, episode_ends="group", privileged=True), 3)[0]["y"]
    assert y.view.privileged["a"].ravel().tolist() == [0, 1, 0]
    assert y.next_view.privileged["a"].ravel().tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("env", "privileged"),
    [
        (Hidden, False),
        ("CartPole-v1", True),
        ("classic/tictactoe-v3", True),
        (stating(lambda _: "running"), True),
        (stating(lambda _, key: 0), True),
    ],
)
def test_there_is_none_unless_it_is_wanted_and_works(env, privileged):
    envs = make(env, privileged=privileged)
    ((group,), (frame,)) = envs.groups.values(), envs.frames.values()
    assert group.privileged_space is None and frame.view.privileged is None


def test_a_fault_in_a_declared_state_is_an_error():
    with pytest.raises(ZeroDivisionError):
        make(stating(lambda _: 1 / 0, state_space=spaces.Discrete(2)), privileged=True)
    with pytest.raises(EnvError, match=r"state\(\) holds nan"):
        play(make(stating(lambda self: np.nan if self.t else 0), privileged=True), 1)
