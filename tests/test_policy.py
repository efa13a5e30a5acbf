"""A saved policy acts as the one that was trained."""

import json
import subprocess
import sys

import jax
import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import canter
from tests.envs.samples import Counter, number
from tests.probes import LEARN, Cue, logged, train

CUES = np.linspace(1000, 1001, 5, dtype=np.float32)[:, None]


@pytest.fixture(scope="module")
def drifted(tmp_path_factory):
    """A run whose observations jump after ten collections, and its best policy of that time."""
    out, saved = tmp_path_factory.mktemp("run"), []

    def drift(progress):
        if progress.env_steps == 1280:
            progress.envs.set_attr("offset", 5000)
        if progress.env_steps == 1408:
            saved.append(canter.load(out))

    evaluation = {"episodes": 20, "periodic_episodes": 20, "every_steps": 640}
    settings = {"num_envs": 4, "steps": 1920, "checkpoint_every_seconds": 0}
    return train(Cue, out, LEARN, callbacks=[drift], evaluation=evaluation, **settings), *saved


def test_the_best_checkpoint_keeps_the_statistics_of_its_own_time(drifted):
    run, then = drifted
    best, last = canter.load(run), canter.load(run, "last")
    assert (run.result.best_env_steps, run.result.evaluation.mean_return) == (1280, 1)
    assert best.probabilities(CUES).tolist() == then.probabilities(CUES).tolist()
    assert [best.act([1000]), best.act([1001])] == [0, 1]
    assert last.act([1000]) == last.act([1001])


def test_a_new_process_loads_the_same_policy(drifted):
    script = (
        f"import canter, sys; policy, cues = canter.load(sys.argv[1]), {CUES.tolist()}; "
        "print([policy.act(cues).tolist(), policy.probabilities(cues).tolist()])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, drifted[0].path], timeout=120)
    policy = drifted[1]
    assert json.loads(output) == [policy.act(CUES).tolist(), policy.probabilities(CUES).tolist()]


def test_acting_and_evaluating_move_no_statistic(drifted):
    policy = canter.load(drifted[0])
    before = jax.tree.map(np.array, jax.tree.leaves(policy.weights)), policy.probabilities(CUES)
    policy.act(CUES + 1e4)
    assert canter.evaluate(policy, Counter, 4, workers=0).mean_return == 3
    np.testing.assert_equal((jax.tree.leaves(policy.weights), policy.probabilities(CUES)), before)


class Sign(canter.Transform):
    """Shows which side of `middle` a number is on."""

    middle: float = 0.0

    def observe(self, context, obs):
        return context.xp.sign(obs - self.middle)


class Recall(Counter):
    """Shows 9 or 11 and then 10, and pays for saying which came first. Action 2 never pays."""

    def __init__(self):
        super().__init__(length=2)
        self.action_space = spaces.Discrete(3)

    def observe(self):
        if self.t == 0:
            self.cue = self.np_random.integers(2)
        return number(10 if self.t else 9 + 2 * self.cue)

    def step(self, action):
        obs, _, terminated, truncated, info = super().step(action)
        return obs, 100.0 * (terminated and action == self.cue), terminated, truncated, info


@pytest.fixture(scope="module")
def recall(tmp_path_factory):
    transforms = [Sign(middle=10), {"name": "frame_stack", "frames": 2}]
    ppo = LEARN | {"gamma": 0.5}
    settings = {"transforms": transforms, "num_envs": 4, "steps": 3000}
    return train(Recall, tmp_path_factory.mktemp("run"), ppo, **settings)


@pytest.fixture(scope="module")
def loaded(recall):
    return canter.load(recall, "last", parts=[Sign], seed=0)


@pytest.fixture
def policy(loaded):
    loaded.reset()
    return loaded


def test_a_policy_is_saved_with_its_transforms(recall, policy):
    assert recall.result.evaluation.mean_return == 100
    for cue, first in [(0, 9), (1, 11), (0, -500), (1, 10.01)]:
        policy.reset()
        policy.act([first])
        assert policy.act([10]) == cue


def test_a_users_own_transform_is_asked_for_and_never_imported(recall):
    with pytest.raises(canter.InputError, match=r"parts=\[Sign\]"):
        canter.load(recall)


def test_values_are_in_the_environments_own_rewards(recall, policy):
    assert logged(recall, "mean_return")[-1] > 95
    assert policy.value([11]) == pytest.approx(50, abs=5)
    policy.act([11])
    assert policy.value([10]) == pytest.approx(100, abs=5)


def test_reset_forgets_the_last_episode(policy):
    fresh = policy.probabilities([10]).tolist()
    policy.act([11])
    assert policy.probabilities([10]).tolist() != fresh
    policy.reset()
    assert policy.probabilities([10]).tolist() == fresh


def test_each_row_of_a_batch_is_reset_on_its_own(policy):
    fresh = policy.probabilities([[10], [10]])
    policy.act([[11], [11]])
    remembered = policy.probabilities([[10], [10]])
    policy.reset([True, False])
    assert policy.probabilities([[10], [10]]).tolist() == [
        fresh[0].tolist(),
        remembered[1].tolist(),
    ]


def test_a_question_leaves_the_episodes_memory_alone(policy):
    policy.act([11])
    remembered = policy.probabilities([10]).tolist()
    policy.value([9])
    assert policy.probabilities([10]).tolist() == remembered
    policy.value([[9], [10], [11]])
    assert policy.probabilities([10]).tolist() == remembered


def test_a_batch_acts_as_single_calls_do_with_memory_for_each_row(policy):
    firsts = np.random.default_rng(0).choice([9, 11], (1000, 1))
    singly = []
    for first in firsts:
        policy.reset()
        singly.append([policy.act(first), policy.act([10])])
    together = np.stack([policy.act(firsts), policy.act(np.full((1000, 1), 10))], axis=1)
    assert together.tolist() == singly
    assert (together[:, 1] == (firsts[:, 0] == 11)).all()


def test_a_mask_gives_an_illegal_action_no_probability(policy):
    free, masked = policy.probabilities([10]), policy.probabilities([10], mask=[1, 0, 1])
    p = free[0] / (free[0] + free[2])
    assert masked[1] == 0
    assert_allclose(masked, [p, 0, 1 - p], atol=1e-6)
    drawn = policy.act(np.full((1000, 1), 10), mask=[1, 0, 1], deterministic=False)
    shares = np.bincount(drawn, minlength=3) / 1000
    assert shares[1] == 0
    assert_allclose(shares, masked, atol=0.05)


@pytest.mark.parametrize(
    ("obs", "mask", "message"),
    [
        ([np.nan], None, "obs holds nan"),
        ([1, 2], None, r"obs has the shape \(2,\), not \(1,\)"),
        ([10], [1, 0], "flat mask of 3"),
        ([10], [0, 0, 0], "no legal action"),
        ([[10]] * 4, [[1, 1, 1]] * 2, r"\(2, 3\), not \(4, 3\)"),
    ],
)
def test_a_wrong_observation_or_mask_is_refused(policy, obs, mask, message):
    with pytest.raises(canter.InputError, match=message):
        policy.act(obs, mask)
