"""Each example learns, and what it defines can be named in a spec."""

import runpy

import pytest

import canter
from tests.conftest import ROOT
from tests.training import runs

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
STEPS = {"own_encoder": 8_000, "own_algorithm": 40_000, "own_loop": 20_000, "curriculum": 20_000}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_is_short_and_beats_a_random_policys_22(path):
    assert len(path.read_text().splitlines()) < 60
    assert runpy.run_path(str(path))["main"](STEPS[path.stem]) > 80


def test_a_spec_names_your_own_parts_and_only_load_needs_them_passed():
    algorithm = {
        "name": f"{EXAMPLES}/own_algorithm.py:AWR",
        "network": {"encoder": f"{EXAMPLES}/own_encoder.py:Fourier"},
    }
    run = runs.train(runs.small("CartPole-v1", algorithm=algorithm))
    assert runs.resume(steps=160).result.env_steps == 160
    assert len(canter.evaluate(run, episodes=2).returns) == 2
    own, encoder = run.spec.parts()
    with pytest.raises(canter.InputError, match=r"AWR.*`parts`"):
        canter.load(run)
    with pytest.raises(canter.InputError, match=r"parts=\[Fourier\]"):
        canter.load(run, parts=[own])
    assert canter.load(run, parts=[own, encoder]).act([0.0] * 4) in (0, 1)
