import contextlib
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

from canter.batch import make_envs
from canter.errors import EnvError, InputError
from canter.seeds import spawn
from tests.envs.samples import (
    Counter,
    Faulty,
    Levels,
    OneBuffer,
    Scripted,
    Walk,
    make,
    play,
    play_solo,
    same,
    stored,
)

every_mode = pytest.mark.parametrize("mode", AutoresetMode)


@every_mode
@pytest.mark.parametrize("wrap", [VectorWrapper, lambda env: env])
def test_a_reset_is_never_a_row(mode, wrap):
    envs = make(wrap(SyncVectorEnv([Counter, partial(Counter, 2)], autoreset_mode=mode)))
    rows, episodes = play_solo(envs, 20)
    assert (rows.next_view.obs == rows.view.obs + 1)[rows.acted].all()
    assert (rows.first == (rows.view.obs[..., 0] == 0)).all()
    assert (rows.acted == rows.alive).all() and (rows.reward == rows.acted).all()
    assert {(x.copy, x.length, x.total_reward) for x in episodes} == {(0, 3, 3), (1, 2, 2)}
    assert len(episodes) == rows.terminated.sum() >= 12


@every_mode
@pytest.mark.parametrize("wrap", [VectorWrapper, lambda env: env])
def test_a_reused_buffer_changes_no_row(mode, wrap):
    vector = SyncVectorEnv([partial(OneBuffer, 3, True)], autoreset_mode=mode, copy=False)
    rows, _ = play_solo(make(wrap(vector)), 3)
    assert rows.view.obs.ravel().tolist() == [0, 1, 2]
    assert rows.next_view.obs.ravel().tolist() == [1, 2, 3]


class OneInfo(OneBuffer):
    def reset(self, *, seed=None, options=None):
        self.info = getattr(self, "info", {})
        self.info["t"] = 0
        return super().reset(seed=seed)[0], self.info

    def step(self, action):
        self.info["t"] += 1
        return *super().step(action)[:4], self.info


def test_what_a_reset_in_another_process_overwrites_is_kept():
    factories = [partial(OneInfo, 3, True), lambda: gymnasium.Wrapper(OneInfo(3, True))]
    vector = AsyncVectorEnv(factories, context="spawn", autoreset_mode=AutoresetMode.SAME_STEP)
    with contextlib.closing(vector):
        rows, episodes = play_solo(make(VectorWrapper(vector)), 4)
    assert rows.next_view.obs[:, :, 0, 0].T.tolist() == [[1, 2, 3, 1]] * 2
    assert [episode.info["t.last"] for episode in episodes] == [3, 3]


def test_an_attribute_like_a_normalisers_and_an_info_that_cannot_be_copied_are_let_be():
    class Locked(Counter):
        obs_rms = 0.5

        def step(self, action):
            return *super().step(action)[:4], {"lock": threading.Lock()}

    vector = SyncVectorEnv([Locked] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
    rows, _ = play_solo(make(vector), 4)
    assert rows.next_view.obs[:, :, 0, 0].T.tolist() == [[1, 2, 3, 1]] * 2


@every_mode
@pytest.mark.parametrize("factory", [Walk, partial(gymnasium.make, "Taxi-v4", max_episode_steps=4)])
def test_results_equal_those_of_canters_own_copies(mode, factory):
    vector = make(SyncVectorEnv([factory] * 3, autoreset_mode=mode), info_keys=["x", "prob"])
    own = make(factory, 3, info_keys=["x", "prob"])
    assert same(play(vector, 20), play(own, 20))
    assert vector.given().info == own.given().info


def test_an_asynchronous_one_gives_the_same_and_takes_options_and_attributes():
    with contextlib.closing(AsyncVectorEnv([Levels] * 2, context="spawn")) as env:
        both = [make(x, 2, reset_options={"level": 2}) for x in (env, Levels)]
        for envs in both:
            envs.set_attr("bonus", 5)
        assert same(*(play(envs, 7) for envs in both))
        assert both[0].call("bonus") == [5, 5]
        both[0].close()
        assert not env.closed


def test_a_batched_class_loses_one_row_to_each_reset():
    envs = make(lambda: gymnasium.make_vec("CartPole-v1", 3), 8, workers=None)
    rows, episodes = play_solo(envs, 100)
    assert envs.num_envs == 3
    assert (rows.acted[1:] == ~rows.terminated[:-1]).all()
    assert all(x.total_reward == x.length >= 8 for x in episodes) and len(episodes) > 3


def test_an_inactive_copy_is_hidden_until_its_next_episode():
    envs = make(SyncVectorEnv([Counter] * 2))
    envs.step({"agent": np.zeros((2, 1), int)}, np.array([True, False]))
    rows, episodes = play_solo(envs, 5)
    assert rows.acted[:, 1, 0].tolist() == [0, 0, 1, 1, 1]
    assert [(x.copy, x.length) for x in episodes] == [(0, 3), (0, 3), (1, 3)]


def test_a_restore_starts_new_episodes_with_the_same_attributes():
    envs, resumed = (make(SyncVectorEnv([Levels])) for _ in range(2))
    envs.set_attr("bonus", 5)
    play(envs, 1)
    assert not resumed.restore(stored(envs.snapshot()), spawn(0))
    assert resumed.frames["agent"].view.obs.ravel().tolist() == [0, 0, 5]


@pytest.mark.parametrize("step", [{"reward": np.nan}, {"obs": 5}])
def test_a_bad_value_names_its_copy(step):
    with pytest.raises(EnvError, match="Copy 1 of the environment"):
        play(make(SyncVectorEnv([Scripted, partial(Scripted, steps=[step])])), 1)


def test_what_cannot_be_honoured_is_refused():
    wrappers = gymnasium.wrappers
    with pytest.raises(InputError, match="normalize_rewards"):
        make(wrappers.vector.NormalizeReward(SyncVectorEnv([Counter])))
    with pytest.raises(InputError, match="normalize_observations"):
        make(SyncVectorEnv([lambda: wrappers.NormalizeObservation(Counter())]))
    with pytest.raises(InputError, match="apply to single copies"):
        make(SyncVectorEnv([Counter]), time_limit=2)
    with pytest.raises(InputError, match=r"AutoresetMode.DISABLED"):
        make(gymnasium.make_vec("CartPole-v1", 2), reset_options={"low": 0})


class Scaled(gymnasium.wrappers.NormalizeReward):
    pass


class Holding(Counter):
    def __init__(self):
        super().__init__()
        self.levels = {"easy": gymnasium.wrappers.NormalizeReward(Counter())}


@pytest.mark.parametrize(
    "build",
    [
        lambda: SyncVectorEnv([lambda: Scaled(Counter())]),
        lambda: AsyncVectorEnv([lambda: gymnasium.Wrapper(Scaled(Counter()))], context="spawn"),
        lambda: gymnasium.wrappers.vector.VectorizeTransformReward(
            SyncVectorEnv([Counter]), gymnasium.wrappers.NormalizeReward
        ),
        Holding,
    ],
)
def test_a_normalizer_is_refused_under_another_name_or_deeper_inside(build):
    with contextlib.closing(build()) as env, pytest.raises(InputError, match="normalize_rewards"):
        make(env)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_atari_gives_scores_and_not_clipped_rewards(mode):
    kwargs = {"game": "space_invaders", "max_num_frames_per_episode": 800, "autoreset_mode": mode}
    with make("ale_py:AtariVectorEnv", 2, kwargs=kwargs) as envs:
        rows, episodes = play_solo(envs, 210)
    assert rows.view.obs.shape[1:] == (2, 1, 4, 84, 84) and rows.view.obs.dtype == np.uint8
    assert rows.reward.max() >= 5 and sorted(x.copy for x in episodes) == [0, 1]
    for episode in episodes:
        assert episode.total_reward == rows.reward[: episode.length, episode.copy].sum()


def test_atari_that_may_clip_is_refused():
    import ale_py

    for env in (ale_py.AtariVectorEnv("pong", 1), gymnasium.make_vec("ALE/Pong-v5", 1)):
        with pytest.raises(InputError, match="reward_clipping=False"):
            make(env)
    assert make(gymnasium.make_vec("ALE/Pong-v5", 1, reward_clipping=False)).num_envs == 1


@every_mode
def test_unfinished_episodes_equal_those_of_canters_own_copies(mode):
    factories = [partial(Walk, 2), Walk]
    vector, own = make(SyncVectorEnv(factories, autoreset_mode=mode)), make(factories)
    wrapped = make(VectorWrapper(SyncVectorEnv(factories, autoreset_mode=mode)))
    for envs in (vector, wrapped, own):
        play(envs, 2)
    assert vector.unfinished() == wrapped.unfinished() == own.unfinished()
    assert [(x.length, len(x.info)) for x in own.unfinished()] == [(0, 0), (2, 2)]


def pair():
    return SyncVectorEnv([Counter] * 2)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (pair(), {"timeout_seconds": 5}, "live instance"),
        (pair, {"timeout_seconds": 5, "workers": 0}, "timeout_seconds"),
        (pair, {"workers": 1, "num_envs": 2}, "`workers`"),
        (pair, {"num_envs": 3}, "has 2 copies, so num_envs can't be 3"),
        (gymnasium.wrappers.vector.DictInfoToList(pair()), {}, "Remove DictInfoToList"),
    ],
)
def test_a_setting_is_never_ignored(env, settings, message):
    with pytest.raises(InputError, match=message):
        make_envs(env, **settings)


def test_a_factory_that_returns_one_vector_env_is_refused_and_leaves_it_open():
    env = pair()
    with make(lambda: env) as envs:
        with pytest.raises(InputError, match="same environment twice"):
            make(lambda: env)
        assert envs.call("closed") == [0, 0]


def test_a_vector_class_gets_the_number_of_copies_by_default():
    with make("gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv", 5, workers=None) as envs:
        assert envs.num_envs == 5


def test_sys_exit_in_a_vector_env_is_an_error():
    with pytest.raises(EnvError, match="exited with code 3"):
        play_solo(make(SyncVectorEnv([lambda: Faulty(1, "exit")])), 3)
