"""Runs small enough for tests, and ways to read what they leave."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

import canter
from canter.algorithms.names import ALGORITHMS
from canter.training import checkpoint
from canter.training.spec_file import merge
from tests.training.simulators import wait_for

SIMULATORS = "tests.training.simulators"
COMMAND = [sys.executable, "-m", "canter"]
_SMALL = {
    "rollout_steps": 8,
    "minibatch_size": 16,
    "epochs": 2,
    "network": {"hidden": [8]},
    # Replay wraps round within a run of 256 steps.
    "replay_size": 160,
    "warm_up_steps": 40,
    "updates_per_step": 0.125,
}


def small(env=f"{SIMULATORS}:Cued", name="ppo", **changes):
    """Return a spec of four collections, each of 32 steps and 4 updates."""
    own = {key: x for key, x in _SMALL.items() if key in ALGORITHMS[name].model_fields}
    values = {
        "env": {"num_envs": 4},
        "algorithm": {"name": name, **own},
        "steps": 128,
        "workers": 0,
        "evaluation": {"episodes": 4, "every_steps": 64, "periodic_episodes": 2},
    }
    return merge(merge(values, {"env": env}), changes)


def simulator(name, **kwargs):
    return {"id": f"{SIMULATORS}:{name}", "kwargs": kwargs}


def train(spec, out="run", **settings):
    return canter.train(spec, out=out, progress=False, **settings)


def resume(run="run", **settings):
    return canter.resume(run, progress=False, **settings)


def at_step(env_steps, act):
    """Return callbacks that call `act(progress)` once the run has reached `env_steps`."""
    return [lambda progress: progress.env_steps == env_steps and act(progress)]


def press_ctrl_c(_=None):
    signal.raise_signal(signal.SIGINT)


def write(spec, name="spec.json"):
    Path(name).write_text(json.dumps(spec))
    return str(name)


def command(*arguments):
    """Run `canter` in a new process."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )


@contextlib.contextmanager
def held(*arguments, **variables):
    """Start `canter` in a process group of its own, and go on once a `Cued` copy is waiting."""
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
        process_group=0,
    ) as process:
        try:
            wait_for("waiting")
            yield process
        finally:
            process.kill()


def release(process):
    """Let the waiting copy go on, and return the process's output once it has ended."""
    Path("go").touch()
    return process.communicate(timeout=120)


def saved(run="run", name="last"):
    return checkpoint.load(Path(run, "checkpoints", f"{name}.safetensors"))


def rows(run="run"):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def column(key, run="run"):
    return {row["env_steps"]: row[key] for row in rows(run) if key in row}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_same_run(one, other):
    """Check every array and note of both checkpoints, and the result, apart from times."""
    for name in ("last", "best"):
        ours, theirs = saved(one, name), saved(other, name)
        np.testing.assert_equal(ours.arrays, theirs.arrays)
        for notes in (ours.notes, theirs.notes):
            notes.get("standing", {}).update(seconds=0, metrics_bytes=0)
        assert ours.notes == theirs.notes
    results = [json.loads(Path(run, "result.json").read_text()) for run in (one, other)]
    assert results[0] | {"seconds": 0} == results[1] | {"seconds": 0}
