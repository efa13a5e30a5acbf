import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy

import canter
from canter.envs.contract import Snapshot
from canter.training import checkpoint
from tests.training.runs import contents, resume, rows, saved, small, train

LAST, BEST = (Path(f"run/checkpoints/{name}.safetensors") for name in ("last", "best"))
KILLED_WHILE_SAVING = """
import os, pathlib, signal, canter

def die(descriptor):
    if pathlib.Path("run/checkpoints/.last.safetensors.partial").exists():
        os.ftruncate(descriptor, 100)
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = die
canter.resume("run", steps=192)
"""
DAMAGE = {
    "empty": lambda content: b"",
    "cut in the header": lambda content: content[:100],
    "cut in the arrays": lambda content: content[:-1],
    "a changed array": lambda content: content[:-1] + bytes([content[-1] ^ 1]),
    "a changed note": lambda content: content.replace(b"float32", b"float16"),
    "a changed type": lambda content: content.replace(b'"F32"', b'"I32"', 1),
    "another program's": lambda content: safetensors.numpy.save({"x": np.zeros(1)}),
}


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    return train(small(), tmp_path_factory.mktemp("finished"))


@pytest.fixture
def finished(finished_once):
    shutil.copytree(finished_once.path, "run")


def test_arrays_and_notes_come_back_as_they_were():
    arrays = {
        "scalar": np.array(3, np.int32),
        "empty": np.zeros((0, 2), np.float32),
        "brief": np.ones(2, jnp.bfloat16),
        "flags": np.array([True, False]),
        "transposed": np.arange(6.0).reshape(2, 3).T,
    }
    notes = {"state": 2**127 + 1, "score": -np.inf, "text": "é"}
    checkpoint.save(Path("file"), Snapshot(notes, arrays))
    loaded = checkpoint.load(Path("file"))
    assert loaded.notes == notes
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded.arrays[name], array, strict=True)


def test_the_stored_names_do_not_change(finished):
    """Users' files hold these names, so a change here needs a new `FORMAT`."""
    policy = {"log_std"} | {
        f"{network}/layers/{layer}/{array}"
        for network in ("actor", "critic")
        for layer in (0, 1)
        for array in ("weight", "bias")
    }
    weights = {f"weights/agent/policy/{name}" for name in policy} | {
        f"weights/agent/statistics/{transform}/{moment}{part}"
        for transform in ("normalize_observations/obs", "normalize_rewards")
        for moment in ("count", "mean", "deviation")
        for part in ("", "_rest")
    }
    rest = {
        "learner/agent/updates",
        *(f"learner/agent/{moment}/{name}" for moment in ("mean", "square") for name in policy),
        *(f"experience/envs/actions.{copy}" for copy in range(4)),
        "experience/before/agent/transforms/normalize_rewards_tally",
        "experience/memory/agent/transforms/normalize_rewards_tally",
    }
    notes = {"groups", "algorithm", "transforms", "sample", "env_steps", "score"}
    assert checkpoint.FORMAT == 1
    assert saved(name="best").arrays.keys() == weights
    assert saved(name="best").notes.keys() == notes
    assert saved().arrays.keys() == weights | rest
    assert saved().notes.keys() == notes | {"standing", "experience"}


def test_a_kill_while_saving_leaves_the_previous_checkpoint(finished):
    before = LAST.read_bytes()
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING], timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert LAST.read_bytes() == before
    assert resume().result.env_steps == 192
    assert [row["env_steps"] for row in rows()] == [32, 64, 96, 128, 160, 192]
    assert set(LAST.parent.iterdir()) == {LAST, BEST}


def test_a_full_disk_leaves_the_previous_checkpoints(finished, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(LAST.parent)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        resume(steps=192, callbacks=[lambda _: patch.setattr(os, "fsync", no_space)])
    assert contents(LAST.parent) == before
    assert resume().result.env_steps == 192


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_the_other_still_loads(finished, damage):
    LAST.write_bytes(DAMAGE[damage](LAST.read_bytes()))
    before = contents("run")
    with pytest.raises(canter.InputError, match=r"last\.safetensors is damaged"):
        canter.load("run", "last")
    with pytest.raises(canter.InputError, match=r"last\.safetensors is damaged"):
        resume(steps=192)
    assert contents("run") == before
    assert canter.load("run").act(np.zeros(1, np.float32)) in (0, 1)


def test_a_later_format_asks_for_an_upgrade():
    safetensors.numpy.save_file({}, "file", {"format": "2"})
    with pytest.raises(canter.InputError, match=r"format 2.*Upgrade Canter"):
        checkpoint.load(Path("file"))
