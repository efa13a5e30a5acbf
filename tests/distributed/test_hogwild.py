"""Workers that learn. Their runs never repeat, so what they learn is checked instead."""

import numpy as np
import pytest

import canter
from tests.conftest import ROOT
from tests.distributed.rooms import all_have_worked, kill_a_worker, once, rooms, wrong_answers
from tests.envs.samples import SimulatorError
from tests.training.runs import column, press_ctrl_c, resume, saved, small, train
from tests.training.simulators import Paying


def faulty(**kwargs):
    """Copy 3, the second of worker 1, fails."""
    env = {"id": "tests.envs.samples:Faulty", "kwargs": {"bad": 3} | kwargs}
    return small(env, "a3c", workers=2, steps=10**9)


def test_a3c_learns_the_probe_across_a_resume_with_another_number_of_workers(capsys):
    def mark_and_stop(progress):
        progress.envs.set_attr("mark", 7)
        press_ctrl_c()

    def note_marks(progress):
        marks.extend(progress.envs.call("mark"))

    spec, marks = rooms("a3c") | {"steps": 10**9, "schedule_steps": 16_000}, []
    cut = canter.train(spec, out="run", callbacks=once(all_have_worked, mark_and_stop)).result
    shown = capsys.readouterr().err
    assert "Starting 2 workers.\n" in shown and "Compiling" in shown and "workers' steps" in shown
    # Each worker's first rollout alone would put the mean here, and their sum twice as far.
    assert saved().arrays["weights/agent/statistics/normalize_observations/obs/mean"] == (
        pytest.approx(1000.2, abs=0.5)
    )
    steps = cut.env_steps + 16_000
    result = resume(steps=steps, workers=1, callbacks=once(all_have_worked, note_marks)).result
    assert (cut.stopped_by, result.stopped_by, marks) == ("interrupt", "steps", [7] * 8)
    assert result.updates == result.env_steps / 64 * 4
    assert saved().arrays["learner/agent/updates"] == pytest.approx(result.updates, rel=0.05)
    assert np.all(np.diff(list(column("updates"))) > 0)
    assert wrong_answers() == {}


def test_ppo_learns_the_probe_in_workers_that_read_the_weights_at_every_step():
    train(rooms("ppo", asynchronous=True, read_every="step"))
    assert wrong_answers() == {}


def test_a_workers_exception_stops_the_run_with_its_number_and_nothing_after_it(capfd):
    with pytest.raises(SimulatorError, match="fault 7 in step") as caught:
        train(faulty())
    assert caught.value.__notes__ == [
        "Raised by copy 1 of the environment.",
        "That was worker 1, whose copy 0 is the run's copy 2.",
    ]
    assert "raise SimulatorError(7, place)" in str(caught.value.__cause__)
    assert caught.value.__context__ is None
    assert capfd.readouterr() == ("", "")


def test_a_worker_that_exits_stops_the_run_with_its_code():
    with pytest.raises(canter.EnvError, match=r"copies \[2, 3\] exited with code 3") as caught:
        train(faulty(how="quit", place="constructor"))
    assert caught.value.__notes__ == ["That was worker 1."]


def test_a_copy_that_hangs_stops_the_run_at_its_time_out():
    spec = faulty(how="hang", place="reset", bad=2)
    with pytest.raises(canter.EnvError, match="timed out after 1 seconds") as caught:
        train(spec, timeout_seconds=1)
    assert "worker 1" in caught.value.__notes__[-1]


def test_a_killed_worker_stops_breakout_and_what_was_learnt_is_saved_with_each_pixels_mean():
    spec, small_run = ROOT / "specs" / "a3c-breakout.yaml", {"workers": 1, "num_envs": 2}
    with pytest.raises(canter.EnvError, match="was killed by SIGKILL") as caught:
        train(spec, callbacks=once(all_have_worked, kill_a_worker), **small_run)
    assert caught.value.__notes__ == ["That was worker 0."]
    assert saved().notes["standing"]["updates"] > 0
    mean = saved().arrays["weights/agent/statistics/normalize_observations/obs/mean"]
    assert mean.shape == (48, 48) and 0 == mean.min() < mean.max() <= 255


@pytest.mark.parametrize(
    ("env", "algorithm", "message"),
    [
        (Paying(), {"name": "a3c"}, "a live environment is never copied"),
        (Paying, {"name": "a3c", "self_imitation": True}, "self_imitation needs one replay"),
        (Paying, {"name": "ppo", "read_every": "step"}, "set asynchronous to true"),
    ],
)
def test_what_workers_cannot_share_is_refused(env, algorithm, message):
    with pytest.raises(canter.InputError, match=message):
        canter.train(env, algorithm)
