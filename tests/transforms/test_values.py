import numpy as np
import pytest
from gymnasium import spaces

from canter.errors import InputError
from canter.transforms.values import (
    Cast,
    ClipObservations,
    ClipRewards,
    ScaleObservations,
    ScaleRewards,
)
from tests.transforms.rollouts import box, chain_of, observe, process, rollout_of


@pytest.mark.parametrize(
    ("given", "dtype", "expected"),
    [
        (np.float32([-3, 1.6, 300]), "uint8", [0, 2, 255]),
        (np.float32([-1e12, 1e12]), "int32", [-(2**31), 2**31 - 128]),
        (np.float64([0.5, 1e9]), "float16", [0.5, 65504]),
        (np.int64([-200, 5, 200]), "int8", [-128, 5, 127]),
        (np.int64([-7, 100_000]), "float16", [-7, 65504]),
    ],
)
def test_a_cast_rounds_and_saturates(given, dtype, expected):
    chain = chain_of(Cast(dtype=dtype), obs=box(len(given), dtype=given.dtype))
    seen = observe(chain, given).obs
    np.testing.assert_array_equal(seen, np.array(expected, dtype), strict=True)
    assert seen in chain.observation_space


def test_a_category_is_cast_only_when_named():
    space = spaces.Dict(cell=spaces.Discrete(3, start=-1), x=box(dtype=np.float64))
    assert chain_of(Cast(), obs=space).observation_space["cell"] == space["cell"]
    assert chain_of(Cast(keys="cell"), obs=space).observation_space["cell"] == spaces.Box(-1, 1, ())


def test_scaling_moves_the_bounds_with_the_values():
    chain = chain_of(ScaleObservations(scale=[2, -1], offset=1), obs=spaces.Box(0, 4, (2,), int))
    assert observe(chain, np.array([3, 3])).obs.tolist() == [7, -2]
    assert chain.observation_space == spaces.Box(np.float32([1, -3]), np.float32([9, 1]))


def test_clipping_leaves_pixels_alone():
    space = spaces.Dict(camera=spaces.Box(0, 255, (1, 1), np.uint8), x=box(3))
    chain = chain_of(ClipObservations(low=-2, high=5), obs=space)
    seen = observe(chain, {"camera": np.uint8([[200]]), "x": np.float32([-9, 1, 9])}).obs
    assert (seen["camera"].item(), seen["x"].tolist()) == (200, [-2, 1, 5])
    assert chain.observation_space["x"] == spaces.Box(-2, 5, (3,))


def test_rewards_are_scaled_and_clipped_in_order():
    chain = chain_of(ScaleRewards(scale=0.5, offset=-1), ClipRewards(high=2))
    assert process(chain, rollout_of(reward=[-4, 3, 100]))[2].reward.tolist() == [-1, 0.5, 2]


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(InputError, match=r"scale has 3 numbers, but obs has the shape \(2,\)"):
        chain_of(ScaleObservations(scale=[1, 2, 3]), obs=box(2))
    with pytest.raises(InputError, match="scale of 0"):
        ScaleObservations.parse({"scale": [1, 0]})
    with pytest.raises(InputError, match="must be below high"):
        ClipRewards.parse({"low": 2})
    with pytest.raises(InputError, match="clip_observations: it needs a Box"):
        chain_of(ClipObservations(), obs=spaces.Discrete(3))
