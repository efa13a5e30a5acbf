import numpy as np
import pytest
from gymnasium import spaces

from canter.envs.actions import random_actions
from canter.spaces.group import Group

LARGEST = np.finfo(np.float32).max


def drawn(space):
    return random_actions(Group(space, space), None, 3_000, np.random.default_rng(0)).ravel()


@pytest.mark.parametrize("bound", [np.inf, LARGEST])
def test_a_random_action_with_no_real_bounds_is_of_an_ordinary_size(bound):
    assert 0.99 < np.abs(drawn(spaces.Box(-bound, bound, (1,)))).max() <= 1


@pytest.mark.parametrize(("high", "dtype"), [(2, int), (1, bool)])
def test_each_whole_number_of_a_box_is_drawn_as_often(high, dtype):
    shares = np.bincount(drawn(spaces.Box(0, high, (1,), dtype))) / 3_000
    assert shares == pytest.approx([1 / (high + 1)] * (high + 1), abs=0.03)
