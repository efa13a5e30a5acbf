"""Every shipped spec and preset still builds a run."""

import contextlib
from importlib.util import find_spec

import pytest

from canter.algorithms.names import PRESETS
from canter.request import Request, spec_values
from canter.seeds import spawn
from canter.training.fitting import fit
from canter.training.place import Place, groups_in
from canter.training.setup import with_standard_transforms
from canter.training.team import Team
from tests.conftest import ROOT
from tests.training.runs import small, train


def shipped(pattern):
    """Run a test on each spec that can be built here."""
    no_minatar = pytest.mark.skipif(not find_spec("minatar"), reason="MinAtar isn't installed.")
    no_fetch = pytest.mark.skip("Gymnasium-Robotics 1.4 can't build Fetch with MuJoCo 4.")
    marks = {"pqn-minatar": no_minatar, "sac-fetch-reach": no_fetch}
    files = sorted((ROOT / "specs").glob(pattern))
    cases = [pytest.param(x, id=x.stem, marks=marks.get(x.stem, ())) for x in files]
    return pytest.mark.parametrize("file", cases)


@shipped("*.yaml")
def test_a_shipped_spec_fits_its_environment(file):
    spec = Request.of(spec_values(file), {"num_envs": 1}).spec
    place = Place(spec.env)
    with contextlib.ExitStack() as stack:
        groups = groups_in(place.open(stack, 1, spawn(0), 0))
    transforms = with_standard_transforms(spec, place).all_transforms()
    team = Team(groups, fit(spec.algorithm, groups, transforms), transforms)
    assert team.shapes().keys() == groups.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["r2d2", "droq", "maddpg"])
def test_a_preset_that_no_other_test_trains_takes_a_few_updates(name):
    spec = small("canter/Spread-v0", PRESETS[name]["name"], algorithm={"name": name})
    assert train(spec).result.updates > 0
