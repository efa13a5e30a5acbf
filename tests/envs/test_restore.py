from functools import partial

import numpy as np
import pytest

from canter.envs import copies
from canter.envs.json_values import decode, encode
from canter.seeds import spawn
from tests.envs.samples import Agents, Counter, Levels, Walk, make, play, play_solo, same, stored

TEAMS = partial(
    Agents,
    {"a": [(0, 2, "terminated")], "b": [(0, 5, "truncated")]},
    groups={"red": ["a"], "blue": ["b"]},
    masks=True,
)
WALKS = [partial(Walk, source=x) for x in ("own", "private", "space", "numpy.random", "random")]


@pytest.mark.parametrize(
    ("env", "steps", "settings"),
    [
        (WALKS, 0, {}),
        (WALKS, 3, {}),
        (WALKS, 5, {}),
        (WALKS, 43, {}),
        (WALKS, 43, {"workers": 1}),
        ("Taxi-v4", 230, {}),
        ("LunarLander-v3", 150, {}),
        ("Hopper-v5", 70, {}),
        ("ALE/Breakout-v5", 330, {}),
        ("mpe/simple_spread-v4", 30, {}),
        (TEAMS, 8, {}),
        (TEAMS, 8, {"episode_ends": "group"}),
    ],
)
def test_a_restored_batch_goes_on_as_if_never_stopped(env, steps, settings):
    with make(env, **settings) as envs, make(env, **settings | {"workers": 0}) as resumed:
        play(envs, steps)
        assert resumed.restore(stored(envs.snapshot()), spawn(9))
        assert same(play(envs, 40, seed=1), play(resumed, 40, seed=1))


@pytest.mark.parametrize("workers", [0, 1])
def test_an_attribute_is_replayed_at_the_step_where_it_was_set(workers):
    with make(Walk, 2) as envs, make(Walk, 2, workers=workers) as resumed:
        for speed, steps in ((2.0, 6), (np.float32(3), 2), (4.0, 0)):
            envs.set_attr("speed", speed)
            play(envs, steps)
        assert resumed.restore(stored(envs.snapshot()), spawn(9))
        assert resumed.call("speed") == [4.0, 4.0]
        assert same(play(envs, 9), play(resumed, 9))


def test_a_replay_that_strays_is_noticed():
    envs, resumed = (make(partial(Walk, source="clock")) for _ in range(2))
    play(envs, 3)
    assert not resumed.restore(stored(envs.snapshot()), spawn(0))
    assert resumed.frames["agent"].first.all() and resumed.call("t") == [0]


@pytest.mark.parametrize("borrowed", [False, True])
def test_without_replay_no_episode_is_played_twice(borrowed):
    def build():
        return make(Walk()) if borrowed else make(Walk, replay_actions=False)

    envs, resumed = build(), build()
    before = play_solo(envs, 22)[0]
    assert not resumed.restore(stored(envs.snapshot()), spawn(0))
    assert resumed.call("age") == [0]
    after = play_solo(resumed, 22)[0]
    assert set(before.view.obs.ravel()).isdisjoint(after.view.obs.ravel())


def test_options_and_attributes_survive_a_restore_that_starts_anew():
    envs, resumed = (
        make(Levels, reset_options={"level": 2}, replay_actions=False) for _ in range(2)
    )
    envs.set_attr("bonus", 5)
    resumed.restore(stored(envs.snapshot()), spawn(0))
    assert resumed.frames["agent"].view.obs.ravel().tolist() == [0, 2, 5]


def test_an_attribute_that_cannot_be_stored_is_named():
    envs = make(Counter)
    envs.set_attr("hook", print)
    with pytest.warns(UserWarning, match="'hook' again after resuming"):
        assert not make(Counter).restore(stored(envs.snapshot()), spawn(0))


def test_an_endless_episode_stops_keeping_its_actions(monkeypatch):
    monkeypatch.setattr(copies, "LOG_BYTES", 80)
    envs = make(partial(Counter, None))
    play(envs, 10)
    assert envs.snapshot().arrays["actions.0"].nbytes == 80
    play(envs, 1)
    assert envs.snapshot().arrays == {}
    assert not envs.restore(stored(envs.snapshot()), spawn(0))


def test_stored_values_keep_their_types():
    value = {1: (2**100, [None, "x", -np.inf]), "a": np.uint8([[1, 2]]), "b": np.float32(0.1)}
    assert repr(decode(encode(value))) == repr(value)
