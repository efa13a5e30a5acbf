"""Every shipped spec and preset still builds a run."""

import contextlib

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


@pytest.mark.parametrize("file", sorted(ROOT.glob("specs/*.yaml")), ids=lambda file: file.stem)
def test_a_shipped_spec_fits_its_environment(file):
    if "minatar" in file.stem:
        pytest.importorskip("minatar")
    if "fetch" in file.stem:
        pytest.skip("Gymnasium-Robotics 1.4 can't build Fetch with MuJoCo 4.")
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
