from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from canter.checking import check
from canter.envs.observations import read_observation, usable_observations
from canter.errors import EnvError, InputError
from canter.spaces.leaves import leaves
from canter.spaces.sets import is_set
from canter.spaces.trees import at, tree_map
from tests.envs.samples import Counter, Scripted, make, play, play_solo, same

POINT = spaces.Box(1, 9, (2,))
KIND = spaces.Discrete(3, start=-1)
ITEMS = [
    POINT,
    KIND,
    spaces.MultiBinary(2),
    spaces.MultiDiscrete([2, 3], start=[4, 5]),
    spaces.Dict(at=POINT, kind=KIND),
    spaces.Tuple([POINT, KIND]),
    spaces.Tuple([spaces.Tuple([POINT, KIND]), spaces.Dict(kind=KIND)]),
]


class Crowd(Counter):
    """Sees as many points as it has taken steps."""

    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Dict(t=spaces.Discrete(4), near=spaces.Sequence(POINT))

    def observe(self):
        return {"t": self.t, "near": tuple(np.float32([i + 1, self.t]) for i in range(self.t))}


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("item", ITEMS, ids=range(len(ITEMS)))
def test_a_sequence_is_padded_whatever_its_items(item, stack):
    sequence = spaces.Sequence(item, stack=stack, seed=0)
    space = usable_observations(spaces.Tuple([sequence]), (), 3)
    assert is_set(space[0])
    raws = [sequence.sample(mask=(count, None)) for count in (1, 2, 3)]
    raws.insert(0, tree_map(lambda x: x[:0], raws[0]) if stack else ())
    (batch,) = read_observation((raws,), space, (4,))
    assert batch["present"].tolist() == np.tri(4, 3, -1).tolist()
    for count, raw in enumerate(raws):
        (padded,) = read_observation(read_observation((raw,), space), space)
        for leaf in leaves(item):
            given = at(raw, leaf.path) if stack else [at(x, leaf.path) for x in raw]
            blank = np.full(leaf.shape, getattr(leaf.space, "start", 0))
            rows = at(padded["items"], leaf.path)
            assert np.array_equal(rows, [*given, *[blank] * (3 - count)])
            assert np.array_equal(rows, at(batch["items"], leaf.path)[count])
            assert rows.dtype == leaf.space.dtype


def test_every_back_end_pads_alike():
    rows, _ = expected = play(make(Crowd, 2, max_items=3), 4)
    near = rows["agent"].next_view.obs["near"]
    assert near["present"][:, 1, 0].tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 0]]
    assert near["items"][3, 1, 0].tolist() == [[1, 1], [0, 0], [0, 0]]
    for env, workers in ((Crowd, 1), (SyncVectorEnv([Crowd] * 2), 0)):
        with make(env, 2, workers=workers, max_items=3) as envs:
            assert same(play(envs, 4), expected)


def test_check_does_not_hold_padding_against_the_bounds():
    assert check(Crowd, max_items=3, max_steps=20).problems == []


def test_the_maximum_must_be_stated_and_kept():
    with pytest.raises(InputError, match=r"obs.near is a Sequence.*env: \{max_items: 16\}"):
        make(Crowd)
    with pytest.raises(EnvError, match=r"Copy 0 .* obs.near has 3 items, but `env.max_items` is 2"):
        play_solo(make(Crowd, max_items=2), 3)
    with pytest.raises(InputError, match="no fixed shape"):
        make(partial(Scripted, spaces.Sequence(spaces.Text(3))), max_items=2)


@pytest.mark.parametrize(
    ("item", "raw", "message"),
    [
        (POINT, ([1.0],), "sequence of items"),
        (POINT, ([1, 2], [3]), "sequence of items"),
        (POINT, None, "sequence of items"),
        (POINT, ([1, np.nan],), "holds nan"),
        (KIND, (0.5,), "holds 0.5"),
        (KIND, (2,), "out of range"),
    ],
)
def test_a_wrong_item_is_an_error(item, raw, message):
    with pytest.raises(EnvError, match=message):
        read_observation(raw, usable_observations(spaces.Sequence(item), (), 3))
