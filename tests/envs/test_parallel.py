from functools import partial

import numpy as np
import pytest
from gymnasium import spaces

from canter.envs.contract import Episode
from canter.errors import EnvError, InputError
from tests.envs.samples import Agents, make, number, play

FOREVER = [(0, 99, None)]
A_THEN_B = {"a": [(0, 2, "terminated")], "b": [(0, 5, "truncated")]}
COLOURS = {"red": ["a"], "blue": ["b"]}
either_place = pytest.mark.parametrize("workers", [0, 1])


def column(array, copy=0):
    return array[:, copy, 0].astype(int).ravel().tolist()


def watch(envs, steps):
    """Return what was given at each step."""
    return [play(envs, 1) and envs.given() for _ in range(steps)]


@either_place
def test_a_root_flag_alone_decides_the_reset(workers):
    lives = {"brief": [(t, t + 1, "terminated") for t in range(9)], "lasting": FOREVER}
    both = [partial(Agents, lives, root=(limit, "truncated")) for limit in (4, 6)]
    with make(both, workers=workers, episode_ends="any") as envs:
        given = watch(envs, 6)
        assert envs.frames["lasting"].view.obs.ravel().tolist() == [2, 0]
        envs.reset()
        rows, episodes = play(envs, 6)
    assert np.argwhere([x.reset for x in given]).tolist() == [[3, 0], [5, 1]]
    assert all((x.truncated["__all__"] == x.reset).all() for x in given)
    assert all(x.terminated["brief"].all() and not x.truncated["lasting"].any() for x in given)
    assert rows["brief"].terminated.all() and rows["brief"].first.all()
    assert column(rows["lasting"].truncated) == [0, 0, 0, 1, 0, 0]
    assert column(rows["lasting"].next_view.obs) == [1, 2, 3, 4, 1, 2]
    assert [(x.copy, x.total_reward, x.length) for x in episodes] == [(0, 4, 4), (1, 6, 6)]


def test_a_root_that_terminates_terminates_everyone():
    rows, _ = play(make(Agents({"a": FOREVER}, root=(2, "terminated"))), 2)
    assert column(rows["a"].terminated) == [0, 1] and not rows["a"].truncated.any()


@either_place
def test_any_resets_at_the_first_end_and_invents_no_root(workers):
    both = [partial(Agents, {"a": [(0, n, "terminated")], "b": FOREVER}) for n in (4, 6)]
    with make(both, workers=workers, episode_ends="any") as envs:
        given = watch(envs, 6)
        frame = envs.frames["b"]
        assert frame.view.obs.ravel().tolist() == [2, 0]
        assert frame.truncated.ravel().tolist() == [False, True] and not frame.terminated.any()
    assert np.argwhere([x.reset for x in given]).tolist() == [[3, 0], [5, 1]]
    assert all(set(x.terminated) == set(x.truncated) == {"a", "b"} for x in given)
    assert not any(x.truncated["b"].any() for x in given)


@either_place
def test_all_waits_for_the_last_agent(workers):
    with make(partial(Agents, A_THEN_B), 2, workers=workers) as envs:
        rows, episodes = play(envs, 6)
    a, b = rows["a"], rows["b"]
    assert column(a.acted, 1) == column(a.alive, 1) == column(a.reward, 1) == [1, 1, 0, 0, 0, 1]
    assert column(a.terminated, 1) == [0, 1, 0, 0, 0, 0] and not a.truncated.any()
    assert column(b.truncated, 1) == [0, 0, 0, 0, 1, 0] and not b.terminated.any()
    assert column(b.next_view.obs, 1) == [1, 2, 3, 4, 5, 1]
    info, returns = {"t": 9.0, "t.last": 3.5}, {"a": 2, "b": 5}
    assert episodes == [Episode(copy, 3.5, 5, info, returns=returns) for copy in (0, 1)]


@either_place
@pytest.mark.parametrize("group_flags", [False, True])
def test_a_group_resets_alone(workers, group_flags):
    env = partial(Agents, A_THEN_B, groups=COLOURS, group_flags=group_flags)
    with make(env, 2, workers=workers, episode_ends="group") as envs:
        rows, episodes = play(envs, 6)
        given = envs.given()
    assert column(rows["red"].view.obs, 1) == [0, 1, 0, 1, 0, 1]
    assert column(rows["blue"].view.obs, 1) == [0, 1, 2, 3, 4, 0]
    assert column(rows["blue"].first, 1) == [1, 0, 0, 0, 0, 1]
    ends = [(x.group, x.total_reward, x.length) for x in episodes if x.copy == 1]
    assert ends == [("red", 2, 2), ("red", 2, 2), ("blue", 5, 5), ("red", 2, 2)]
    assert given.group_reset["red"].all() and not (given.group_reset["blue"] | given.reset).any()
    assert set(given.terminated) == {"a", "b", *(COLOURS if group_flags else ())}


def test_agents_leave_join_and_return_with_their_masks():
    lives = {
        "p_0": [(0, 2, "terminated"), (4, 6, "truncated")],
        "p_1": [(0, 6, "truncated")],
        "p_2": [(3, 5, None)],
    }
    envs = make(Agents(lives, masks=True), info_keys=["t"])
    rows = play(envs, 6)[0]["p"]
    assert rows.acted[:, 0].T.tolist() == [[1, 1, 0, 0, 1, 1], [1] * 6, [0, 0, 0, 1, 1, 0]]
    assert np.argwhere(rows.first[:, 0]).tolist() == [[0, 0], [0, 1], [3, 2], [4, 0]]
    assert np.argwhere(rows.truncated[:, 0]).tolist() == [[4, 2], [5, 0], [5, 1]]
    assert rows.view.mask[4, 0].tolist() == [[1, 0, 1]] * 3
    assert rows.view.mask[~rows.alive].all()
    assert envs.given().info == {"t": [{"p_0": 6, "p_1": 6}]}


def test_a_time_limit_truncates_the_whole_copy():
    rows, episodes = play(make(Agents({"a": FOREVER}), time_limit=2), 4)
    assert column(rows["a"].truncated) == [0, 1, 0, 1] and len(episodes) == 2


class Unlike(Agents):
    def action_space(self, agent):
        return spaces.Discrete(2 if agent == "red_1" else 3)


def test_agents_are_grouped_by_name_and_spaces():
    lives = dict.fromkeys(["red_0", "red_1", "red_2", "blue_0"], FOREVER)
    groups = {name: group.agents for name, group in make(Unlike(lives)).groups.items()}
    assert groups == {"red": ("red_0", "red_2"), "red-2": ("red_1",), "blue": ("blue_0",)}
    with pytest.raises(InputError, match="same spaces"):
        make(Unlike(lives, groups={"all": list(lives)}))
    with pytest.raises(InputError, match="exactly once"):
        make(Unlike(lives, groups={"some": ["red_0"]}))
    with pytest.raises(InputError, match="declares `groups"):
        make(Unlike(lives), episode_ends="group")


def test_a_bad_observation_names_its_agent():
    class Blind(Agents):
        def observe(self, agents):
            return {agent: number(np.nan) for agent in agents}, {}

    with pytest.raises(EnvError, match=r"Copy 0 .* agent 'a': obs holds nan"):
        make(Blind(A_THEN_B))


def test_pettingzoos_own_environments_run_by_id():
    with make("mpe/simple_speaker_listener-v4", 2, workers=1) as envs:
        rows, episodes = play(envs, 25)
    assert {name: x.view.obs.shape[1:] for name, x in rows.items()} == {
        "speaker": (2, 1, 3),
        "listener": (2, 1, 11),
    }
    totals = sum(x.reward.sum(axis=(0, 2)) for x in rows.values()) / 2
    assert [x.total_reward for x in episodes] == pytest.approx(totals)
    assert all(x.truncated[-1].all() and not x.truncated[:-1].any() for x in rows.values())


def test_an_unfinished_episode_has_the_mean_of_its_agents():
    envs = make(Agents({"a": [(0, 1, "terminated")], "b": [(0, 9, "truncated")]}))
    play(envs, 3)
    assert envs.unfinished() == [
        Episode(0, 2, 3, {"t": 3.5, "t.last": 2}, returns={"a": 1, "b": 3})
    ]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("separate", {"a": ("a",), "b": ("b",), "c": ("c",)}),
        ({"x": ["c", "a"], "y": ["b"]}, {"x": ("c", "a"), "y": ("b",)}),
    ],
)
def test_a_spec_regroups_agents_and_the_declared_groups_flags_still_count(groups, expected):
    lives = {"a": [(0, 2, "terminated")], "b": FOREVER, "c": FOREVER}
    env = Agents(lives, groups={"red": ["a", "b"], "blue": ["c"]}, group_flags=True)
    envs = make(env, groups=groups, episode_ends="any")
    assert {name: group.agents for name, group in envs.groups.items()} == expected
    rows, _ = play(envs, 2)
    terminated = {
        agent: rows[name].terminated[1, 0, place]
        for name, agents in expected.items()
        for place, agent in enumerate(agents)
    }
    assert terminated == {"a": True, "b": True, "c": False}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": {"x": ["a"]}}, "`env.groups`.* exactly once"),
        ({"groups": {"x": ["a", "b"], "y": ["b"]}}, "exactly once"),
        ({"groups": "separate", "episode_ends": "group"}, "can't change them"),
    ],
)
def test_wrong_groups_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make(Agents(A_THEN_B, groups={"all": ["a", "b"]}), **settings)
