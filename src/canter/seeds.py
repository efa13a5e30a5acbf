"""The streams of randomness that a run's seed is split into."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    """What a stream is for. The numbers decide every run's results, so they never change."""

    ENVS = 0
    WEIGHTS = 1
    TRAINING = 2
    SELECTION = 3
    CONFIRMATION = 4
    RESULT = 5
    EVALUATION = 6
    RANDOM_POLICY = 20
    SEARCH = 21
    RECORD = 30
    HINDSIGHT = 31


def spawn(seed: int | np.random.SeedSequence, *path: int) -> np.random.SeedSequence:
    """Return the independent stream at `path` under `seed`. The same path gives the same one."""
    if isinstance(seed, np.random.SeedSequence):
        return np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *map(int, path)))
    return np.random.SeedSequence(seed, spawn_key=tuple(map(int, path)))
