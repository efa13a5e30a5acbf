"""Runs that begin from another's policy, or with demonstrations in their replay."""

import shutil

import numpy as np
import pytest

import canter
from canter.training.checkpoint import section
from tests.algorithms.test_offline import SMALL, rooms_spec
from tests.algorithms.test_probe import mistakes
from tests.probes import Rooms
from tests.recorded.episodes import in_rooms
from tests.training.runs import assert_same_run, at_step, press_ctrl_c, resume, saved, train

ROOMS = {
    "env": {"id": "tests.probes:Rooms", "num_envs": 2},
    "evaluation": {"episodes": 4},
    "workers": 0,
}
DQN = {"name": "dqn", **SMALL, "gamma": Rooms.GAMMA, "tau": 0.1, "n_steps": 1, "rollout_steps": 1}
SEEDED = ROOMS | {
    "algorithm": DQN | {"warm_up_steps": 0, "updates_per_step": 500.0, "replay_size": 2_000},
    "dataset": in_rooms(),
    "steps": 6,
}


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    return train(SEEDED, tmp_path_factory.mktemp("seeded"))


def test_demonstrations_teach_what_six_steps_could_not(seeded):
    assert mistakes(canter.load(seeded, "last")) == {}
    steps = sum(len(episode["rewards"]) for episode in SEEDED["dataset"])
    assert saved(seeded).arrays["replay/agent/store/rows/stepped"].sum() == steps + 6


def test_a_seeded_run_resumes_exactly_and_without_its_demonstrations(seeded):
    train(SEEDED, callbacks=at_step(2, press_ctrl_c))
    resume()
    assert_same_run("run", seeded)


def test_a_run_begins_with_anothers_policy_in_its_targets_too(seeded):
    shutil.copytree(seeded.path, "first")
    still = SEEDED["algorithm"] | {"updates_per_step": 0.001}
    train(ROOMS | {"algorithm": still}, start_from="first", steps=2, seed=1)
    theirs = section(saved("first", "best").arrays, "weights/agent/policy/network")
    for place in ("weights/agent/policy/network", "learner/agent/target"):
        np.testing.assert_equal(section(saved().arrays, place), theirs)
    shutil.rmtree("first")
    assert resume(steps=4).result.env_steps == 4


def test_ppo_goes_on_from_cloning_with_its_network_and_statistics():
    spec = rooms_spec("bc")
    cloned = train(spec, "cloned")
    algorithm = {"name": "ppo", "learning_rate": 1e-6, "rollout_steps": 2, "epochs": 1}
    run = train(spec | {"dataset": None, "algorithm": algorithm}, start_from=cloned, steps=1)
    assert run.spec.algorithm.network == cloned.spec.algorithm.network
    assert mistakes(canter.load(run, "last")) == mistakes(canter.load(cloned))
    assert canter.load(run, "last").value(Rooms.look(Rooms.WON)) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start_from": "absent"}, "start_from: There is no checkpoint"),
        (
            {"algorithm": {"network": {"activation": "tanh"}}},
            "differs .* algorithm.network.activation",
        ),
        ({"algorithm": {"dueling": False}}, "doesn't have the networks of this dqn"),
        ({"normalize_observations": False}, "differs .* transforms or normalisers"),
        ({"algorithm": {"replay_size": 100}}, "needs an algorithm.replay_size of 1\\d+ or more"),
        ({"algorithm": canter.PPO()}, "ppo has no replay to put a `dataset` in"),
    ],
)
def test_a_start_that_does_not_fit_is_refused_and_nothing_is_left(
    seeded, changes, message, tmp_path
):
    with pytest.raises(canter.InputError, match=message):
        train(SEEDED | {"start_from": seeded}, **changes)
    assert not list(tmp_path.iterdir())


def test_a_start_that_further_training_spoils_is_still_the_best(seeded):
    reckless = SEEDED["algorithm"] | {"learning_rate": 3.0}
    spec = ROOMS | {"algorithm": reckless, "evaluation": {"episodes": 4, "periodic_episodes": 20}}
    run = train(spec, start_from=seeded, steps=6, seed=1)
    assert run.spec.algorithm.exploration_fraction == 0
    assert mistakes(canter.load(run, "last"))
    assert canter.evaluate(run, episodes=20) == canter.evaluate(seeded, episodes=20)
