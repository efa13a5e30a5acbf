"""The copying of a run's folder between a node and the caller, which needs no cluster."""

import os
import pickle
from pathlib import Path

from canter.envs.naming import mirrored
from canter.lab.cluster import Runner, Watched, apply
from tests.training.runs import contents


def test_the_end_of_a_nodes_copy_takes_nothing_from_the_callers_folder(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    folder = Path("run").absolute()
    apply({"spec.yaml": b"spec", "checkpoints/last.safetensors": b"weights"}, folder)
    runner, before = Runner(), contents(folder)
    runner.begin(pickle.dumps(input), folder, Watched(folder).changes())
    assert sorted(contents(mirrored(folder)).values()) == [b"spec", b"weights"]
    # As after a second Ctrl-C, when the pool closes while a run is being followed.
    runner.close()
    apply(runner.poll(False)[0], folder)
    assert contents(folder) == before
