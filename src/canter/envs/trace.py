"""Random play that a seed repeats, so that two runs of an environment can be compared."""

import itertools
import zlib
from collections.abc import Iterator
from time import perf_counter
from typing import TypeAlias

import numpy as np

from canter.envs.actions import random_actions
from canter.envs.contract import Envs, Episode
from canter.seeds import spawn
from canter.spaces.trees import tree_leaves, tree_map

COMPARED_STEPS = 200
SHARED_STATE = (
    "One copy's episode changed when a second ran beside it, so they share state, probably in "
    "their module or class. Keep it on `self`, or set `env.process_per_copy: true` to give each "
    "copy its own process."
)
Trace: TypeAlias = list[int]
"""A hash of each moment of a replay."""


def play(envs: Envs, seed: np.random.SeedSequence) -> Iterator[tuple[list[Episode], float]]:
    """Yield each step's episodes and time. A copy's actions don't depend on its neighbours."""
    rngs = [np.random.default_rng(spawn(seed, i, 0, 0)) for i in range(envs.num_envs)]
    while True:
        actions = {}
        for name, group in envs.groups.items():
            mask = envs.frames[name].view.mask
            each = [
                random_actions(group, None if mask is None else mask[i : i + 1], 1, rng)
                for i, rng in enumerate(rngs)
            ]
            actions[name] = tree_map(lambda *rows: np.concatenate(rows), *each)
        start = perf_counter()
        ended = envs.step(actions)
        yield ended, perf_counter() - start


def replay(envs: Envs, seed: np.random.SeedSequence, steps: int, rows: int | None = None) -> Trace:
    """Return what the first `rows` copies do from `seed`."""
    envs.reset(seed)
    trace = []
    for _ in itertools.chain([None], itertools.islice(play(envs, seed), steps)):
        moment = []
        for frame in envs.frames.values():
            outcome = frame.reward, frame.next_view, frame.terminated, frame.truncated
            told = frame.acted | frame.terminated | frame.truncated | (frame.reward != 0)
            for tree, where in ((frame.view, frame.turn), (outcome, told)):
                moment += [x[:rows][where[:rows]].tobytes() for x in tree_leaves(tree)]
        trace.append(zlib.crc32(b"".join(moment)))
    return trace


def agree(one: Trace, other: Trace) -> bool:
    """Say whether two traces are the same for as long as both last."""
    return all(a == b for a, b in zip(one, other, strict=False))
