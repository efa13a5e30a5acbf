"""A script changes the modules that it imported, and then starts other processes."""

import json
import subprocess
import sys
from pathlib import Path

CONFIG = "WIND, DRAG = 1, 1\nSTARTED = False\nTABLE = {'rain': 1}\n"
PLANT = """
import enum, os
from typing import NamedTuple
import config
from config import DRAG, TABLE, WIND
from tests.envs.samples import Counter

GRAVITY, STEP = 10, 1 / 60
PID = os.getpid()
_opened = None

class Season(enum.Enum):
    WET = 1

class Soil(NamedTuple):
    depth: int = 1

class Plant(Counter):
    level = 1

    def __init__(self):
        global _opened
        super().__init__()
        _opened = _opened or os.getpid()
        config.STARTED = config.STARTED or os.getpid()

    def bonus(self):
        return 0

    def seen(self):
        values = [GRAVITY, STEP, self.level, self.bonus(), WIND, config.WIND, DRAG, TABLE["rain"]]
        return [*values, PID == _opened == config.STARTED == os.getpid()]
"""
SCRIPT = """
import json
import canter, config, plant
from canter.lab.pool import ProcessPool

plant.Plant()
plant.GRAVITY, plant.STEP, plant.Plant.level, plant.DRAG, config.WIND = 3, 0.5, 2, 4, 7
plant.Plant.bonus = lambda self: 5
config.TABLE["rain"] = 6
with canter.make_envs(plant.Plant, 2, workers=1) as envs:
    seen = envs.call("seen")
pool = ProcessPool(1)
print(json.dumps([*seen, pool.submit(lambda: plant.Plant().seen()).result()]))
pool.close()
"""


def test_workers_and_seeds_see_a_scripts_assignments_but_keep_their_own_state():
    for name, text in {"config": CONFIG, "plant": PLANT, "script": SCRIPT}.items():
        Path(f"{name}.py").write_text(text)
    output = subprocess.check_output([sys.executable, "script.py"], timeout=120)
    assert json.loads(output) == [[3, 0.5, 2, 5, 1, 7, 4, 6, True]] * 3
