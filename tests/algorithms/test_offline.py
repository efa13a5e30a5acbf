"""Every offline algorithm learns `Rooms` from recorded episodes, and resumes exactly."""

import contextlib
import shutil

import numpy as np
import pytest
from gymnasium import spaces

import canter
from canter.lab.run import build
from canter.request import Request
from tests.algorithms.test_probe import mistakes
from tests.probes import OFFLINE, Rooms, quick_for
from tests.recorded.episodes import in_rooms
from tests.training.runs import (
    assert_same_run,
    at_step,
    column,
    press_ctrl_c,
    resume,
    saved,
    train,
)

SMALL = {"network": {"hidden": [32]}, "minibatch_size": 64, "learning_rate": 0.005}
# A policy that stays near random actions has lower values, which is no fault of the code.
SETTINGS = {
    "bc": {},
    "iql": {"tau": 0.1, "expectile": 0.98},
    "td3bc": {"tau": 0.1, "q_weight": 20.0},
    "cql": {"tau": 0.1, "conservatism": 0.002, "initial_temperature": 1e-4},
}
ACTIONS = {"bc": "hybrid", "iql": "discrete", "td3bc": "continuous", "cql": "hybrid"}


def rooms_spec(name, **changes):
    own = {"name": name, "gamma": Rooms.GAMMA, "final_learning_rate_fraction": 0.0}
    return {
        "env": {"id": "tests.probes:Rooms", "kwargs": {"actions": ACTIONS[name]}, "num_envs": 4},
        "algorithm": own | SMALL | SETTINGS[name] | changes,
        "dataset": in_rooms(ACTIONS[name], expert=name == "bc"),
        "steps": 3_000,
        "workers": 0,
        "evaluation": {"episodes": 4},
    }


@pytest.fixture(scope="module", params=quick_for(("bc",), OFFLINE))
def whole(request, tmp_path_factory):
    spec = rooms_spec(request.param)
    return spec, train(spec, tmp_path_factory.mktemp(request.param))


def test_an_offline_algorithm_learns_each_rooms_value_and_action(whole):
    assert mistakes(canter.load(whole[1], "last")) == {}


def test_steps_count_updates_and_the_environment_only_evaluates(whole):
    run = whole[1]
    assert run.result.updates == 3_000
    assert set(column("episodes", run).values()) == {0}
    assert list(column("evaluation/score", run)) == list(range(300, 3_001, 300))
    assert not any(name.startswith("replay/") for name in saved(run).arrays)


def test_an_interrupted_run_resumes_as_if_never_stopped(whole):
    spec, run = whole
    assert train(spec, callbacks=at_step(1_000, press_ctrl_c)).result.updates == 1_000
    resume(dataset=spec["dataset"])
    assert_same_run("run", run)


@pytest.mark.parametrize("whole", ["bc"], indirect=True)
def test_a_resume_needs_the_same_episodes_and_an_evaluation_needs_none(whole):
    spec, run = whole
    shutil.copytree(run.path, "run")
    with pytest.raises(canter.InputError, match=r"resume\(run, dataset=...\)"):
        resume(steps=3_100)
    with pytest.raises(canter.InputError, match="isn't the one that this run began with"):
        resume(steps=3_100, dataset=spec["dataset"][1:])
    assert_same_run("run", run)
    assert len(canter.evaluate("run", episodes=4, workers=0).returns) == 4


def test_the_probe_catches_recorded_time_limits_that_are_taken_for_the_end():
    spec = rooms_spec("bc")
    spec["dataset"] = [
        x | {"terminations": x["terminations"] | x["truncations"]} for x in spec["dataset"]
    ]
    assert list(mistakes(canter.load(train(spec), "last"))) == [("value", Rooms.ENDLESS)]


def test_without_an_environment_the_last_weights_are_the_policy():
    spec, env = rooms_spec("bc"), Rooms("hybrid")
    dataset = canter.Dataset(spec["dataset"], env.observation_space, env.action_space)
    run = canter.train(None, spec["algorithm"], dataset=dataset, steps=3_000, progress=False)
    assert (run.result.evaluation, run.result.best_env_steps) == (None, 3_000)
    assert mistakes(canter.load(run)) == {}


def test_the_longest_recorded_episode_is_known_for_capping_evaluations():
    spec = rooms_spec("bc")
    with contextlib.ExitStack() as stack:
        setup = build(stack, Request.of(spec, {}))
    assert setup.longest_episode == max(len(x["rewards"]) for x in spec["dataset"])


def test_conservatism_lowers_the_value_of_a_legal_option_that_was_never_recorded():
    """The recorded option costs 1, so an untrained value of about 0 would look better."""
    episode = {
        "observations": [0, 0],
        "actions": [1],
        "rewards": [-1],
        "terminations": [True],
        "truncations": [False],
        "infos": {"action_mask": [[1, 1, 0]] * 2},
    }
    dataset = canter.Dataset([episode], spaces.Discrete(1), spaces.Discrete(3))
    chosen = []
    for conservatism in (0.0, 0.1):
        algorithm = canter.CQL(**SMALL, conservatism=conservatism)
        run = canter.train(None, algorithm, dataset=dataset, steps=500, progress=False)
        chosen.append(canter.load(run).act(0, mask=np.array([1, 1, 0])))
    assert chosen == [0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset": None}, "bc learns from recorded episodes"),
        ({"dataset": []}, "is empty"),
        ({"dataset": {"rewards": [1]}}, "a list of episodes, not a dict"),
        ({"env": None}, "must come with their spaces"),
        ({"env": None, "stop_at": 1}, "need the run to have an `env`"),
        ({"env": "CartPole-v1"}, r"episode 0: observations has the shape \(\d, 6\), not \(\d, 4\)"),
        ({"transforms": ["rescale_actions"]}, "rescale_actions can't be undone"),
        ({"algorithm": {"name": "bc", "replay_size": 100}}, "replay_size of 1\\d+ or more"),
        ({"algorithm": {"name": "td3bc", "warm_up_steps": 5}}, "not a setting of TD3BC"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused_and_nothing_is_written(changes, message, tmp_path):
    with pytest.raises(canter.InputError, match=message):
        train(rooms_spec("bc") | changes)
    assert not list(tmp_path.iterdir())
