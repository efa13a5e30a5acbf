import importlib
import sys
from pathlib import Path

import gymnasium
import pytest

import canter
from tests.envs.samples import make

pytestmark = pytest.mark.usefixtures("spare_copies")

FARM = """
from tests.envs.samples import Counter

class Weather:
    def __init__(self):
        self.days = 300

    def last(self, days):
        self.days = days

weather = Weather()

class Farm(Counter):
    def __init__(self):
        super().__init__(length=weather.days)
"""
REFUSAL = r"plays differently: what this program changed in .*farm"


@pytest.fixture
def farm(monkeypatch):
    Path("farm.py").write_text(FARM)
    monkeypatch.syspath_prepend(Path.cwd())
    yield importlib.import_module("farm")
    del sys.modules["farm"]


def test_a_change_that_workers_would_miss_is_refused_though_it_shows_late(farm):
    farm.weather.last(100)
    with pytest.raises(canter.InputError, match=REFUSAL):
        make(farm.Farm, 2, workers=1)


def test_it_is_refused_where_only_workers_build_a_registered_id(farm, monkeypatch):
    entry = gymnasium.envs.registration.EnvSpec("Farm-v0", "farm:Farm")
    monkeypatch.setitem(gymnasium.registry, entry.id, entry)
    farm.weather.last(5)
    with pytest.raises(canter.InputError, match=REFUSAL):
        make(entry.id, 2, process_per_copy=True)


def test_it_is_refused_for_asynchronous_workers(farm):
    farm.weather.last(5)
    with pytest.raises(canter.InputError, match=REFUSAL):
        canter.train(farm.Farm, "impala", workers=1, steps=64, out="run", progress=False)


def test_a_change_that_the_environment_ignores_keeps_the_workers(farm):
    farm.weather.colour = "grey"
    with make(farm.Farm, 2, workers=1) as envs:
        assert len(set(envs.call("pid"))) == 2
