"""Runs on two real nodes, which have neither the user's file nor the run's folder."""

import json
import socket
import threading
import time
from pathlib import Path

import pytest

import canter
from tests.distributed.nodes import Nodes, can_isolate
from tests.training.runs import column, saved, small, train
from tests.training.simulators import Paying

pytestmark = pytest.mark.slow

WORLD = """
import os
from pathlib import Path

from tests.training.simulators import Cued, wait_for
from wage import WAGE


class Far(Cued):
    def __init__(self, index, what=None, gate=None):
        super().__init__(index, what)
        self.gate = gate if index % 8 < 4 else None  # Each run evaluates on four more.

    def step(self, action):
        if self.gate and self.age == 40:
            Path(f"{self.gate}-{os.getpid()}").touch()
            wait_for(self.gate)
        obs, reward, *ends, info = super().step(action)
        return obs, reward + WAGE, *ends, {"away": float(not Path(FOLDER, "world.py").exists())}
"""


@pytest.fixture(scope="module")
def head():
    if not can_isolate():
        pytest.skip("Ray is only started in a network namespace, and none can be made here.")
    nodes = Nodes()
    try:
        (nodes.folder / "world.py").write_text(f"FOLDER = {str(nodes.folder)!r}\n{WORLD}")
        (nodes.folder / "wage.py").write_text("WAGE = 1\n")
        nodes.add(cpus=1)
        yield nodes
    finally:
        nodes.close()


@pytest.fixture
def _no_child_is_left():
    """The nodes outlive a test."""


def start(nodes, command, name, spec, *arguments):
    (nodes.folder / f"{name}.json").write_text(json.dumps(spec))
    return nodes.canter(command, f"{name}.json", "--out", name, "--json", *arguments)


def far(name="ppo", kwargs=None, **changes):
    return small({"id": "world.py:Far", "kwargs": kwargs or {}}, name, **changes) | {
        "workers": None
    }


def finish(process, status=0):
    out, errors = process.communicate(timeout=300)
    assert process.returncode == status, errors
    return json.loads(out or "null"), errors


def wait_until(process, pattern, folder, count):
    while len(list(folder.glob(pattern))) < count:
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.05)


def held(process, gate, count):
    """Return once `count` processes have come to `gate`, where their copies have taken 40 steps."""
    wait_until(process, f"{gate.name}-*", gate.parent, count)


def test_environments_on_a_cluster_give_the_same_run_as_in_process(head, monkeypatch):
    finish(start(head, "train", "same", far()))
    monkeypatch.chdir(head.folder)
    here = train(far() | {"workers": 0}, "here")
    assert set(column("info/away", "same").values()) == {5}
    assert set(column("info/away", "here").values()) == {0}
    ours, theirs = saved("same").arrays, saved(here).arrays
    assert ours.keys() == theirs.keys() and all((ours[x] == theirs[x]).all() for x in ours)


def test_a_users_exception_on_a_node_stops_the_run_and_is_shown_first(head):
    _, errors = finish(start(head, "train", "raises", far(kwargs={"what": "raise"})), status=1)
    assert 'raise SimulatorError(7, "step")' in errors and "Raised by copy 3" in errors
    assert "lost" not in errors and "ray" not in errors.replace(str(head.home), "")
    assert saved(head.folder / "raises").notes["standing"]["env_steps"] == 64


@pytest.mark.parametrize(
    ("name", "news"), [("impala", "is replaced"), ("ppo", "A new one takes over")]
)
def test_a_run_that_loses_a_node_half_way_says_so_and_finishes(head, name, news):
    head.add(cpus=1)
    run, gate = head.folder / name, head.home / name
    process = start(head, "train", name, far(name, {"gate": str(gate)}, steps=640))
    held(process, gate, 2)
    head.kill_newest()
    if name == "impala":  # The other actor could finish the run before Ray gives the node up.
        held(process, gate, 3)
    gate.touch()
    result, errors = finish(process)
    assert "workers: 2 on" in errors and "lost with its process or its node" in errors
    assert news in errors
    assert (result["stopped_by"], result["env_steps"]) == ("steps", 640)
    assert result["evaluation"]["lengths"] == [5] * 4
    assert set(column("info/away", run).values()) == {5}
    assert canter.load(run).act([0.0]) in (0, 1)


def test_a_search_outlives_a_node_and_its_results_come_back(head):
    head.add(cpus=1)
    space = {"algorithm.learning_rate": {"choice": [0.001, 0.01]}}
    search = {"space": space, "sampler": "grid", "final_seeds": 1, "prune": False}
    folder, gate = head.folder / "search", head.home / "search"
    spec = far(kwargs={"gate": str(gate)}, steps=320, seeds=1, search=search)
    process = start(head, "search", "search", spec | {"checkpoint_every_seconds": 0, "workers": 0})
    held(process, gate, 2)
    wait_until(process, "*/*/checkpoints/last.*", folder, 2)
    head.kill_newest()
    gate.touch()
    result, errors = finish(process)
    assert "It goes on elsewhere" in errors
    assert result["candidates"] == {"finished": 2}
    runs = [path.parent for path in folder.glob("*/seed-*/result.json")]
    assert len(runs) == 3
    for run in runs:
        assert list(column("updates", run)) == list(range(32, 321, 32))
        assert set(column("info/away", run).values()) == {5}
        assert f"{head.folder}/world.py:Far" in (run / "spec.yaml").read_text()
        assert canter.load(run).act([0.0]) in (0, 1)


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def test_an_address_where_no_cluster_answers_is_refused_before_anything_is_written(server):
    def greet():
        with server.accept()[0] as connection:
            connection.sendall(b"SSH-2.0\r\n")

    address = f"127.0.0.1:{server.getsockname()[1]}"
    threading.Thread(target=greet).start()
    for cause in ("something else does", "timed out", "Connection refused"):
        if cause == "Connection refused":
            server.close()
        with pytest.raises(
            canter.InputError, match=f"No Ray cluster answers at {address}.*{cause}"
        ):
            canter.train(Paying, cluster=address)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("env", "algorithm", "address", "message"),
    [
        (Paying, "ppo", "local", "is HOST:PORT"),
        (Paying, "ppo", "127.0.0.1:port", "is HOST:PORT"),
        (Paying, "a3c", "local", "On a cluster, use impala"),
        (Paying(), "ppo", "local", "a live environment is never copied"),
        ("canter/CartPole-v1", "ppo", "local", "With --seeds"),
    ],
)
def test_what_cannot_go_to_a_cluster_is_refused(env, algorithm, address, message):
    with pytest.raises(canter.InputError, match=message):
        canter.train(env, algorithm, cluster=address)
