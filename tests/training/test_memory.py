from typing import ClassVar, Literal

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

import canter
from tests.probes import LEARN, TINY, logged, train


class Recall(gymnasium.Env):
    """Shows a cue, then blanks, and on the third step pays for the action that names the cue."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.cue = 0, self.np_random.integers(2)
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.t += 1
        return np.float32([0]), float(self.t == 3 and action == self.cue), self.t == 3, False, {}


class Everything(gymnasium.Env):
    """An image, a set, a mask and a hybrid action, in episodes of five steps."""

    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (6, 6, 2), np.uint8),
        seen=spaces.Sequence(spaces.Box(1000, 1001, (2,))),
        action_mask=spaces.MultiBinary(3),
    )
    action_space = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (1,))])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.look(), {}

    def look(self):
        return {
            "image": self.np_random.integers(256, size=(6, 6, 2), dtype=np.uint8),
            "seen": tuple(1000 + self.np_random.random((self.t % 4, 2), np.float32)),
            "action_mask": np.int8(np.arange(3) != self.t % 3),
        }

    def step(self, action):
        self.t += 1
        return self.look(), float(action[1][0]), False, self.t == 5, {}


class Rechecking(canter.PPO):
    name: Literal["rechecking"] = "rechecking"
    gaps: ClassVar[list] = []

    def policy_loss(self, log_prob, rows, progress):
        jax.debug.callback(lambda *x: self.gaps.append(x), log_prob - rows.extras, rows.first)
        return super().policy_loss(log_prob, rows, progress)


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_sequences_that_start_mid_episode_and_hold_a_reset_give_the_stored_log_probabilities(kind):
    Rechecking.gaps.clear()
    network = TINY["network"] | {"memory": kind, "memory_size": 8, "memory_steps": 8}
    # A large step first, so that the actions come to depend on the memory.
    algorithm = Rechecking(**TINY | {"network": network, "learning_rate": 0.1})
    settings = {"steps": 96, "num_envs": 2, "max_items": 3, "normalize_observations": False}
    canter.train(Everything, algorithm, workers=0, evaluation={"episodes": 1}, **settings)
    gaps, first = map(np.array, Rechecking.gaps[-1])
    assert first.shape == (8, 4) and first[1:].any(0).all() and not first[0].all()
    np.testing.assert_allclose(gaps, 0, atol=1e-3)


def test_a_sets_items_share_their_statistics_and_a_policy_takes_the_raw_sequence():
    policy = canter.load(train(Everything, "run", max_items=3, num_envs=2))
    moments = policy.weights["agent"].statistics["normalize_observations"]
    assert list(moments) == ["obs.seen.items"]
    np.testing.assert_allclose(moments["obs.seen.items"]["mean"], [1000.5] * 2, atol=0.2)
    env = Everything()
    env.reset(seed=0)
    obs = [env.step((0, [0]))[0] for _ in range(2)][-1]
    flipped = obs | {"seen": obs["seen"][::-1]}
    assert policy.value(obs) == pytest.approx(policy.value(flipped), abs=1e-5)


REPLAY = {
    "name": "dqn",
    "learning_rate": 0.005,
    "minibatch_size": 64,
    "warm_up_steps": 100,
    "burn_in": 1,
}


@pytest.mark.parametrize(
    ("algorithm", "memory", "least", "most"),
    [(LEARN, "gru", 1, 1), (LEARN, None, 0.3, 0.7), (REPLAY, "lstm", 1, 1)],
    ids=["ppo", "ppo without memory", "dqn"],
)
def test_only_memory_recalls_a_cue(algorithm, memory, least, most):
    network = {"hidden": [16], "memory": memory, "memory_size": 8, "memory_steps": 4}
    settings = {"steps": 4_000, "num_envs": 8, "workers": 0, "progress": False}
    run = canter.train(Recall, algorithm | {"network": network}, **settings)
    assert least <= run.result.evaluation.mean_return <= most
    assert logged(run, "mean_length")[-1] == 3
