import contextlib
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import canter
from canter.training.spec_file import read_spec
from tests.probes import ALONE, quick_for
from tests.training.runs import (
    SIMULATORS,
    assert_same_run,
    at_step,
    column,
    command,
    contents,
    press_ctrl_c,
    resume,
    rows,
    saved,
    simulator,
    small,
    train,
)
from tests.training.simulators import Costly, Paying, Tripwire

TRIPWIRE = {"wrappers": [f"{SIMULATORS}:Tripwire"]}
PROBLEMS = {
    "stepped": [
        {"id": x, "time_limit": 30} | TRIPWIRE
        for x in ("CartPole-v1", "Pendulum-v1", "canter/Moving-v0")
    ],
    "compiled": ["canter/CartPole-v1", "canter/Pendulum-v1", "canter/Moving-v0"],
}
FEATURES = {
    ("dqn", "stepped"): {"prioritized": True, "network": {"memory": "lstm", "memory_steps": 4}},
    ("a2c", "stepped"): {"self_imitation": True, "network": {"memory": "gru", "memory_steps": 4}},
    ("td3", "stepped"): {"noise_steps": 5},
}
DECAYING = {"learning_rate": 0.01, "final_learning_rate_fraction": 0.2}


def trip_after(steps):
    return lambda _: setattr(Tripwire, "countdown", steps)


def timeless(run):
    return [row | {"seconds": 0} for row in rows(run)]


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    return train(small(algorithm=DECAYING), tmp_path_factory.mktemp("finished"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(small(simulator("Cued") | TRIPWIRE), tmp_path_factory.mktemp("unbroken"))


@pytest.fixture
def finished(finished_once):
    shutil.copytree(finished_once.path, "run")
    return finished_once


@pytest.mark.parametrize(
    ("name", "source"),
    quick_for(
        [("ppo", "compiled"), ("dqn", "stepped")],
        [("ppo", "compiled"), ("dqn", "compiled"), *((name, "stepped") for name in ALONE)],
    ),
)
def test_an_interrupted_run_resumes_as_if_never_stopped(name, source, capsys):
    for env in PROBLEMS[source]:  # The first kind of action that the algorithm takes.
        with contextlib.suppress(canter.InputError):
            spec = small(env, name, steps=256, algorithm=FEATURES.get((name, source), {}))
            train(spec, "whole")
            break
    # A compiled collection is one call, so only a stepped one can be cut in the middle.
    stop = trip_after(3 * 4) if source == "stepped" else press_ctrl_c
    cut = train(spec, callbacks=at_step(96, stop)).result
    assert (cut.stopped_by, cut.env_steps) == ("interrupt", 96)
    assert saved().notes["experience"].get("time") == (3 if source == "stepped" else None)

    if name in ("ppo", "dqn"):  # In a new process, for one of each family.
        done = command("resume", "run")
        assert done.returncode == 0, done.stderr
        said = done.stderr
    else:
        canter.resume("run")
        said = capsys.readouterr().err
    assert "Resuming from step 96." in said
    assert "new ones start" not in said
    assert_same_run("run", "whole")


@pytest.mark.parametrize(
    ("env_steps", "stop"),
    [(32, press_ctrl_c), (32, trip_after(6 * 4)), (64, press_ctrl_c), (64, trip_after(3))],
    ids=["between collections", "after episodes ended", "before evaluating", "while evaluating"],
)
def test_the_metrics_are_the_same_wherever_a_run_was_interrupted(env_steps, stop, unbroken):
    spec = small(simulator("Cued") | TRIPWIRE)
    assert train(spec, callbacks=at_step(env_steps, stop)).result.stopped_by == "interrupt"
    resume()
    assert_same_run("run", unbroken)
    assert timeless("run") == timeless(unbroken)


def test_more_steps_go_on_at_the_final_rate_of_the_first_schedule(finished):
    before = saved().arrays
    run = resume(steps=192)
    assert (run.result.env_steps, run.result.updates, run.spec.schedule_steps) == (192, 24, 128)
    rates = {32: 0.01, 64: 0.008, 96: 0.006, 128: 0.004, 160: 0.002, 192: 0.002}
    assert column("learning_rate") == pytest.approx(rates)
    key = "weights/agent/policy/actor/layers/0/weight"
    assert not np.array_equal(saved().arrays[key], before[key])
    train(small(algorithm=DECAYING, steps=192, schedule_steps=128), "whole")
    np.testing.assert_equal(saved().arrays, saved("whole").arrays)


def test_a_new_rate_is_used_and_recorded(finished):
    resume(steps=160, algorithm={"learning_rate": 0.5})
    assert column("learning_rate")[160] == pytest.approx(0.5 * 0.2)
    assert read_spec(Path("run/spec.yaml"))["algorithm"]["learning_rate"] == 0.5


def test_five_reloads_keep_the_spec_and_the_rates_of_updates_and_evaluations():
    spec = small(steps=1_600, evaluation={"every_steps": 501})
    train(spec, callbacks=at_step(160, press_ctrl_c))
    first = Path("run/spec.yaml").read_bytes()
    for env_steps in (480, 544, 992, 1_440, None):
        result = resume(callbacks=at_step(env_steps, press_ctrl_c)).result
        assert result.env_steps == (env_steps or 1_600)
        assert Path("run/spec.yaml").read_bytes() == first
    assert column("updates") == {steps: steps // 8 for steps in range(32, 1_601, 32)}
    assert saved().arrays["learner/agent/updates"] == result.updates == 200
    assert list(column("evaluation/score")) == [512, 1_024, 1_504]


def test_resuming_a_finished_run_changes_nothing(finished):
    before = contents("run")
    assert resume().result == finished.result
    assert train(small(algorithm=DECAYING), resume=True).result == finished.result
    assert contents("run") == before


def test_a_lost_result_is_measured_again(finished):
    Path("run/result.json").write_text("{")
    assert resume().result.evaluation == finished.result.evaluation


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": "CartPole-v1"}, "has the observation_space Box"),
        ({"seed": 1}, "can't change seed"),
        ({"num_envs": 2}, "can't change env.num_envs"),
        ({"algorithm": {"network": {"hidden": [9]}}}, "can't change algorithm.network.hidden"),
        ({"normalize_observations": False}, "can't change normalize_observations"),
    ],
)
def test_a_change_that_the_checkpoint_cannot_follow_is_refused(finished, changes, message):
    before = contents("run")
    with pytest.raises(canter.InputError, match=message):
        resume(steps=256, **changes)
    assert contents("run") == before


def test_a_changed_action_space_is_refused(finished):
    def wider():
        env = Paying()
        env.action_space = gymnasium.spaces.Discrete(3)
        return env

    with pytest.raises(canter.InputError, match=r"Discrete\(3\), but the policy's is Discrete\(2"):
        resume(env=wider, steps=256)


def test_training_with_resume_refuses_another_run(finished):
    before = contents("run")
    with pytest.raises(canter.InputError, match=r"differs in algorithm\.learning_rate, seed\."):
        train(small(algorithm=DECAYING | {"learning_rate": 0.5}, seed=1), resume=True)
    assert contents("run") == before


def test_training_with_resume_starts_a_run_and_takes_a_new_limit():
    assert train(small(steps=64), resume=True).result.env_steps == 64
    run = train(small(steps=96), resume=True)
    assert (run.result.env_steps, run.spec.schedule_steps) == (96, 64)
    assert [row["env_steps"] for row in rows()] == [32, 64, 96]


def test_without_its_last_checkpoint_a_trained_run_is_not_started_over(finished):
    Path("run/checkpoints/last.safetensors").unlink()
    before = contents("run")
    with pytest.raises(canter.InputError, match=r"last\.safetensors"):
        resume(steps=160)
    assert contents("run") == before


def test_an_environment_that_the_spec_cannot_name_is_given_again():
    spec = small(lambda: Paying(2.0))
    train(spec, "whole")
    train(spec, callbacks=at_step(32, press_ctrl_c))
    with pytest.raises(canter.InputError, match=r"env was .*lambda.*canter\.resume\(run, env="):
        resume()
    assert resume(env=lambda: Paying(2.0)).result.evaluation.returns == [8.0] * 4
    assert_same_run("run", "whole")


def test_an_evaluation_environment_that_the_spec_cannot_name_is_given_again():
    train(small(Paying, evaluation={"env": lambda: Costly()}), steps=64)
    with pytest.raises(canter.InputError, match=r"evaluation\.env was .*lambda") as caught:
        resume(steps=128)
    # Advice to pass `env=` would have the user train on the held-out environment.
    assert "evaluation=" in str(caught.value)
    run = resume(steps=128, evaluation={"env": lambda: Costly()})
    assert run.result.evaluation.returns == [-4.0] * 4
    assert set(column("mean_return").values()) == {4.0}


@pytest.mark.parametrize("env", [{"replay_actions": False}, {"kwargs": {"source": "clock"}}])
def test_episodes_that_cannot_be_restored_start_anew_and_the_run_says_so(env, capsys):
    train(small({"id": "tests.envs.samples:Walk"} | env), steps=32)
    assert canter.resume("run", steps=64).result.env_steps == 64
    assert "couldn't be restored, so new ones start" in capsys.readouterr().err
