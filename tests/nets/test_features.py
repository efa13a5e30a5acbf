import numpy as np
import pytest
from gymnasium import spaces

from canter.nets.features import count_features, features
from canter.spaces.trees import tree_map

NESTED = spaces.Dict(
    [("z", spaces.Box(0, 9, ())), ("a", spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]))]
)


@pytest.mark.parametrize(
    ("space", "obs", "expected"),
    [
        (spaces.Discrete(3, start=-1), -1, [1, 0, 0]),
        (spaces.Discrete(3, start=-1), 1, [0, 0, 1]),
        (spaces.MultiDiscrete([2, 3], start=[5, -1]), [6, -1], [0, 1, 1, 0, 0]),
        (spaces.MultiDiscrete([[2, 1], [2, 3]]), [[0, 0], [1, 2]], [1, 0, 1, 0, 1, 0, 0, 1]),
        (spaces.MultiBinary([2, 2]), [[1, 0], [0, 1]], [1, 0, 0, 1]),
        (spaces.Box(0, 255, (1, 3), np.uint8), [[0, 51, 255]], [0, 0.2, 1]),
        (spaces.Box(0, 1, (2,), np.uint8), [0, 1], [0, 1]),
        (spaces.Box(-9, 9, (2,), np.int64), [-9, 4], [-9, 4]),
        (NESTED, {"z": 7.0, "a": (1, [1])}, [0, 1, 1, 7]),
        (NESTED, {"a": (1, [1]), "z": 7.0}, [0, 1, 1, 7]),
    ],
)
def test_an_observation_becomes_one_vector_behind_any_batch(space, obs, expected):
    batch = tree_map(lambda x: np.broadcast_to(x, (2, 3, *np.shape(x))), obs)
    found = features(space, batch)
    assert (found.shape, found.dtype) == ((2, 3, count_features(space)), np.float32)
    np.testing.assert_allclose(found[1, 2], expected, rtol=1e-6)
