import os
import signal
import subprocess
import sys
import threading
import traceback
from functools import partial

import gymnasium
import hypothesis
import psutil
import pytest
from hypothesis import strategies as st

from canter.envs import layout
from canter.envs.contract import Episode
from canter.errors import EnvError, InputError
from canter.seeds import spawn
from tests.envs.samples import (
    Agents,
    Counter,
    Faulty,
    ModuleState,
    RareNumpy,
    SimulatorError,
    Slow,
    Walk,
    make,
    play,
    play_solo,
    same,
    stored,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
PLACES = ["constructor", "reset", "step"]


@pytest.fixture(autouse=True)
def no_child_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


lengths = st.integers(1, 6)
lives = st.tuples(st.integers(0, 2), lengths, st.sampled_from(["terminated", "truncated", None]))
walks = st.builds(
    partial, st.sampled_from([Walk, RareNumpy]), lengths, st.sampled_from(["own", "random"])
)
teams = st.builds(
    partial,
    st.just(Agents),
    st.fixed_dictionaries({key: lives.map(lambda x: [x]) for key in "ab"}).map(
        lambda timetable: timetable | {"c": [(0, 4, "truncated")]}
    ),
    st.none() | st.tuples(lengths, st.just("terminated")),
    st.just({"red": ["a", "b"], "blue": ["c"]}),
)


@hypothesis.settings(max_examples=4, deadline=None, derandomize=True, database=None)
@hypothesis.given(
    data=st.data(),
    time_limit=st.none() | lengths,
    episode_ends=st.sampled_from(["all", "any", "group"]),
    seed=st.integers(0, 99),
)
@pytest.mark.parametrize("factories", [walks, teams], ids=["walks", "teams"])
def test_rollouts_are_equal_with_any_number_of_workers(factories, data, **settings):
    envs, results = data.draw(st.lists(factories, min_size=3, max_size=6)), []
    for workers in range(4):
        with make(envs, workers=workers, **settings) as batch:
            assert batch.workers == workers
            results.append(play(batch, 15))
    assert all(same(results[0], result) for result in results[1:])


def test_the_caller_steps_a_share_and_workers_import_no_jax():
    class Local(Counter):
        pass

    with make(lambda: Local(), 4, workers=1) as envs:
        here, _, there, again = envs.call("pid")
        assert here == os.getpid() != there == again
        assert not envs.call("imported", "jax")[-1]


@pytest.mark.parametrize(
    "entry_point", ["tests.envs.samples:Counter", lambda length: Counter(length)]
)
def test_a_worker_knows_the_ids_that_its_parent_registered(monkeypatch, entry_point):
    entry = gymnasium.envs.registration.EnvSpec("Mine-v0", entry_point, kwargs={"length": 2})
    monkeypatch.setitem(gymnasium.registry, entry.id, entry)
    with make(lambda: gymnasium.make("Mine-v0", disable_env_checker=True), 2, workers=1) as envs:
        assert envs.call("length") == [2, 2]
    with pytest.raises(InputError, match="closed"):
        envs.step({})


def test_one_copy_is_called_alone_wherever_it_runs():
    with make(Counter, 4, workers=1) as envs:
        for copy in (1, 2, 2):
            envs.call_one(copy, "close")
        assert envs.call("closed") == [0, 1, 2, 0]
        assert envs.call_one(2, "closed") == 2


def test_a_process_for_each_copy_runs_an_environment_with_state_in_its_module():
    with make(ModuleState, 2, process_per_copy=True) as envs:
        assert len({os.getpid(), *envs.call("pid")}) == 3
        assert same(play(envs, 7), play(make(Counter, 2), 7))


@pytest.mark.parametrize(
    ("seconds", "copies", "cpus", "workers"),
    [
        (8e-6, 64, 16, 0),
        (30e-6, 2, 2, 0),
        (40e-6, 8, 2, 1),
        (40e-6, 8, 64, 3),
        (50e-3, 8, 64, 7),
        (50e-3, 8, 6, 3),
        (50e-3, 8, 1, 0),
    ],
)
def test_the_number_of_workers_follows_the_cost(seconds, copies, cpus, workers):
    assert layout.count_workers(seconds, copies, cpus) == workers


def test_a_slow_environment_gets_workers_unless_it_cannot_go_there(monkeypatch):
    monkeypatch.setattr(layout, "usable_cpus", lambda: 2)
    lock, parent = threading.Lock(), os.getpid()

    def stays_home():
        assert os.getpid() == parent
        return Slow()

    for env, workers in ((Slow, 1), (lambda: lock and Slow(), 0), (stays_home, 0)):
        with make(env, 2, workers=None) as envs:
            assert same(play(envs, 4), play(make(Counter, 2), 4))
            assert envs.workers == workers
    with pytest.raises(InputError, match="can't be sent to a worker"):
        make(lambda: lock and Slow(), 2, workers=1)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("place", PLACES)
def test_the_users_exception_arrives_as_itself(workers, place):
    with (
        pytest.raises(SimulatorError, match=f"fault 7 in {place}") as caught,
        make(Faulty, 2, workers=workers, kwargs={"place": place}) as envs,
    ):
        play(envs, 3)
    assert caught.value.code == 7
    assert caught.value.__notes__ == ["Raised by copy 1 of the environment."]
    assert "raise SimulatorError(7, place)" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(("workers", "place"), [*((0, x) for x in PLACES), (1, "step")])
def test_sys_exit_is_an_error_of_its_copy(workers, place):
    with (
        pytest.raises(EnvError, match="Copy 1 of the environment exited with code 3"),
        make(Faulty, 2, workers=workers, kwargs={"how": "exit", "place": place}) as envs,
    ):
        play(envs, 3)


@posix
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("how", "told"),
    [("quit", "exited with code 3"), ("kill", "was killed by SIGKILL"), ("hang", "timed out")],
)
def test_a_lost_worker_is_explained(place, how, told):
    settings = {
        "kwargs": {"how": how, "place": place},
        "timeout_seconds": 0.6 + 9 * (how != "hang"),
    }
    with (
        pytest.raises(EnvError, match=f"Copy 1 of the environment {told}"),
        make(Faulty, 3, workers=1, **settings) as envs,
    ):
        play(envs, 3)


@posix
@pytest.mark.parametrize(
    ("how", "workers"), [("raise", 0), ("exit", 0), ("raise", 1), ("kill", 2), ("hang", 2)]
)
def test_restart_cuts_the_episode_off_and_keeps_attributes(tmp_path, how, workers):
    kwargs = {"how": how, "once": str(tmp_path / "failed")}
    timeout = 1 if how == "hang" else None
    with make(
        Faulty, 2, workers=workers, kwargs=kwargs, restart=True, timeout_seconds=timeout
    ) as envs:
        envs.set_attr("length", 5)
        rows, episodes = play_solo(envs, 8)
    assert rows.view.obs[..., 0, 0].T.tolist() == [
        [0, 1, 2, 3, 4, 0, 1, 2],
        [0, 1, 2, 0, 1, 2, 3, 4],
    ]
    assert rows.truncated[2, 1] and rows.truncated.sum() == 1 and rows.first[3, 1]
    assert (rows.next_view.obs[2, 1].item(), rows.reward[2, 1].item()) == (2, 0)
    assert episodes == [Episode(1, 2, 2, {}, True), Episode(0, 5, 5, {}), Episode(1, 5, 5, {})]


def test_a_failed_reset_keeps_the_step_before_it(tmp_path):
    kwargs = {"bad": 0, "place": "second reset", "once": str(tmp_path / "failed")}
    rows, episodes = play_solo(make(Faulty, kwargs=kwargs, restart=True), 5)
    assert rows.next_view.obs.ravel().tolist() == [1, 2, 3, 4, 1]
    assert rows.terminated[3].item() and not rows.truncated.any()
    assert episodes == [Episode(0, 4, 4, {}, True)]


@posix
def test_a_worker_killed_between_steps_is_replaced():
    with make(Counter, 2, workers=1, restart=True) as envs:
        play(envs, 1)
        os.kill(envs.call("pid")[0], signal.SIGKILL)
        assert envs.snapshot().arrays == {}
        _, episodes = play(envs, 4)
    assert [(x.length, x.restarted) for x in episodes] == [(1, True)] * 2 + [(3, False)] * 2


@posix
@pytest.mark.parametrize(("how", "workers"), [("raise", 0), ("kill", 1)])
def test_attributes_can_be_saved_after_a_copy_has_failed(how, workers):
    with make(Faulty, 2, workers=workers, kwargs={"how": how}) as envs:
        envs.set_attr("length", 7)
        with pytest.raises((SimulatorError, EnvError)):
            play(envs, 3)
        snapshot = stored(envs.snapshot(episodes=False))
    with make(Counter, 2) as resumed:
        assert not resumed.restore(snapshot, spawn(0))
        assert (resumed.call("length"), resumed.call("t")) == ([7, 7], [0, 0])


def test_restart_gives_up_on_a_copy_that_always_fails():
    envs = make(Faulty, kwargs={"bad": 0, "at": 0}, restart=True)
    assert play(envs, 3)[1] == [Episode(0, 0, 0, {}, True)] * 3
    with pytest.raises(SimulatorError, match="after 3 restarts in a row"):
        play(envs, 1)


TRAINER = """
import signal, subprocess, sys, time
from tests.envs.samples import Counter, make, play

class Mine(Counter):
    def start_simulator(self):
        if self.pid() != parent:
            self.simulator = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])

    def hang(self):
        if self.pid() != parent:
            time.sleep(60)

parent, ending = Counter().pid(), sys.argv[1]
envs = make(Mine, 2, workers=1)
stop = []
if ending in ("SIGINT", "SIGTERM"):
    signal.signal(getattr(signal, ending), lambda *_: stop.append(True))
envs.call("start_simulator")
print("ready", flush=True)
sys.stdin.readline()
print("going", flush=True)
if ending == "exception":
    raise SystemExit(1)
if ending == "SIGKILL while hung":
    envs.call("hang")
while ending != "normal" and not stop:
    play(envs, 10)
print(len(envs.snapshot().arrays))
"""


@posix
@pytest.mark.parametrize(
    "ending", ["normal", "exception", "SIGINT", "SIGTERM", "SIGKILL", "SIGKILL while hung"]
)
def test_nothing_outlives_the_trainer(tmp_path, ending):
    script = tmp_path / "trainer.py"
    script.write_text(TRAINER)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with psutil.Popen([sys.executable, script, ending], env=env, text=True, **pipes) as trainer:
        assert trainer.stdout.readline() == "ready\n"
        worker, _ = trainer.children(recursive=True)
        print(file=trainer.stdin, flush=True)
        assert trainer.stdout.readline() == "going\n"
        if ending in ("SIGINT", "SIGTERM"):  # As a job scheduler does, to every process.
            worker.send_signal(getattr(signal, ending))
        if ending.startswith("SIG"):
            trainer.send_signal(getattr(signal, ending.split()[0]))
        # Both descendants hold the trainer's standard error open for as long as they live.
        out = trainer.stdout.read()
        _, err = trainer.communicate(timeout=20)
    assert err == ""
    assert out == ("2\n" if ending in ("normal", "SIGINT", "SIGTERM") else "")


def test_a_traceback_from_a_worker_names_the_script_that_defined_the_environment():
    scope = {"__name__": "__main__", "Counter": Counter}
    exec(compile("class Mine(Counter):\n    def fail(self): 1 / 0", "mine.py", "exec"), scope)
    with (
        pytest.raises(ZeroDivisionError) as caught,
        make(scope["Mine"], process_per_copy=True) as envs,
    ):
        envs.call("fail")
    assert '"mine.py", line 2' in str(caught.value.__cause__)
