from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from canter.envs.contract import Episode
from canter.errors import EnvError, InputError
from canter.spaces.trees import tree_map
from tests.envs.samples import Counter, Levels, OneBuffer, Scripted, make, play_solo

NOTHING = {"agent": np.zeros((1, 1), np.int32)}
either_place = pytest.mark.parametrize("workers", [0, 1])


@either_place
def test_rows_hold_the_true_final_observation_even_from_a_reused_buffer(workers):
    with make([partial(OneBuffer, 2), partial(OneBuffer, 3, True)], workers=workers) as envs:
        rows, episodes = play_solo(envs, 6)
    assert rows.view.obs[..., 0, 0].T.tolist() == [[0, 1, 0, 1, 0, 1], [0, 1, 2, 0, 1, 2]]
    assert (rows.next_view.obs == rows.view.obs + 1).all()
    assert (rows.first == (rows.view.obs[..., 0] == 0)).all()
    assert np.argwhere(rows.terminated[..., 0]).tolist() == [[1, 0], [3, 0], [5, 0]]
    assert np.argwhere(rows.truncated[..., 0]).tolist() == [[2, 1], [5, 1]]
    assert rows.acted.all() and rows.alive.all() and (rows.reward == 1).all()
    assert episodes == [Episode(copy, 2.0 + copy, 2 + copy, {}) for copy in (0, 1, 0, 0, 1)]


@either_place
def test_an_inactive_copy_stands_still(workers):
    with make(Counter, 2, workers=workers) as envs:
        frame, actions = envs.frames["agent"], {"agent": np.zeros((2, 1), int)}
        envs.step(actions)
        envs.step(actions, np.array([True, False]))
        assert frame.view.obs.ravel().tolist() == [2, 1]
        assert frame.acted.ravel().tolist() == [True, False]
        assert frame.reward.ravel().tolist() == [1, 0]
        assert envs.step(actions) == [Episode(0, 3.0, 3, {})]
        assert frame.view.obs.ravel().tolist() == [0, 2]


@pytest.mark.parametrize("dtype", [np.float16, np.float64, bool, np.int64, np.uint8])
def test_observations_keep_the_type_of_their_space(dtype):
    env = Scripted(spaces.Box(0, 1, (2,), dtype), [1, 0], [{"obs": np.array([0.0, 1.0])}])
    rows, _ = play_solo(make(env), 2)
    assert rows.view.obs.dtype == dtype
    assert rows.view.obs[:, 0, 0].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_whole_numbers_that_may_pass_32_bits_are_held_as_floats(dtype):
    milliseconds = np.array([1_700_000_000_001], dtype)
    envs = make(Scripted(spaces.Dict(at=spaces.Box(0, 2**62, (1,), dtype)), {"at": milliseconds}))
    assert envs.groups["agent"].observation_space["at"] == spaces.Box(0, 2**62, (1,), float)
    assert play_solo(envs, 1)[0].next_view.obs["at"].item() == 1_700_000_000_001


def test_the_order_of_keys_is_irrelevant():
    space = spaces.Dict(a=spaces.Discrete(3, start=-1), b=spaces.Tuple([spaces.MultiBinary(1)]))
    env = Scripted(space, {"a": -1, "b": ([0],)}, [{"obs": {"b": ([1],), "a": 1}}])
    rows, _ = play_solo(make(env), 2)
    assert tree_map(lambda x: x.ravel().tolist(), rows.view.obs) == {"a": [-1, 1], "b": ([0, 1],)}


@pytest.mark.parametrize(
    ("space", "value", "fault"),
    [
        (spaces.Box(0, 1, (2,)), np.float32([0, np.nan]), "holds nan"),
        (spaces.Box(0, 1, (2,)), np.array([0, 1e39]), "holds 1e\\+39"),
        (spaces.Box(0, 1, (2,), float), np.array([1e40, -1e40]), "holds 1e\\+40, .* float32"),
        (spaces.Box(0, 1, (1, 1), float), [[-1e40]], "holds -1e\\+40, .* float32"),
        (spaces.Box(0, 1, (9, 9)), np.full((9, 9), np.inf, np.float32), "holds inf"),
        (spaces.Box(0, 1, (2,)), np.float32([0]), r"has the shape \(1,\), not \(2,\)"),
        (spaces.Box(0, 1, (2,)), None, "is None"),
        (spaces.Box(0, 9, (2,), np.uint8), [0, 0.5], "holds 0.5, which is not a value of uint8"),
        (spaces.Box(0, 9, (2,), np.uint8), [0, 256], "holds 256"),
        (spaces.Discrete(3, start=-1), 2, "holds 2, which is out of range"),
        (spaces.MultiDiscrete([2, 3]), [2, 2], "holds 2, which is out of range"),
    ],
)
def test_a_bad_observation_names_its_copy_and_field(space, value, fault):
    good = partial(Scripted, spaces.Dict(x=space), {"x": np.zeros(space.shape, space.dtype)})
    envs = make([good, partial(good, [{"obs": {"x": value}}])])
    with pytest.raises(EnvError, match=f"Copy 1 of the environment: obs.x {fault}"):
        play_solo(envs, 1)


class Tensor:
    def item(self):
        return 0.5


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return np.array([0.5])


@pytest.mark.parametrize(
    "reward", [0.5, np.float16(0.5), np.float32(0.5), np.array([0.5]), Tensor(), ArrayLike()]
)
def test_any_single_number_is_a_reward(reward):
    rows, (episode,) = play_solo(make(Scripted(steps=[{"reward": reward, "end": np.True_}])), 1)
    assert rows.reward.item() == episode.total_reward == 0.5
    assert type(episode.total_reward) is float


@pytest.mark.parametrize("reward", [np.nan, -np.inf, 1e39, np.ones(2), None, "high"])
def test_a_bad_reward_names_its_copy(reward):
    with pytest.raises(EnvError, match="Copy 0 of the environment: The reward"):
        make(Scripted(steps=[{"reward": reward}])).step(NOTHING)


def test_each_action_is_a_new_value_that_its_space_contains():
    space = spaces.Dict(
        choice=spaces.Discrete(3, start=-1),
        parts=spaces.Tuple([spaces.Box(-0.1, 0.1, (1,), float), spaces.Box(-10, 10, (2,), int)]),
    )
    env = Scripted(actions=space)
    envs = make(env)
    for sign in (1, -1):
        parts = sign * np.float32([[[0.1]]]), sign * np.float32([[[9.8, 0.2]]])
        envs.step({"agent": {"choice": np.int32([[sign]]), "parts": parts}})
    assert all(action in space and type(action["choice"]) is np.int64 for action in env.seen)
    assert [(x["choice"], *map(list, x["parts"])) for x in env.seen] == [
        (1, [0.1], [10, 0]),
        (-1, [-0.1], [-10, 0]),
    ]


def test_actions_without_an_agent_axis_are_refused():
    with pytest.raises(InputError, match=r"action has the shape \(2,\), not \(2, 1\)"):
        make(Counter, 2).step({"agent": np.zeros(2, int)})


def test_numbers_in_info_are_summed_and_the_last_is_kept():
    steps = [
        {"info": {"hit": True, "cost": {"fuel": np.float32(2)}, "name": "x", "gap": np.nan}},
        {"info": {"hit": np.False_, "cost": {"fuel": np.array([3])}, "path": np.ones(2)}},
        {"info": {"is_success": True, "cost": {"fuel": np.inf}}, "end": True},
    ]
    _, episodes = play_solo(make(Scripted(steps=steps)), 6)
    expected = {"hit": 1, "cost.fuel": 5, "is_success": 1}
    expected |= {"hit.last": 0, "cost.fuel.last": 3, "is_success.last": 1}
    assert [episode.info for episode in episodes] == [expected, expected]


@either_place
def test_given_has_the_flags_and_the_keys_that_were_asked_for(workers):
    ending = partial(Scripted, steps=[{"cut": True, "info": {"cost": {"fuel": 2}, "name": "x"}}])
    with make([Scripted, ending], workers=workers, info_keys=["cost.fuel", "name"]) as envs:
        play_solo(envs, 1)
        given = envs.given()
    assert given.info == {"cost.fuel": [None, 2], "name": [None, "x"]}
    assert given.reset.tolist() == given.truncated["agent"].tolist() == [False, True]
    assert {key: x.tolist() for key, x in given.terminated.items()} == {"agent": [False, False]}


@either_place
def test_options_reach_every_reset_and_attributes_every_copy(workers):
    with make(Levels, 2, workers=workers, reset_options={"level": 2}, time_limit=2) as envs:
        envs.set_attr("bonus", 5)
        rows, _ = play_solo(envs, 5)
        assert envs.call("bonus") == [5, 5]
        assert envs.call("imported", name="jax.nothing") == [False, False]
        with pytest.raises(InputError, match=r"no attribute 'bonuz'. Did you mean 'bonus'"):
            envs.call("bonuz")
        assert envs.call("t") == [1, 1]
    assert (rows.view.obs[..., 1] == 2).all() and (rows.next_view.obs[..., 2] == 5).all()


def test_wrappers_apply_inside_the_frame_skip_and_the_time_limit_counts_the_agents_steps():
    wrappers = [{"name": "ClipReward", "kwargs": {"max_reward": 0.25}}, "FlattenObservation"]
    envs = make(Counter, kwargs={"length": 99}, wrappers=wrappers, frame_skip=2, time_limit=3)
    rows, episodes = play_solo(envs, 3)
    assert rows.next_view.obs.ravel().tolist() == [2, 4, 6]
    assert rows.truncated.ravel().tolist() == [False, False, True]
    assert episodes == [Episode(0, 1.5, 3, {})]


def test_a_wrapper_sees_the_time_limit():
    rows, _ = play_solo(make("CartPole-v1", wrappers=["TimeAwareObservation"], time_limit=3), 4)
    assert rows.next_view.obs[:, 0, 0, -1].tolist() == [1, 2, 3, 1]
    assert rows.truncated.ravel().tolist() == [False, False, True, False]


def test_a_time_limit_replaces_the_one_of_an_id():
    assert [x.length for x in play_solo(make("Pendulum-v1", time_limit=210), 210)[1]] == [210]


def test_text_is_refused_with_the_line_that_drops_it():
    space = spaces.Dict(x=spaces.Discrete(2), more=spaces.Dict(goal=spaces.Text(5)))
    env = partial(Scripted, space, {"x": 1, "more": {"goal": "go"}})
    with pytest.raises(InputError, match=r"env: \{drop_observations: \[more.goal\]\}"):
        make(env)
    with pytest.raises(InputError, match=r"no key 'mor'. Did you mean 'more'"):
        make(env, drop_observations=["mor"])
    rows, _ = play_solo(make(env, drop_observations=["more"]), 1)
    assert tree_map(np.ndarray.item, rows.view.obs) == {"x": 1}


@pytest.mark.parametrize(
    ("wrapper", "setting"),
    [("NormalizeObservation", "normalize_observations"), ("NormalizeReward", "normalize_rewards")],
)
def test_gymnasiums_normalizers_are_refused(wrapper, setting):
    with pytest.raises(InputError, match=setting):
        make(lambda: gymnasium.Wrapper(getattr(gymnasium.wrappers, wrapper)(Counter())))
    with pytest.raises(InputError, match=setting):
        make(Counter, wrappers=[wrapper])


class FourValues(Counter):
    def step(self, action):
        return self.observe(), 0.0, False, {}


class NoSeed(Counter):
    def reset(self):
        return self.observe()


class NoInfo(Counter):
    def reset(self, seed=None):
        return self.observe()


@pytest.mark.parametrize("env", [FourValues, NoSeed, NoInfo])
@pytest.mark.parametrize("time_limit", [None, 5])
def test_the_old_interface_is_named_with_its_cure(env, time_limit):
    with pytest.raises(InputError, match=r"old `gym` interface.*Port it to Gymnasium"):
        make(env, time_limit=time_limit).step(NOTHING)


def test_only_what_canter_built_is_closed_and_only_once():
    borrowed, built = Counter(), Counter()
    for envs in (make(borrowed), make(lambda: built)):
        envs.close()
        envs.close()
    assert (borrowed.closed, built.closed) == (0, 1)


def test_copies_with_different_spaces_are_refused():
    with pytest.raises(InputError, match="same agents, spaces and masks, but copy 1"):
        make([Counter, Levels])


@either_place
def test_unfinished_episodes_are_reported_as_far_as_they_have_got(workers):
    paying = partial(Scripted, steps=[{"reward": 2, "info": {"fuel": 3}}])
    ending = partial(Scripted, steps=[{"reward": 1}, {"end": True, "info": {"fuel": 1}}])
    with make([ending, paying], workers=workers) as envs:
        play_solo(envs, 2)
        fuel = {"fuel": 6, "fuel.last": 3}
        assert envs.unfinished() == [Episode(0, 0, 0, {}), Episode(1, 4, 2, fuel)]
