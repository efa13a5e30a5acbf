"""Four virtual devices, in a process of their own, against this process's one."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import canter
from tests.training import runs

pytestmark = pytest.mark.slow

ONE_UPDATE = {"epochs": 1, "minibatch_size": 32}
SPECS = {
    "ppo": runs.small("canter/CartPole-v1", steps=64, algorithm=ONE_UPDATE),
    "sac": runs.small("Pendulum-v1", "sac", steps=64, evaluation={"max_episode_steps": 5}),
}
SCRIPT = """
import json, sys, jax, canter
from canter.training.devices import split
for name, spec in json.loads(sys.argv[1]).items():
    canter.train(spec, out=name)
print(jax.jit(lambda x: split(x, 0))(jax.numpy.ones((8, 3))).addressable_shards[0].data.shape)
"""


@pytest.fixture(scope="module")
def on_four(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, json.dumps(SPECS)],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, "with 4 x cpu" in done.stderr) == ("(2, 3)\n", True), done.stderr
    return folder


@pytest.mark.parametrize("name", SPECS)
def test_updates_on_four_devices_equal_those_on_one_and_their_checkpoint_goes_on(name, on_four):
    assert runs.train(SPECS[name]).result.updates >= 2
    ours, theirs = runs.saved().arrays, runs.saved(on_four / name).arrays
    assert ours.keys() == theirs.keys()
    for key in ours:
        np.testing.assert_allclose(theirs[key], ours[key], rtol=1e-4, atol=1e-5, err_msg=key)
    assert canter.resume(on_four / name, steps=96, progress=False).result.env_steps == 96
