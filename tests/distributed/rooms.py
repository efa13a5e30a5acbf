"""The probe that every algorithm passes in process, for runs with asynchronous workers."""

import psutil

import canter
from tests.algorithms.test_probe import SETTINGS, mistakes
from tests.probes import Rooms
from tests.training.runs import press_ctrl_c


def rooms(name, **settings):
    return {
        "env": {"id": "tests.probes:Rooms", "num_envs": 8},
        "algorithm": SETTINGS[name] | {"name": name, "gamma": Rooms.GAMMA} | settings,
        "steps": 16_000,
        "workers": 2,
        "evaluation": {"episodes": 4},
    }


def wrong_answers(run="run"):
    return mistakes(canter.load(run, "last"))


def once(ready, act=press_ctrl_c):
    """Return callbacks that call `act(progress)` the first time that `ready(progress)` holds."""
    done = []

    def callback(progress):
        if not done and ready(progress):
            done.append(act(progress))

    return [callback]


def kill_a_worker(_):
    """Evaluation may have workers too, which don't use JAX."""
    next(x for x in psutil.Process().children() if "PJRT_NPROC" in x.environ()).kill()


def all_have_worked(progress):
    return all(progress.worker_steps)
