import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.envs.samples import SimulatorError
from tests.training.runs import (
    assert_same_run,
    at_step,
    column,
    command,
    held,
    press_ctrl_c,
    release,
    resume,
    saved,
    simulator,
    small,
    train,
    write,
)
from tests.training.simulators import Curriculum

both_ways = pytest.mark.parametrize("workers", [0, 1])
GLOBAL_RANDOM = {"id": "tests.envs.samples:Walk", "kwargs": {"source": "numpy.random"}}
CURRICULUM = simulator("Curriculum") | {"reset_options": {"level": 2}}


@pytest.fixture(autouse=True)
def no_child_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


@pytest.fixture(scope="module")
def in_process(tmp_path_factory):
    return train(small(GLOBAL_RANDOM), tmp_path_factory.mktemp("in_process"))


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_the_number_of_workers_changes_no_result(workers, in_process):
    used = set()
    train(small(GLOBAL_RANDOM, workers=workers), callbacks=[lambda x: used.add(x.envs.workers)])
    assert used == {workers}
    assert_same_run("run", in_process)


def test_a_run_resumes_with_another_number_of_workers(in_process):
    train(small(GLOBAL_RANDOM), callbacks=at_step(32, press_ctrl_c))
    resume(workers=1)
    assert_same_run("run", in_process)


@both_ways
def test_the_users_exception_is_shown_alone_and_the_checkpoint_survives(workers):
    spec = write(small(simulator("Cued", what="raise"), workers=workers))
    done = command("train", spec, "--out", "run")
    assert (done.returncode, done.stdout) == (1, "")
    assert "SimulatorError: fault 7 in step" in done.stderr
    assert 'raise SimulatorError(7, "step")' in done.stderr
    assert "copy 3" in done.stderr.lower()
    assert "another exception occurred" not in done.stderr
    assert saved().notes["standing"]["env_steps"] == 64


def test_a_worker_that_dies_is_named_and_the_checkpoint_survives():
    spec = write(small(simulator("Cued", what="die"), workers=1))
    done = command("train", spec, "--out", "run")
    assert done.returncode == 1
    assert "Error: Copy 3 of the environment was killed by SIGKILL." in done.stderr
    assert "Traceback" not in done.stderr
    assert saved().notes["standing"]["env_steps"] == 64


@both_ways
def test_a_restart_is_counted_in_the_metrics(workers):
    env = simulator("Cued", what="raise once") | {"restart": True}
    assert train(small(env, workers=workers)).result.stopped_by == "steps"
    assert column("restarts") == {32: 0, 64: 0, 96: 1, 128: 0}


@pytest.mark.parametrize(
    ("ending", "status"),
    [("done", 0), ("exception", 1), ("SIGINT", 130), ("SIGTERM", 130), ("SIGKILL", -9)],
)
def test_however_a_run_ends_it_leaves_no_child_shared_memory_or_noise(ending, status):
    what = "wait, then raise" if ending == "exception" else "wait"
    spec = write(small(simulator("Cued", what=what), workers=1))
    scratch, shared = Path("scratch").absolute(), set(Path("/dev/shm").glob("*"))
    scratch.mkdir()
    with held("train", spec, "--out", "run", TMPDIR=str(scratch)) as trainer:
        children = psutil.Process(trainer.pid).children(recursive=True)
        if ending.startswith("SIG"):
            os.killpg(trainer.pid, getattr(signal, ending))
        _, errors = release(trainer)
    assert trainer.returncode == status
    assert len(children) == 2  # One for training, and one for evaluation.
    _, left = psutil.wait_procs(children, timeout=3)
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    assert set(Path("/dev/shm").glob("*")) <= shared
    assert list(scratch.iterdir()) == []
    if ending == "exception":
        assert "BrokenPipe" not in errors and "Warning" not in errors
    else:
        assert [line for line in errors.splitlines() if " steps" not in line] == []


@pytest.mark.parametrize("workers", [0, 1, None])
def test_no_index_is_shared_between_training_and_evaluation(workers):
    live = []
    spec = small(simulator("Exclusive"), workers=workers)
    train(spec, callbacks=at_step(128, lambda _: live.extend(map(str, Path().glob("port-*")))))
    assert sorted(live) == [f"port-{index}" for index in range(8)]
    assert list(Path().glob("port-*")) == []


@both_ways
def test_reset_options_and_set_attributes_reach_training_alone_and_survive_a_resume(workers):
    spec = small(CURRICULUM, workers=workers, evaluation={"env": {"reset_options": {"level": 5}}})
    raise_bonus = at_step(32, lambda progress: progress.envs.set_attr("bonus", 100))
    train(spec, callbacks=raise_bonus + at_step(96, press_ctrl_c))
    assert resume().result.evaluation.returns == [20.0] * 4
    assert column("mean_return") == {32: 8.0, 64: 408.0, 96: 408.0, 128: 408.0}
    assert column("evaluation/mean_return") == {64: 20.0, 128: 20.0}


def test_set_attributes_survive_a_resume_after_an_exception():
    def fail(_):
        raise SimulatorError(7, "a callback")

    raise_bonus = at_step(32, lambda progress: progress.envs.set_attr("bonus", 100))
    with pytest.raises(SimulatorError):
        train(small(CURRICULUM), callbacks=raise_bonus + at_step(96, fail))
    resume()
    assert column("mean_return")[128] == 408.0


def test_evaluation_on_a_live_instance_goes_back_to_its_first_attributes_even_after_a_resume():
    env, spec = Curriculum(), small(CURRICULUM | {"num_envs": None})
    raise_bonus = at_step(32, lambda progress: progress.envs.set_attr("bonus", 100))
    train(
        spec | {"env": spec["env"] | {"id": env}}, callbacks=raise_bonus + at_step(96, press_ctrl_c)
    )
    assert resume(env=env).result.evaluation.returns == [8.0] * 4
    assert set(column("evaluation/mean_return").values()) == {8.0}
    assert column("mean_return")[128] == 408.0
