"""What the runners share: reading a job, building its environment, and timing it."""

import functools
import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1]
STEADY_SECONDS = 2.0
sys.path.append(str(FOLDER))


def answer(run: Callable[[dict], dict]) -> None:
    print(json.dumps(run(json.loads(sys.argv[1]))))


def factory(job: dict) -> Callable[..., object]:
    if job["env"].startswith("problems.py:"):
        make = getattr(importlib.import_module("problems"), job["env"].partition(":")[2])
    else:
        make = functools.partial(importlib.import_module("gymnasium").make, job["env"])
    return functools.partial(make, **job["kwargs"])


class Marks(list):
    """The steps and the time after each round of learning."""

    def __init__(self, job: dict) -> None:
        self._timed = job["measure"] == "rate" and job["steps"] is None

    def note(self, steps: int) -> bool:
        """Say whether a job with no number of steps has now run long enough to give a rate."""
        self.append((steps, time.perf_counter()))
        return self._timed and len(self) > 3 and self[-1][1] - self[1][1] > STEADY_SECONDS
