import numpy as np
import pytest
from gymnasium import spaces

from canter.envs.masks import flatten_mask
from canter.errors import EnvError, InputError
from tests.envs.samples import Scripted, make, play_solo

UNEVEN, EVEN = spaces.MultiDiscrete([2, 3]), spaces.MultiDiscrete([2, 2])
HYBRID = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])


@pytest.mark.parametrize(
    ("space", "mask", "flat"),
    [
        (UNEVEN, [1, 0, 0, 1, 1], [1, 0, 0, 1, 1]),
        (UNEVEN, (np.int8([1, 0]), np.int8([0, 1, 1])), [1, 0, 0, 1, 1]),
        (UNEVEN, [[1, 0], [0, 1, 1]], [1, 0, 0, 1, 1]),
        (UNEVEN, [[1, 0, 0, 1, 1], [0, 1, 1, 0, 0]], [[1, 0, 0, 1, 1], [0, 1, 1, 0, 0]]),
        (EVEN, np.array([[1, 0], [0, 1]]), [1, 0, 0, 1]),
        (HYBRID, ([0, 1], None), [0, 1]),
        (HYBRID, [0.0, 1.0], [0, 1]),
        (spaces.Dict(b=spaces.Discrete(2), a=spaces.Discrete(1)), {"b": [0, 1]}, [1, 0, 1]),
    ],
)
def test_masks_become_flat(space, mask, flat):
    result = flatten_mask(mask, space)
    assert result.dtype == bool and result.tolist() == flat


@pytest.mark.parametrize("mask", [np.ones((2, 3)), [1, 1, 1], [0, -np.inf, 0, 0, 0], ([1], [1])])
def test_a_mask_that_could_be_misread_is_refused(mask):
    with pytest.raises(InputError, match="action mask"):
        flatten_mask(mask, UNEVEN)


class WithMethod(Scripted):
    def action_masks(self):
        return [False, True]


IN_OBS = spaces.Dict(action_mask=spaces.MultiBinary(2)), {"action_mask": np.int8([0, 1])}


@pytest.mark.parametrize(
    "env", [Scripted(*IN_OBS), Scripted(info={"action_mask": np.int8([0, 1])}), WithMethod()]
)
def test_masks_are_found_in_all_three_places(env):
    envs = make(env)
    rows, _ = play_solo(envs, 4)
    assert envs.groups["agent"].masked and env.seen == [1] * 4
    assert rows.view.mask[:, 0, 0].tolist() == rows.next_view.mask[:, 0, 0].tolist() == [[0, 1]] * 4


def test_no_legal_action_is_an_error_only_while_the_episode_goes_on():
    start, stuck = {"action_mask": [1, 0, 1, 0, 0]}, {"action_mask": [1, 0, 0, 0, 0]}
    with pytest.raises(EnvError, match=r"Copy 0 .* no legal action"):
        play_solo(make(Scripted(actions=UNEVEN, info=start, steps=[{"info": stuck}])), 1)
    ending = Scripted(actions=UNEVEN, info=start, steps=[{"info": stuck, "cut": True}])
    assert play_solo(make(ending), 1)[0].next_view.mask.ravel().tolist() == [1, 0, 1, 1, 1]


def test_a_mask_that_reset_lacks_is_not_ignored():
    with pytest.raises(InputError, match="Return the mask from `reset` too"):
        play_solo(make(Scripted(steps=[{"info": {"action_mask": [0, 1]}}])), 1)
