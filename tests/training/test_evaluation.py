"""What a result says, and whether it can be trusted."""

import functools
import itertools

import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.envs.spec import EnvSpec
from canter.training.place import evaluation_place
from canter.training.spec import Spec
from tests.envs.samples import Agents, Counter, number
from tests.envs.test_parallel import A_THEN_B, COLOURS
from tests.probes import Bandit, logged, spy_on, train
from tests.training import runs


class Shop(Counter):
    """Pays `wage` a step. It reports one collision on the way, and its profit at the end."""

    def __init__(self, length=5, wage=100.0):
        super().__init__(length)
        self.wage = wage

    def step(self, action):
        obs, _, terminated, truncated, info = super().step(action)
        info |= {"collision": True} if self.t == 2 else {}
        info |= {"profit": 7.5, "is_success": True} if terminated else {"is_success": False}
        return obs, self.wage, terminated, truncated, info


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return train(
        Shop,
        tmp_path_factory.mktemp("run"),
        transforms=[{"name": "scale_rewards", "scale": 0.1}, "clip_rewards"],
        normalize_rewards=True,
        num_envs=2,
        steps=64,
        evaluation={"episodes": 4, "every_steps": 32},
    )


def test_reported_returns_are_the_environments_own(shop):
    assert logged(shop, "mean_return") == logged(shop, "evaluation/score") == [500, 500]
    evaluation = shop.result.evaluation
    assert (evaluation.returns, evaluation.lengths) == ([500] * 4, [5] * 4)
    assert (evaluation.mean_return, evaluation.std_return, evaluation.score) == (500, 0, 500)


def test_episodes_that_are_all_the_same_one_are_called_so(shop):
    evaluation = shop.result.evaluation
    assert evaluation.identical_episodes
    assert ["All 4 episodes are the same one" in note for note in evaluation.notes] == [True]


class Anywhere(Counter):
    def observe(self):
        return number(self.np_random.random())


def test_equal_returns_from_different_starts_are_different_episodes(shop):
    evaluation = canter.evaluate(shop, Anywhere, episodes=4, workers=0)
    assert (evaluation.returns, evaluation.identical_episodes) == ([3] * 4, False)
    assert evaluation.success_rate is None


def test_short_episodes_count_no_more_often_than_long_ones(shop):
    copies = [lambda: Counter(1), lambda: Counter(100)]
    assert canter.evaluate(canter.load(shop), copies, episodes=10, workers=0).mean_return == 50.5


def test_an_episode_that_never_ends_is_cut_off_at_a_stated_cap():
    evaluation = {"episodes": 3, "max_episode_steps": 40}
    run = train(Shop, "run", kwargs={"length": -1}, num_envs=2, evaluation=evaluation)
    found = run.result.evaluation
    assert (found.returns, found.lengths, found.capped_episodes) == ([4000] * 3, [40] * 3, 3)
    assert found.info["collision"] == 1
    assert "3 of 3 episodes were cut off at the cap of 40 steps" in found.notes[0]


def test_an_episode_that_ends_at_the_cap_was_not_cut_off(shop):
    copies = [lambda: Counter(5), lambda: Counter(6)]
    found = canter.evaluate(canter.load(shop), copies, 2, workers=0, max_episode_steps=5)
    assert (found.lengths, found.capped_episodes) == ([5, 5], 1)


def test_numbers_in_info_are_reported_by_episode_and_can_be_the_target():
    evaluation = {"episodes": 2, "metric": "profit", "every_steps": 224}
    settings = {"kwargs": {"length": 100, "wage": -1.0}, "num_envs": 2, "steps": 2000}
    run = train(Shop, "run", stop_at=7, evaluation=evaluation, **settings)
    assert (run.result.stopped_by, run.result.env_steps) == ("stop_at", 224)
    found = run.result.evaluation
    assert (found.metric, found.score, found.mean_return) == ("profit", 7.5, -100)
    assert (found.info["collision"], found.info["profit"], found.success_rate) == (1, 7.5, 1)
    assert (logged(run, "info/collision"), logged(run, "info/profit")) == ([1], [7.5])
    assert logged(run, "evaluation/score") == [7.5]


@pytest.mark.parametrize(
    "held_out", [{"kwargs": {"wage": -1.0}}, lambda: Shop(1, -1.0)], ids=["changed", "another"]
)
def test_the_result_comes_from_the_held_out_environment(held_out):
    evaluation = {"episodes": 2, "env": held_out, "every_steps": 32}
    settings = {"kwargs": {"length": 1, "wage": 1.0}, "num_envs": 2, "steps": 64}
    run = train(Shop, "run", stop_at=0.5, evaluation=evaluation, **settings)
    assert logged(run, "mean_return") == [1, 1]
    assert (run.result.stopped_by, run.result.evaluation.mean_return) == ("steps", -1)


def test_a_held_out_environment_with_other_spaces_is_refused():
    with pytest.raises(canter.InputError, match="evaluation environment has the observation_space"):
        train(Shop, "run", num_envs=2, evaluation={"env": Bandit})


def test_a_lucky_evaluation_neither_ends_the_run_nor_becomes_its_result():
    wages = itertools.chain([100.0], itertools.repeat(0.0))

    class BeginnersLuck(Counter):
        def step(self, action):
            return self.observe(), next(wages), True, False, {}

    evaluation = {"env": BeginnersLuck, "episodes": 4, "periodic_episodes": 1, "every_steps": 32}
    run = train(Counter, "run", num_envs=2, steps=96, stop_at=50, evaluation=evaluation)
    assert logged(run, "evaluation/mean_return") == [100, 0, 0]
    assert (run.result.stopped_by, run.result.env_steps) == ("steps", 96)
    assert run.result.evaluation.returns == [0] * 4


class Corridor(Counter):
    """Looks the same throughout. The way out, which pays 1, takes each action once in turn."""

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.place += action == self.place
        out = bool(self.place == 2)
        return self.observe(), float(out), out, False, {}

    def observe(self):
        return number(0)


@pytest.mark.parametrize("time_limit", [60, None])
def test_where_only_sampling_gets_out_the_saved_policy_samples_and_says_so(time_limit):
    run = train(Corridor, "run", num_envs=2, steps=128, time_limit=time_limit)
    found = run.result.evaluation
    assert (found.returns, found.deterministic, found.capped_episodes) == ([1] * 4, False, 0)
    assert "The policy samples its actions" in found.notes[-1]
    policy = canter.load(run, seed=0)
    assert {policy.act([0]) for _ in range(30)} == {0, 1}
    assert len({policy.act([0], deterministic=True) for _ in range(30)}) == 1


def test_evaluating_changes_nothing_that_is_learnt():
    class Noisy(Anywhere):
        def __init__(self):
            super().__init__()
            self.action_space = spaces.Discrete(3)

    settings = {"num_envs": 2, "steps": 96, "normalize_observations": True}
    often, seldom = (
        spy_on(Noisy, f"run-{every}", evaluation={"every_steps": every, "episodes": 2}, **settings)
        for every in (32, 1000)
    )
    assert len(logged(often[0], "evaluation/score")) == 3
    np.testing.assert_equal(often[1], seldom[1])


def test_groups_that_end_apart_are_all_in_the_result():
    env = functools.partial(Agents, A_THEN_B, groups=COLOURS)
    run = runs.train(runs.small(env), episode_ends="group", opponent="none", steps=1)
    assert run.result.evaluation.mean_return == 3.5


def test_a_held_out_environment_has_the_runs_time_limit_and_guards():
    home = {"id": "CartPole-v1", "time_limit": 5, "replay_actions": False, "restart": True}
    spec = Spec.parse({"env": home, "evaluation": {"env": "CartPole-v0"}})
    assert evaluation_place(spec).spec == EnvSpec.parse(home | {"id": "CartPole-v0"})
