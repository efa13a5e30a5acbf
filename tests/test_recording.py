import os
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.recorded.minari_files import read_minari, write_minari
from canter.spaces.group import Group
from tests.algorithms.test_offline import rooms_spec
from tests.probes import Rooms
from tests.training.runs import (
    assert_same_run,
    at_step,
    command,
    contents,
    press_ctrl_c,
    small,
    train,
)


class Strict(gymnasium.Env):
    """It counts its steps, pays the choice that was made, and never ends."""

    observation_space = spaces.Dict(t=spaces.Box(0, np.inf, (1,)))
    action_space = spaces.Tuple([spaces.Discrete(3), spaces.Box(10, 20, (1,))])

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self._look()

    def step(self, action):
        assert action[0] != self.t % 3
        self.t += 1
        obs, info = self._look()
        return obs, float(action[0]), False, False, info

    def _look(self):
        return {"t": np.float32([self.t])}, {"action_mask": np.arange(3) != self.t % 3}


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    return train(small("CartPole-v1"), tmp_path_factory.mktemp("cartpole"))


def test_what_the_policy_does_is_recorded_for_minari_to_read(cartpole):
    told = canter.record(cartpole, "pole/tiny-v0", 20).evaluation
    stored = minari.load_dataset("pole/tiny-v0")
    assert [x.rewards.sum() for x in stored] == told.returns
    assert len({x.observations[0].tobytes() for x in stored}) == 20
    policy, env = canter.load(cartpole), stored.recover_environment()
    for episode in stored:
        assert policy.act(episode.observations[:-1]).tolist() == episode.actions.tolist()
        env.reset()
        env.unwrapped.state = episode.observations[-2]
        obs, _, terminated, *_ = env.step(episode.actions[-1])
        assert episode.observations[-1] == pytest.approx(obs, abs=1e-5)
        assert episode.terminations[-1] == terminated


def test_a_run_on_minaris_files_resumes_in_a_new_process_as_if_never_stopped():
    spec, env = rooms_spec("bc"), Rooms("hybrid")
    for name, episodes in {"a-v0": spec["dataset"][:3], "b-v0": spec["dataset"][3:6]}.items():
        write_minari(name, episodes, Group(env.observation_space, env.action_space))
    spec |= {"env": None, "dataset": ["a-v0", "b-v0"], "steps": 300}
    train(spec, "whole")
    train(spec, callbacks=at_step(100, press_ctrl_c))
    done = command("resume", "run")
    assert "no environment in which to evaluate" in done.stdout, done.stderr
    assert_same_run("run", "whole")


def test_masks_hybrid_actions_and_capped_episodes_are_kept():
    algorithm = {"name": "ppo", "network": {"hidden": []}, "epochs": 1, "rollout_steps": 2}
    evaluation = {"episodes": 1, "max_episode_steps": 4}
    spec = {"env": Strict, "algorithm": algorithm, "steps": 1, "evaluation": evaluation}
    canter.record(train(spec, workers=0), "strict-v0", 2, deterministic=False, env=Strict)
    group = Group(Strict.observation_space, Strict.action_space, masked=True)
    for steps in read_minari("strict-v0").steps(group):
        assert steps.next_view.obs["t"].ravel().tolist() == [1, 2, 3, 4]
        assert steps.view.mask.argmin(1).tolist() == [0, 1, 2, 0]
        assert steps.action.choices.ravel().tolist() == steps.reward.tolist()
        assert steps.truncated.tolist() == [False, False, False, True]


def test_images_are_stored_exactly():
    space = spaces.Box(0, 255, (32, 32, 3), np.uint8, seed=0)
    images = np.array([space.sample(), space.sample()])
    step = dict.fromkeys(("actions", "rewards", "terminations", "truncations"), np.ones(1, int))
    write_minari("images-v0", [step | {"observations": images}], Group(space, spaces.Discrete(2)))
    np.testing.assert_equal(read_minari("images-v0").episodes[0].observations, images)


def test_a_data_set_is_never_written_over_and_its_faults_are_named(cartpole):
    folder = canter.record(cartpole, "pole-v0", 2).path
    before = contents(folder)
    with pytest.raises(canter.InputError, match="There is a data set pole-v0"):
        canter.record(cartpole, "pole-v0", 2)
    assert contents(folder) == before

    with pytest.raises(canter.InputError, match=r"pole-v0 has the observation_space Box\("):
        canter.train("Acrobot-v1", "bc", dataset="pole-v0", workers=0)
    data = folder / "data" / "main_data.hdf5"
    os.truncate(data, data.stat().st_size // 2)
    with pytest.raises(canter.InputError, match="pole-v0 is damaged or cut short"):
        canter.train(None, "bc", dataset="pole-v0")
    with pytest.raises(canter.InputError, match=r"no data set absent-v0 .* `minari download"):
        canter.train(None, "bc", dataset="absent-v0")
    for name in ("../pole-v1", "pole"):
        with pytest.raises(canter.InputError, match="not a Minari id"):
            canter.record(cartpole, name)
    assert not Path("runs").exists()
