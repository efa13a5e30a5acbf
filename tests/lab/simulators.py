"""Environments that tell seeds and candidates apart."""

import os
import signal
import time
from pathlib import Path

from tests.envs.samples import SimulatorError
from tests.training.simulators import Exclusive, Paying, wait_for


class Tuned(Paying):
    """Pays `pay` a step, which is `paid` too. Its other arguments make it slow, or fail."""

    def __init__(self, pay=1.0, fault=None, pause=0.0):
        super().__init__(pay)
        self.fault, self.pause = fault, pause

    def step(self, action):
        if self.fault == "raise":
            raise SimulatorError(7, "step")
        if self.pay < 0:
            time.sleep(self.pause)
        *rest, _ = super().step(action)
        return *rest, {"paid": self.pay, "profit": -self.pay}


class Meeting(Exclusive):
    """Holds its port until a copy in another process holds one too."""

    def __init__(self, index):
        super().__init__(index)
        self.index = index

    def step(self, action):
        if self.index == 3:
            wait_for("met")
        elif self.index >= 8:
            Path("met").touch()
        return super().step(action)


def seed_of(folder):
    return int(folder.name.removeprefix("seed-"))


def die():
    os.kill(os.getpid(), signal.SIGKILL)
