"""Replay as the loop uses it."""

from pathlib import Path
from typing import ClassVar, Literal

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.algorithms.dqn import DQN
from canter.spaces.actions import Action, ActionCodec
from tests.training.runs import at_step, column, press_ctrl_c, resume, saved, small, train

ROWS = "replay/agent/store/rows"


class Frames(gymnasium.Env):
    """Episodes of five steps, in whose frames each pixel is 10 * episode + step."""

    observation_space = spaces.Box(0, 255, (6, 6), np.uint8)
    action_space = spaces.Discrete(3)
    episode = 0

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = (self.episode + 1) % 25, 0
        return self.look()

    def look(self):
        mask = np.arange(3) != self.t % 3
        return np.full((6, 6), 10 * self.episode + self.t, np.uint8), {"action_mask": mask}

    def step(self, action):
        assert action != self.t % 3, "An illegal move"
        self.t += 1
        obs, info = self.look()
        return obs, 1.0, False, self.t == 5, info


class Echo(gymnasium.Env):
    observation_space = action_space = spaces.Box(np.float32([10, -5]), np.float32([20, 0]))

    def reset(self, *, seed=None, options=None):
        return np.float32([10, 0]), {}

    def step(self, action):
        return action, 0.0, False, False, {}


class Watching(DQN):
    name: Literal["watching"] = "watching"
    seen: ClassVar[list] = []

    def learn(self, state, rows, optimizer, progress, key):
        jax.debug.callback(lambda x: self.seen.append(jax.tree.map(np.array, x)), rows)
        return super().learn(state, rows, optimizer, progress, key)


def test_a_frame_is_held_once_as_bytes_and_no_stack_reaches_into_the_last_episode():
    spec = small(Frames, "dqn", transforms=[{"name": "frame_stack", "frames": 3}], steps=512)
    spec["algorithm"] = Watching(**spec["algorithm"] | {"name": "watching", "n_steps": 2})
    train(spec)
    held = saved().arrays[f"{ROWS}/view/obs"]
    assert (held.shape, held.dtype) == ((160, 6, 6), np.uint8)
    rows = jax.tree.map(lambda *parts: np.concatenate(parts), *Watching.seen)
    for view in (rows.view, rows.next_view):
        stacks = view.obs[rows.counts][:, :, 0, 0].astype(int)
        newest = stacks[:, -1:]
        np.testing.assert_equal(stacks, np.maximum(newest + np.arange(-2, 1), newest // 10 * 10))
        np.testing.assert_equal(view.mask[rows.counts], np.arange(3) != newest % 10 % 3)


@pytest.mark.parametrize(
    "algorithm",
    [
        {"name": "rainbow", "atoms": 5, "boltzmann_temperature": 1.0},
        {"name": "tqc", "quantiles": 3},
    ],
)
def test_no_move_is_illegal_in_warm_up_exploration_or_evaluation(algorithm):
    spec = small(Frames, "dqn", algorithm=algorithm, evaluation={"deterministic": False})
    assert train(spec).result.evaluation.returns == [5] * 4


def test_stored_actions_decode_to_what_the_environment_was_given_in_warm_up_and_after():
    evaluation = {"max_episode_steps": 3}
    train(small(Echo, "td3", evaluation=evaluation, algorithm={"noise": 2.0}))
    arrays = saved().arrays
    stepped = np.flatnonzero(arrays[f"{ROWS}/stepped"])
    parameters = arrays[f"{ROWS}/action/parameters"][stepped]
    decoded = ActionCodec(Echo.action_space).decode(np, Action(parameters[:, :0], parameters))
    np.testing.assert_allclose(decoded, arrays[f"{ROWS}/view/obs"][stepped + 4], atol=1e-5)
    assert len(stepped) == 128 and np.abs(parameters).max() == 1


def test_five_reloads_keep_the_rates_of_updates_and_of_target_copies():
    rates = {"updates_per_step": 0.1, "warm_up_steps": 0, "tau": 1.0, "target_every_updates": 51}
    spec = small(name="dqn", steps=1_600, algorithm=rates, evaluation={"every_steps": 10**6})
    train(spec, callbacks=at_step(160, press_ctrl_c))
    first, copied = Path("run/spec.yaml").read_bytes(), []
    for env_steps in (480, 512, 992, 1_024, None):
        resume(callbacks=at_step(env_steps, press_ctrl_c))
        assert Path("run/spec.yaml").read_bytes() == first
        arrays, bias = saved().arrays, "head/layers/1/bias"
        pair = (
            arrays[f"learner/agent/target/{bias}"],
            arrays[f"weights/agent/policy/network/{bias}"],
        )
        copied.append(np.array_equal(*pair))
    assert column("updates") == {steps: steps // 10 for steps in range(32, 1_601, 32)}
    assert copied == [False, True, False, True, False]


class Souring(canter.Task):
    """Pays NaN from its 20th step on."""

    observation_space, action_space = spaces.Box(0, 99, ()), spaces.Discrete(2)

    def reset(self, key):
        return np.float32(0), np.float32(0)

    def step(self, t, action, key):
        never = t < 0
        return t + 1, canter.Outcome(t + 1, jax.numpy.where(t >= 19, np.nan, 1.0), never, never, {})


def test_a_nan_from_a_compiled_task_stays_out_of_the_saved_replay():
    with pytest.raises(canter.EnvError, match="reward is NaN"):
        train(small(Souring, "dqn", evaluation={"every_steps": 10**6}))
    assert saved().arrays[f"{ROWS}/reward"].sum() == saved().notes["standing"]["env_steps"] == 64


def test_updates_can_wait_until_an_episode_ends():
    settings = {"learn_between_episodes": True, "rollout_steps": None, "warm_up_steps": 0}
    spec = small({"id": Frames, "num_envs": None}, "dqn", steps=11, algorithm=settings)
    train(spec, algorithm={"updates_per_step": 2.0})
    assert list(column("updates").values()) == [0] * 4 + [10] * 5 + [20] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": {"replay_size": 2 * 10**9}}, r"Replay would take 7,\d{3}\.\d GB"),
        ({"algorithm": {"learn_between_episodes": True}}, "num_envs and rollout_steps to be 1"),
        ({"transforms": [{"name": "step_counter", "show": True}]}, "needs a limit.*train it: ppo"),
    ],
)
def test_what_replay_cannot_do_is_refused_before_anything_is_written(changes, message):
    wide = {
        "id": Frames,
        "wrappers": [{"name": "FrameStackObservation", "kwargs": {"stack_size": 100}}],
    }
    with pytest.raises(canter.InputError, match=message):
        train(small(wide, "dqn", **changes))
    assert not Path("run").exists()
