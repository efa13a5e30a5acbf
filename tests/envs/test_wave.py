from functools import partial

import numpy as np

from canter.envs.wave import Wave
from tests.envs.samples import Agents, Counter, make
from tests.envs.test_parallel import A_THEN_B, COLOURS


def play(envs, count, steps):
    actions = {name: np.zeros(frame.alive.shape, int) for name, frame in envs.frames.items()}
    wave = Wave(envs, count)
    episodes = [x for _ in range(steps) for x in wave.step(actions)] + wave.unfinished()
    return [(x.copy, x.total_reward, x.length, x.returns) for x in episodes]


def test_each_copy_plays_once_and_one_that_has_not_ended_is_given_so_far():
    envs = make([partial(Counter, length) for length in (1, 100, 1)])
    assert play(envs, 2, 4) == [(0, 1, 1, None), (1, 4, 4, None)]


def test_groups_that_end_apart_all_count_with_their_first_episode():
    def envs():
        return make(partial(Agents, A_THEN_B, groups=COLOURS), episode_ends="group")

    assert play(envs(), 1, 9) == [(0, 3.5, 5, {"a": 2, "b": 5})]
    assert play(envs(), 1, 3) == [(0, 2.5, 3, {"a": 2, "b": 3})]
