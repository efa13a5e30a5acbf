import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.transforms.actions import DiscretizeActions, RescaleActions
from tests.transforms.rollouts import both, box, chain_of, observe

RANGE = spaces.Box(np.float32([10, -5]), np.float32([20, 0]))


def test_rescaled_actions_cover_the_range_and_never_leave_it():
    chain = chain_of(RescaleActions(low=0, high=1), action=RANGE)
    assert chain.action_space == spaces.Box(0, 1, (2,))
    actions = both(chain.act, np.float32([[0, 1], [0.5, 0.25], [7, -7]]))
    assert actions.tolist() == [[10, 0], [15, -3.75], [20, -5]]


def test_bins_include_both_bounds():
    chain = chain_of(DiscretizeActions(bins=3), action=RANGE)
    assert chain.action_space == spaces.MultiDiscrete([3, 3])
    assert both(chain.act, np.array([[0, 2], [1, 1]])).tolist() == [[10, 0], [15, -2.5]]


def test_joint_bins_are_one_choice_of_every_combination():
    chain = chain_of(DiscretizeActions(bins=2, joint=True), action=RANGE)
    assert chain.action_space == spaces.Discrete(4)
    assert both(chain.act, np.arange(4)).tolist() == [[10, -5], [10, 0], [20, -5], [20, 0]]


def test_a_whole_number_box_gets_each_of_its_values():
    chain = chain_of(DiscretizeActions(bins=5), action=spaces.Box(-2, 2, (), int))
    assert both(chain.act, np.arange(5)).tolist() == [-2, -1, 0, 1, 2]


def test_a_mask_keeps_its_meaning_beside_new_choices():
    space = spaces.Tuple([spaces.Discrete(2), RANGE, spaces.Discrete(3), box(1)])
    chain = chain_of(DiscretizeActions(bins=2, keys=1), action=space)
    view = observe(chain, np.float32(0), mask=np.array([0, 1, 0, 0, 1], bool))
    assert view.mask.tolist() == [0, 1, 1, 1, 1, 1, 0, 0, 1]
    action = both(chain.act, (np.array(1), np.array([1, 0]), np.array(2), np.float32([9])))
    np.testing.assert_equal(action, (1, [20, -5], 2, [9]))


def test_actions_pass_through_the_chain_in_reverse():
    chain = chain_of(RescaleActions(), DiscretizeActions(bins=5), action=spaces.Box(0, 8, (1,)))
    assert chain.action_space == spaces.Discrete(5)
    assert both(chain.act, np.array(1)).tolist() == [2]


@pytest.mark.parametrize(
    ("transform", "space", "message"),
    [
        (RescaleActions(), spaces.Box(0, np.inf, (1,)), "no range to cover"),
        (DiscretizeActions(), spaces.Box(-3e38, 3e38, (1,)), "no range to cover"),
        (DiscretizeActions(), spaces.Discrete(2), "needs a Box"),
        (DiscretizeActions(joint=True), spaces.Box(0, 1, (30,)), r"11\^30 options"),
    ],
)
def test_a_space_without_a_usable_range_is_refused(transform, space, message):
    with pytest.raises(InputError, match=message):
        chain_of(transform, action=space)
