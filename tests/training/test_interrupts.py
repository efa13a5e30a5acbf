import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from canter.training.interrupts import Interrupts
from tests.training.runs import (
    assert_same_run,
    at_step,
    command,
    held,
    press_ctrl_c,
    release,
    rows,
    saved,
    simulator,
    small,
    train,
    write,
)

TERMINATED_SCRIPT = """
import signal
from tests.training.runs import at_step, small, train

train(small(), callbacks=at_step(32, lambda _: signal.raise_signal(signal.SIGTERM)))
print("the next run")
"""


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return train(small(), tmp_path_factory.mktemp("whole"))


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_the_same_command_continues_a_job_that_its_scheduler_ended(name, whole):
    spec = small(simulator("Cued", what="wait", at=28), workers=1, checkpoint_every_seconds=0)
    arguments = "train", write(spec), "--out", "run", "--resume", "--json"
    with held(*arguments) as trainer:
        workers = psutil.Process(trainer.pid).children()
        os.killpg(trainer.pid, getattr(signal, name))
        for worker in workers:
            worker.send_signal(getattr(signal, name))
        output, _ = release(trainer)
    if name == "SIGTERM":
        assert (trainer.returncode, json.loads(output)["stopped_by"]) == (130, "interrupt")
    assert saved().notes["standing"]["env_steps"] == 96
    assert Path("run/.lock").exists()

    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    assert "Resuming from step 96." in done.stderr
    assert_same_run("run", whole)
    assert [row["env_steps"] for row in rows()] == [32, 64, 96, 128]


def test_ctrl_c_keeps_a_checkpoint_and_a_result_and_gives_the_handlers_back():
    handlers = [signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM)]
    result = train(small(simulator("Paying")), callbacks=at_step(32, press_ctrl_c)).result
    assert (result.stopped_by, result.env_steps, result.best_env_steps) == ("interrupt", 32, 32)
    assert result.evaluation.returns == [4.0] * 4
    assert json.loads(Path("run/result.json").read_text())["stopped_by"] == "interrupt"
    assert [signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM)] == handlers


def test_sigterm_saves_the_run_and_then_ends_a_script():
    done = subprocess.run(
        [sys.executable, "-c", TERMINATED_SCRIPT], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "")
    assert json.loads(Path("run/result.json").read_text())["env_steps"] == 32


def test_a_second_ctrl_c_raises_unless_it_is_the_echo_of_the_first(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", iter([10.0, 10.1, 11.0]).__next__)
    with Interrupts() as interrupts:
        interrupts.listen()
        press_ctrl_c()
        press_ctrl_c()
        assert interrupts.at == 10.0
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c()


def test_a_thread_can_train_though_it_cannot_take_signals(whole):
    with ThreadPoolExecutor() as pool:
        assert_same_run(pool.submit(train, small()).result(), whole)
