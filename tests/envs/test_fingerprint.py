import sys

import gymnasium
import pytest

from canter.envs import layout
from canter.envs.fingerprint import fingerprint
from canter.envs.naming import load_module
from tests.envs.samples import make

PLANT = """
import dataclasses, enum, logging, threading
from random import randint
import numpy as np
from tests.envs.samples import Counter

GRAVITY, TABLES, NAMES, PRICES = 10, {}, {"oak", "ash", "elm"}, np.zeros((2, 2))
LOCK, LOG = threading.Lock(), logging.getLogger("plant")
Season = enum.Enum("Season", "WET DRY")

@dataclasses.dataclass
class Soil:
    depth: float = 1.0

SOIL = Soil()
SOIL.itself = SOIL

def wind(speed=1):
    return speed

class Plant(Counter):
    level = 1

    def dig(self):
        return SOIL.depth
"""


@pytest.fixture
def plant(tmp_path):
    (tmp_path / "plant.py").write_text(PLANT)
    module = load_module(str(tmp_path / "plant.py"))
    yield module
    del sys.modules[module.__name__]


@pytest.fixture(autouse=True)
def one_worker_would_pay(monkeypatch):
    monkeypatch.setattr(layout, "usable_cpus", lambda: 2)
    monkeypatch.setattr(layout, "count_workers", lambda *_: 1)


@pytest.mark.parametrize(
    "change",
    [
        "GRAVITY = 3",
        "EXTRA = None",
        "Plant.level = 2",
        "TABLES['prices'] = PRICES",
        "NAMES.add('fir')",
        "PRICES[1, 1] = 1",
        "SOIL.depth = 2.0",
        "wind = lambda speed=1: -speed",
        "wind.__defaults__ = (2,)",
        "Plant.__init__ = lambda self: None",
    ],
)
def test_any_change_to_a_module_changes_its_fingerprint(plant, change):
    before = fingerprint(plant.__name__)
    assert fingerprint(plant.__name__) == before
    exec(change, vars(plant))
    assert fingerprint(plant.__name__) != before


@pytest.mark.parametrize(("depth", "workers"), [(1.0, 1), (2.0, 0)])
def test_workers_are_chosen_only_if_they_see_what_the_script_does(plant, depth, workers):
    plant.SOIL.depth = depth
    with make(plant.Plant, 2, workers=None) as envs:
        assert (envs.call("dig"), envs.workers) == ([depth] * 2, workers)


@pytest.mark.parametrize(("extra", "workers"), [(False, 1), (True, 0)])
def test_a_change_to_an_installed_environment_counts_and_mere_use_does_not(
    monkeypatch, extra, workers
):
    gymnasium.make_vec("LunarLander-v3", 1, "sync").close()
    # A worker is given this one, but a name that the module lacks can only be noticed.
    monkeypatch.setattr("gymnasium.envs.box2d.lunar_lander.MAIN_ENGINE_POWER", 20.0)
    if extra:
        monkeypatch.setattr("gymnasium.envs.box2d.lunar_lander.EXTRA", 1, raising=False)
    with make("LunarLander-v3", 2, workers=None) as envs:
        envs.reset()
        assert envs.workers == workers
