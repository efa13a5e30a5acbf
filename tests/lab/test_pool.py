import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import canter
from canter.errors import describe
from canter.lab.pool import ProcessPool
from tests.lab.simulators import die
from tests.training.simulators import wait_for


@pytest.fixture(scope="module")
def pool():
    pool = ProcessPool(1)
    yield pool
    pool.close()


def test_a_process_is_kept_between_calls_and_follows_the_working_folder(pool):
    assert pool.submit(os.getpid).result() == pool.submit(os.getpid).result() != os.getpid()
    assert pool.submit(Path.cwd).result() == Path.cwd()


def test_an_error_comes_with_its_traceback(pool):
    error = pool.submit(lambda: 1 / 0).exception()
    assert isinstance(error, ZeroDivisionError)
    assert "1 / 0" in str(error.__cause__)
    assert "sys.exit(3)" in str(pool.submit(lambda: sys.exit(3)).exception())


def test_canters_own_error_needs_no_traceback(pool):
    def fail():
        raise canter.EnvError("It broke.")

    assert describe(pool.submit(fail).exception()) == "Error: It broke."


def test_an_answer_that_cannot_be_read_fails_its_call(pool):
    class Unreadable:
        def __reduce__(self):
            return int, ("no number",)

    assert isinstance(pool.submit(lambda: Unreadable()).exception(timeout=60), ValueError)


@pytest.mark.parametrize("begun", [False, True])
def test_stopping_interrupts_that_call_and_not_the_next(pool, begun):
    future = pool.submit(lambda: Path("begun").touch() or wait_for("never"))
    if begun:
        wait_for("begun")
    pool.stop(future)
    assert isinstance(future.exception(), KeyboardInterrupt)
    pool.stop(future)
    assert pool.submit(lambda: time.sleep(0.05) or 5).result() == 5


def test_a_stop_that_lands_in_a_finaliser_still_interrupts(pool):
    def call():
        class Slow:
            def __del__(self):
                Path("begun").touch()
                wait_for("never")

        Slow()
        wait_for("never")

    future = pool.submit(call)
    wait_for("begun")
    pool.stop(future)
    assert isinstance(future.exception(), KeyboardInterrupt)


def test_what_cannot_travel_is_refused(pool):
    lock = threading.Lock()
    with pytest.raises(canter.InputError, match="can't be sent"):
        pool.submit(lambda: lock)


def test_a_crash_fails_one_call_even_if_a_child_holds_the_pipe(pool):
    def crash():
        for descriptor in range(3, 6):
            os.set_inheritable(descriptor, True)
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], close_fds=False)
        die()

    assert "killed by SIGKILL" in str(pool.submit(crash).exception(timeout=60))
    assert pool.submit(lambda: 5).result() == 5
