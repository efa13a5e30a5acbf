import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.transforms.structure import Concatenate, Rename, Select
from tests.transforms.rollouts import box, chain_of, observe

SPACE = spaces.Dict(
    action_mask=spaces.MultiBinary(2),
    arm=spaces.Tuple([box(), spaces.Box(0, 9, (2, 1), int)]),
    bits=spaces.MultiBinary(2),
    cell=spaces.MultiDiscrete([2, 3], start=[0, -1]),
)
OBS = {
    "cell": np.array([1, -1]),
    "bits": np.int8([0, 1]),
    "arm": (np.float32(0.5), np.array([[7], [8]])),
    "action_mask": np.int8([1, 0]),
}


def test_select_keeps_the_nesting_and_the_mask():
    chain = chain_of(Select(keys=["bits", "arm.1"]), obs=SPACE)
    view = observe(chain, OBS, mask=np.array([True, False]))
    expected = spaces.Dict(arm=spaces.Tuple([SPACE["arm"][1]]), bits=SPACE["bits"])
    assert chain.observation_space == expected
    np.testing.assert_equal(view.obs, {"arm": ([[7], [8]],), "bits": [0, 1]})
    assert view.mask.tolist() == [True, False]


def test_rename_can_swap_keys():
    chain = chain_of(Rename(names={"bits": "cell", "cell": "bits"}), obs=SPACE)
    assert chain.observation_space["bits"] == SPACE["cell"]
    assert observe(chain, OBS).obs["bits"].tolist() == [1, -1]


def test_concatenate_joins_all_but_the_mask_with_categories_one_hot():
    chain = chain_of(Concatenate(), obs=SPACE)
    assert observe(chain, OBS).obs.tolist() == [0.5, 7, 8, 0, 1, 0, 1, 1, 0, 0]
    assert chain.observation_space.high.tolist() == [np.inf, 9, 9, 1, 1, 1, 1, 1, 1, 1]


def test_concatenate_joins_keys_in_the_order_given_beside_the_rest():
    chain = chain_of(Concatenate(keys=["bits", "arm.0"], into="body"), obs=SPACE)
    rest = {"action_mask": [1, 0], "arm": ([[7], [8]],), "cell": [1, -1]}
    np.testing.assert_equal(observe(chain, OBS).obs, rest | {"body": [0, 1, 0.5]})


@pytest.mark.parametrize(
    ("transform", "space", "message"),
    [
        (Select(keys="bit"), SPACE, "no key 'bit'. Did you mean 'bits'"),
        (Select(keys="x"), box(2), "It is one array"),
        (Rename(names={"cel": "x"}), SPACE, "Did you mean 'cell'"),
        (Rename(names={"bits": "cell"}), SPACE, "two parts would be called 'cell'"),
        (Rename(names={"bits": "action_mask"}), SPACE, "masks are read before"),
        (Rename(names={"a": "b"}), box(2), "needs a Dict"),
        (Concatenate(keys="bits", into="cell"), SPACE, "'cell' is taken"),
        (Concatenate(keys=0), SPACE["arm"], "needs a Dict"),
    ],
)
def test_a_wrong_key_is_refused_when_the_chain_is_built(transform, space, message):
    with pytest.raises(InputError, match=message):
        chain_of(transform, obs=space)
