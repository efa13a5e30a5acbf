import random
from functools import partial

import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

from canter.envs.randomness import generators_named
from canter.seeds import Stream, spawn
from tests.envs.samples import RareNumpy, RarePython, Walk, make, play, play_solo, same

WALKS = [
    *(partial(Walk, source=x) for x in ("own", "private", "space", "numpy.random", "random")),
    partial(RareNumpy, from_step=50),
    partial(RarePython, from_step=50),
]


def test_streams_differ_between_copies_and_repeat_wherever_they_run():
    results = []
    for workers in (0, 0, 2):
        with make(WALKS * 4, workers=workers) as envs:
            results.append(play(envs, 60))
    assert same(results[0], results[1]) and same(results[0], results[2])
    starts = results[0][0]["agent"].view.obs[55].ravel()
    assert len(set(starts.tolist())) == len(WALKS) * 4


def test_the_callers_global_streams_are_left_alone():
    def draws(between):
        np.random.seed(1)
        random.seed(1)
        np.random.normal()  # Normals come in pairs, so one is now held back.
        between()
        return np.random.normal(), np.random.random(), random.random()

    assert draws(lambda: play(make(WALKS), 60)) == draws(lambda: None)


@pytest.mark.parametrize("workers", [0, 1])
def test_no_stream_is_shared_between_seeds_or_with_evaluation(workers):
    starts = []
    with make(Walk, 8, workers=workers) as envs:
        for seed in range(5):
            for stream in (Stream.ENVS, Stream.EVALUATION):
                envs.reset(spawn(seed, stream))
                starts += play_solo(envs, 6)[0].view.obs[::5].ravel().tolist()
    assert len(set(starts)) == len(starts) == 160


def test_a_seeded_reset_repeats_the_start():
    envs = make(WALKS[:5], seed=3)
    first = play(envs, 12)
    envs.reset(spawn(3))
    assert same(first, play(envs, 12))


def test_only_code_that_names_a_shared_generator_pays_for_one():
    named = [generators_named(cls) for cls in (CartPoleEnv, Walk, RareNumpy, RarePython)]
    assert named == [set(), {"spaces"}, {"spaces", "numpy"}, {"spaces", "python"}]
