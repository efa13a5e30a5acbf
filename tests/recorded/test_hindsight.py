import functools
import itertools

import gymnasium
import gymnasium_robotics
import numpy as np
import pytest

import canter
from benchmarks.bit_flipping import BitFlipping
from canter.recorded.hindsight import relabel
from canter.spaces.group import Group
from tests.recorded.episodes import play
from tests.training.runs import assert_same_run, at_step, press_ctrl_c, resume, saved, train

BITS = {
    "env": {"id": "benchmarks.bit_flipping:BitFlipping", "kwargs": {"bits": 10}, "num_envs": 8},
    "algorithm": {
        "name": "dqn",
        "hindsight": 8,
        "network": {"hidden": [64]},
        "gamma": 0.9,
        "n_steps": 1,
        "tau": 0.05,
        "learning_rate": 0.005,
        "minibatch_size": 64,
        "rollout_steps": 8,
        "updates_per_step": 0.5,
        "warm_up_steps": 256,
    },
    "steps": 6_400,
    "workers": 0,
    "evaluation": {"episodes": 48, "every_steps": 3_200},
}


def call(env, name, *args):
    return env.get_wrapper_attr(name)(*args)


def retold(env, choose, copies):
    group = Group(env.observation_space, env.action_space)
    (episode,) = canter.Dataset(play(env, choose, 1)).steps(group)
    return episode, relabel(episode, copies, functools.partial(call, env), np.random.default_rng(0))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return train(BITS, tmp_path_factory.mktemp("whole"))


def test_a_copy_ends_where_its_goal_is_first_reached():
    flips = itertools.chain([0, 1, 2, 2], itertools.count(3))
    episode, copies = retold(BitFlipping(8), lambda _: next(flips), 8)
    # The fourth flip goes back to where the second led.
    assert [len(copy.reward) for copy in copies] == [1, 2, 3, 2, 5, 6, 7, 8]
    for copy in copies:
        steps, goal = len(copy.reward), copy.next_view.obs["achieved_goal"][-1]
        assert copy.reward.tolist() == [-1] * (steps - 1) + [0]
        assert copy.terminated.tolist() == [False] * (steps - 1) + [True]
        assert all((x.obs["desired_goal"] == goal).all() for x in (copy.view, copy.next_view))
        np.testing.assert_equal(
            copy.view.obs["observation"], episode.view.obs["observation"][:steps]
        )


def test_a_copy_bootstraps_where_a_goal_does_not_end_the_episode():
    gymnasium.register_envs(gymnasium_robotics)
    with gymnasium.make("PointMaze_Open-v3", max_episode_steps=60) as env:
        _, copies = retold(env, lambda _: np.float32([0.3, 0]), 4)
    for copy in copies:
        goals = copy.next_view.obs["achieved_goal"], copy.view.obs["desired_goal"]
        np.testing.assert_equal(copy.reward, np.linalg.norm(np.subtract(*goals), axis=-1) <= 0.45)
        assert copy.truncated[-1] and not copy.terminated.any()
    assert set(copies[-1].reward) == {0, 1}


def test_rewards_that_a_wrapper_has_changed_are_refused():
    env = gymnasium.wrappers.TransformReward(BitFlipping(8), lambda reward: 10 * reward)
    with pytest.raises(canter.InputError, match="gives -1 for a step that paid -10"):
        retold(env, lambda _: 0, 1)


def test_a_rescaled_reward_that_is_paid_only_once_is_refused():
    env = gymnasium.wrappers.TransformReward(BitFlipping(8), lambda reward: 10 * (reward + 1))
    env.compute_reward = lambda *goals: env.unwrapped.compute_reward(*goals) + 1
    with pytest.raises(canter.InputError, match="gives 1 for a step that paid 10"):
        retold(env, lambda obs: (obs["achieved_goal"] != obs["desired_goal"]).argmax(), 1)


def test_hindsight_finds_goals_that_chance_would_not(whole):
    assert whole.result.evaluation.success_rate > 0.9


def test_returns_and_counts_are_those_of_the_real_episodes(whole):
    assert whole.result.updates == (6_400 - 256) / 2
    evaluation = whole.result.evaluation
    assert all(
        -x in (n - 1, n) for x, n in zip(evaluation.returns, evaluation.lengths, strict=True)
    )


def test_episodes_that_await_relabelling_survive_a_resume(whole):
    train(BITS, callbacks=at_step(64 * 3, press_ctrl_c))
    assert len(saved().arrays["experience/running/reward"])
    resume()
    assert_same_run("run", whole)


def test_recorded_failures_teach_success_with_hindsight():
    env = BitFlipping(10)
    env.action_space.seed(0)
    episodes = play(env, lambda _: env.action_space.sample(), 400)
    algorithm = canter.BC(hindsight=8, network={"hidden": [64]}, learning_rate=0.005)
    run = train(BITS | {"algorithm": algorithm, "steps": 2_000}, dataset=episodes)
    assert run.result.evaluation.success_rate > 0.8


@pytest.mark.parametrize("env", ["CartPole-v1", "canter/CartPole-v1"])
def test_an_environment_without_goals_is_refused(env):
    with pytest.raises(canter.InputError, match="needs a Dict observation with 'achieved_goal'"):
        canter.train(env, canter.DQN(hindsight=8), workers=0)
