"""Environments that fail, wait, print or pay on cue. Workers import this, so it needs no JAX."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np

from tests.envs.samples import Counter, Levels, SimulatorError, Walk, number


class Cued(Walk):
    """A random walk whose copy `copy` does `what` at its step number `at`."""

    def __init__(self, index, what=None, copy=3, at=20):
        super().__init__()
        self.what, self.at = what if index == copy else None, at

    def step(self, action):
        obs, reward, *rest = super().step(action)
        match self.what if self.age == self.at else None:
            case "raise":
                raise SimulatorError(7, "step")
            case "raise once" if not Path("raised").exists():
                Path("raised").touch()
                raise SimulatorError(7, "step")
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "wait" | "wait, then raise":
                Path("waiting").touch()
                wait_for("go")
                if self.what != "wait":
                    raise SimulatorError(7, "step")
            case "nan reward":
                reward = np.nan
            case "infinite reward":
                reward = np.inf
            case "two rewards":
                reward = np.ones(2)
            case "nan obs":
                obs = number(np.nan)
            case "infinite obs":
                obs = number(-np.inf)
        return obs, reward, *rest


def wait_for(name):
    deadline = time.monotonic() + 120
    while not Path(name).exists():
        assert time.monotonic() < deadline, f"{name} never appeared"
        time.sleep(0.01)


class Tripwire(gymnasium.Wrapper):
    """Presses Ctrl-C when the copies of this process have taken `countdown` more steps."""

    countdown = 0

    def step(self, action):
        Tripwire.countdown -= 1
        if Tripwire.countdown == 0:
            signal.raise_signal(signal.SIGINT)
        return super().step(action)


class Paying(Counter):
    """Pays `pay` on each of its four steps."""

    def __init__(self, pay=1.0):
        super().__init__(length=4)
        self.pay = pay

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.pay, *rest


class Costly(Paying):
    def __init__(self):
        super().__init__(pay=-1.0)


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class Described(Paying):
    """Tells what it was built with, in its return."""

    def __init__(self, setting):
        super().__init__(pay=float(sum(repr(setting).encode())))


class Curriculum(Levels):
    """Pays its reset's level and its attribute `bonus` on each of its four steps."""

    def __init__(self):
        super().__init__(length=4)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.level + self.bonus, *rest


class Exclusive(Paying):
    """Holds the port of its index while it lives, and fails if another copy does."""

    def __init__(self, index):
        super().__init__()
        self.port = Path(f"port-{index}")
        self.port.touch(exist_ok=False)

    def close(self):
        self.port.unlink()


class Talkative(Paying):
    """Prints from Python, and straight to the descriptor as a simulator in C does."""

    def __init__(self):
        super().__init__()
        print("built")

    def step(self, action):
        os.write(1, b"stepped\n")
        return super().step(action)

    def close(self):
        print("closed")


class Shouting(Paying):
    def __init__(self, message):
        raise RuntimeError(message)


class FourValues(Paying):
    def step(self, action):
        obs, reward, done, _, info = super().step(action)
        return obs, reward, done, info


class NoSeed(Paying):
    def reset(self):
        return super().reset()[0]
