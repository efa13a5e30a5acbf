import json

import numpy as np
from gymnasium import spaces
from hypothesis import given

from canter.spaces.describe import describe_group, rebuild_group
from canter.spaces.group import Group
from canter.spaces.leaves import leaves
from tests.spaces.strategies import any_space, seeded


def through_json(group):
    return rebuild_group(json.loads(json.dumps(describe_group(group))))


@seeded
@given(any_space)
def test_a_space_survives_json_exactly(space):
    group = Group(
        space,
        spaces.Discrete(2),
        ("left", "right"),
        masked=True,
        turn_based=True,
        privileged_space=space,
    )
    rebuilt = through_json(group)
    assert rebuilt == group
    # Gymnasium's equality overlooks the order of keys, and small differences in bounds.
    assert repr(rebuilt) == repr(group)
    for before, after in zip(leaves(space), leaves(rebuilt.observation_space), strict=True):
        assert before.space.dtype == after.space.dtype
        if isinstance(before.space, spaces.Box):
            assert np.array_equal(before.space.low, after.space.low)
            assert np.array_equal(before.space.high, after.space.high)


def test_keys_that_are_numbers_stay_numbers():
    space = spaces.Dict({2: spaces.Discrete(2), 10: spaces.Discrete(3)})
    assert through_json(Group(space, space)) == Group(space, space)


def test_an_image_is_described_without_a_bound_for_each_pixel():
    group = Group(spaces.Box(0, 255, (210, 160, 3), np.uint8), spaces.Discrete(2))
    assert len(json.dumps(describe_group(group))) < 300
