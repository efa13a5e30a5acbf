import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from canter.spaces.actions import Action, ActionCodec, infer_parameter_mask
from canter.spaces.leaves import assemble, leaves
from canter.spaces.trees import at, tree_leaves, tree_map
from tests.spaces.strategies import any_space, seeded

ONE, TWO = spaces.Box(0, 1, (1,)), spaces.Box(0, 1, (2,))


def decode(space, choices=(), parameters=()):
    return ActionCodec(space).decode(np, Action(np.int32(choices), np.float32(parameters)))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (10, 20, [10, 10, 15, 17.5, 20, 20]),
        (-5, 0, [-5, -5, -2.5, -1.25, 0, 0]),
        (-np.inf, np.inf, [-9, -1, 0, 0.5, 1, 9]),
        (np.finfo("f4").min, np.finfo("f4").max, [-9, -1, 0, 0.5, 1, 9]),
        (3, np.inf, [3, 3, 4, 4.5, 5, 13]),
        (-np.inf, 3, [-7, 1, 2, 2.5, 3, 3]),
    ],
)
def test_parameters_are_scaled_to_the_bounds_that_there_are(low, high, expected):
    found = decode(spaces.Box(low, high, (6,)), parameters=[-9, -1, 0, 0.5, 1, 9])
    assert found.tolist() == expected


def test_each_whole_number_has_an_equal_share_ends_included():
    units = (np.arange(210) + 0.5) / 105 - 1
    found = decode(spaces.Box(-10, 10, (210,), int), parameters=units)
    assert found.dtype.kind == "i"
    assert found.tolist() == np.arange(-10, 11).repeat(10).tolist()


def test_choices_and_parameters_go_to_their_places_in_sorted_order():
    inner = spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[5, -1]), spaces.Box(0, 2, ())])
    space = spaces.Dict(
        [
            ("z", spaces.Discrete(3, start=-1)),
            ("m", inner),
            ("b", spaces.MultiBinary(2)),
            ("a", ONE),
        ]
    )
    found = tree_map(lambda x: x.tolist(), decode(space, [1, 0, 1, 2, 0], [-1, 0.5]))
    assert found == {"a": [0], "b": [1, 0], "m": ([6, 1], 1.5), "z": -1}


@seeded
@given(any_space, st.sampled_from([-1e4, -1, 0, 0.3, 1, 1e4]), st.booleans())
def test_whatever_a_policy_gives_decodes_into_the_space(space, unit, last):
    codec = ActionCodec(space)
    choices = [(size - 1) * last for size in codec.choice_sizes]
    found = decode(space, choices, [unit] * codec.num_parameters)
    typed = [np.asarray(at(found, leaf.path), leaf.space.dtype) for leaf in leaves(space)]
    assert space.contains(assemble(space, typed))
    assert [x.shape for x in tree_leaves(found)] == [leaf.shape for leaf in leaves(space)]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([spaces.Discrete(2), spaces.Tuple([TWO, ONE])], ((1, 1, 0), (0, 0, 1))),
        ([spaces.Tuple([ONE, TWO]), spaces.Discrete(2)], ((1, 0, 0), (0, 1, 1))),
        ([spaces.Discrete(2), spaces.Tuple([spaces.Box(0, 1, (0,)), ONE])], ((0,), (1,))),
        ([spaces.Discrete(3), spaces.Tuple([TWO, ONE])], None),
        ([spaces.Discrete(2), TWO], None),
    ],
)
def test_a_parameter_mask_is_inferred_only_from_one_box_for_each_choice(parts, expected):
    assert infer_parameter_mask(spaces.Tuple(parts)) == expected


@seeded
@given(any_space, st.integers(0, 99))
def test_decoding_an_encoded_action_gives_it_back(space, seed):
    space.seed(seed)
    action, codec = (
        tree_map(lambda *x: np.array(x), space.sample(), space.sample()),
        ActionCodec(space),
    )
    found = codec.decode(np, codec.encode(action))
    for ours, theirs in zip(tree_leaves(found), tree_leaves(action), strict=True):
        np.testing.assert_allclose(np.float64(ours), np.float64(theirs), rtol=1e-4, atol=1e-4)
