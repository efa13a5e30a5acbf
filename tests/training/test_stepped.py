"""What reaches an algorithm from environments that are stepped from Python."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import canter
from canter.spaces.actions import ActionCodec
from tests.envs.samples import Counter, number
from tests.probes import Bandit, Spy, logged, spy_on, targets, train


class Jackpot(Counter):
    """Truncates an episode of zeros, then one that pays 100 a step, and so on."""

    steps = 0

    def step(self, action):
        obs, _, terminated, truncated, info = super().step(action)
        self.steps += 1
        return obs, 100.0 * ((self.steps - 1) // 3 % 2), terminated, truncated, info


class BothFlags(Counter):
    def step(self, action):
        obs, reward, terminated, _, info = super().step(action)
        return obs, reward, terminated, terminated, info


@pytest.fixture(scope="module")
def rollouts(tmp_path_factory):
    copies = [lambda: Counter(3, truncate=True), BothFlags, lambda: Jackpot(3, truncate=True)]
    return spy_on(copies, tmp_path_factory.mktemp("run"), {"rollout_steps": 7}, steps=42)[1]


def test_episodes_go_on_across_collections_with_no_reset_among_the_rows(rollouts):
    seen = np.concatenate([x.view.obs[:, 0, 0, 0] for x in rollouts])
    assert seen.tolist() == [t % 3 for t in range(14)]
    assert all((x.next_view.obs == x.view.obs + 1).all() for x in rollouts)


def test_truncation_bootstraps_from_the_final_observation(rollouts):
    rows = targets(rollouts[0], lambda obs: 10 * obs[..., 0], gamma=0.9, gae_lambda=1)
    assert_allclose(rows.target[:3, 0, 0], [1 + 0.9 * 26.2, 1 + 0.9 * 28, 28], rtol=1e-6)


def test_a_step_with_both_flags_does_not_bootstrap(rollouts):
    assert targets(rollouts[0], lambda obs: 100 + 0 * obs[..., 0]).target[2, 1, 0] == 1


def test_a_later_episodes_rewards_stay_out_of_a_truncated_one(rollouts):
    rows = targets(rollouts[0], lambda obs: 0 * obs[..., 0], gamma=0.5, gae_lambda=1)
    assert rows.advantage[:6, 2, 0].tolist() == [0, 0, 0, 175, 150, 100]


class Echo(Counter):
    """Observes its last action, beside a number near 1,000 that repeats every four steps."""

    def __init__(self, heard):
        super().__init__(length=4)
        self.heard = heard
        self.action_space = spaces.Box(np.float32([10, -5]), np.float32([20, 0]))
        self.observation_space = spaces.Dict(
            echo=self.action_space, level=spaces.Box(0, np.inf, (1,))
        )

    def reset(self, *, seed=None, options=None):
        self.action = self.action_space.low
        return super().reset(seed=seed)

    def step(self, action):
        self.heard.append(action)
        self.action = action
        return super().step(action)

    def observe(self):
        return {"echo": self.action, "level": number(1000 + self.t)}


def test_stored_actions_decode_to_what_the_environment_was_given():
    _, rollouts = spy_on(lambda: Echo([]), "run", {"initial_std": 1.0}, num_envs=2, steps=64)
    codec = ActionCodec(Echo([]).action_space)
    assert len(rollouts) == 2
    for rollout in rollouts:
        assert_allclose(codec.decode(np, rollout.action), rollout.next_view.obs["echo"], atol=1e-5)
        # What is stored is the draw itself, since its probability is what PPO compares.
        assert np.abs(rollout.action.parameters).max() > 1


def test_the_collector_the_evaluator_and_act_agree_on_a_raw_observation():
    trained, evaluated = [], []
    run = train(
        lambda: Echo(trained),
        "run",
        {"initial_std": 1e-7, "learning_rate": 1e-12},
        drop_observations=["echo"],
        num_envs=1,
        steps=32,
        evaluation={"env": lambda: Echo(evaluated), "episodes": 1, "deterministic": True},
    )
    policy = canter.load(run)
    acted = [policy.act({"level": number(1000 + t)}) for t in range(4)]
    assert np.ptp(acted, axis=0).max() > 1e-3
    assert_allclose(trained[-4:], acted, atol=1e-5)
    assert_allclose(evaluated[-4:], acted, atol=1e-5)


class OnlyOne(Counter):
    """Like a robot, it can be built once. It notes how far each of its episodes went."""

    built = False

    def __init__(self):
        assert not OnlyOne.built
        OnlyOne.built = True
        super().__init__(length=7)
        self.lengths = []

    def reset(self, *, seed=None, options=None):
        self.lengths += [self.t] if self.t else []
        return super().reset(seed=seed)

    def __deepcopy__(self, memo):
        raise AssertionError("The robot was copied.")


def test_a_live_instance_trains_and_is_evaluated_between_its_episodes(monkeypatch):
    monkeypatch.setattr(OnlyOne, "built", False)
    robot, evaluation = OnlyOne(), {"episodes": 3, "every_steps": 65, "periodic_episodes": 2}
    sizes = {"rollout_steps": 65, "minibatch_size": 64}
    run, rollouts = spy_on(robot, "run", sizes, steps=7 * 65, evaluation=evaluation)
    assert logged(run, "evaluation/mean_return")[:6] == [7] * 6
    assert run.result.evaluation.returns == [7, 7, 7]
    assert (set(robot.lengths), robot.closed) == ({7}, 0)
    # No step of an evaluation is learnt from, and none of training is lost.
    seen = np.concatenate([x.view.obs.ravel() for x in rollouts])
    assert seen.tolist() == [t % 7 for t in range(7 * 65)]
    assert not any(x.truncated.any() for x in rollouts)
    assert run.result.updates == 7
    assert np.isfinite(canter.load(run, "last", parts=[Spy]).value([0]))


class Lottery(Bandit):
    """Pays a draw from its own stream, and notes it."""

    def __init__(self, draws, index):
        self.draws = draws["training" if index < 8 else "evaluation"]

    def pay(self, action):
        self.draws.append(self.np_random.random())
        return self.draws[-1]


def test_no_stream_is_shared_between_seeds_copies_or_uses():
    distinct = []
    for seed in range(5):
        draws = {"training": [], "evaluation": []}
        evaluation = {"episodes": 8, "periodic_episodes": 8, "every_steps": 128}
        env = functools.partial(Lottery, draws)
        run = train(env, f"run-{seed}", num_envs=8, seed=seed, evaluation=evaluation)
        returns = run.result.evaluation.returns
        assert len(draws["training"]) == 128
        assert draws["evaluation"][-8:] == returns
        distinct += [*draws["training"], *set(draws["evaluation"][:-8]), *returns]
    assert len(set(distinct)) == len(distinct) >= 5 * (128 + 8 + 8)


@pytest.mark.parametrize(
    ("wrapper", "setting"),
    [("NormalizeObservation", "normalize_observations"), ("NormalizeReward", "normalize_rewards")],
)
@pytest.mark.parametrize("place", ["training", "evaluation"])
def test_gymnasiums_normalizers_are_refused_before_anything_is_written(
    wrapper, setting, place, tmp_path
):
    envs = {"training": Counter, "evaluation": Counter}
    envs[place] = lambda: getattr(gymnasium.wrappers, wrapper)(Counter())
    with pytest.raises(canter.InputError, match=setting):
        train(envs["training"], "run", num_envs=2, evaluation={"env": envs["evaluation"]})
    assert not (tmp_path / "run").exists()
