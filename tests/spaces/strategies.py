"""Hypothesis strategies for every space that Canter accepts."""

import hypothesis
import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

seeded = hypothesis.settings(max_examples=60, deadline=None, derandomize=True, database=None)
shapes = arrays.array_shapes(min_dims=1, max_dims=2, max_side=3)


@st.composite
def boxes(draw):
    shape = draw(st.just(()) | shapes)
    dtype = np.dtype(draw(st.sampled_from(["f2", "f4", "f8", "u1", "i2", "i8", "?"])))
    whole = [-100, -1, 0, 7] if dtype.kind == "i" else [0, 1, 255] if dtype.kind == "u" else [0, 1]
    lows = highs = whole
    if dtype.kind == "f":
        lows, highs = [-np.inf, -5, 0.1], [0.1, 0.7, 20, np.inf]
    ends = [draw(arrays.arrays(dtype, shape, elements=of(x, dtype))) for x in (lows, highs)]
    return spaces.Box(np.array(np.minimum(*ends)), np.array(np.maximum(*ends)), dtype=dtype.type)


def of(values, dtype):
    return st.sampled_from([dtype.type(value) for value in values])


@st.composite
def multi_discretes(draw):
    counts = draw(arrays.arrays(int, shapes, elements=st.integers(1, 4)))
    starts = draw(arrays.arrays(int, counts.shape, elements=st.integers(-3, 3)))
    return spaces.MultiDiscrete(counts, start=starts, dtype=draw(st.sampled_from([np.int8, int])))


def nests(parts):
    keys = st.sampled_from(["b", "a", "kind", "parts"])
    named = st.dictionaries(keys, parts, min_size=1, max_size=3)
    listed = st.lists(parts, min_size=1, max_size=3)
    return named.map(lambda x: spaces.Dict(list(x.items()))) | listed.map(spaces.Tuple)


any_space = st.recursive(
    boxes()
    | multi_discretes()
    | st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3))
    | st.builds(spaces.MultiBinary, st.integers(1, 3) | shapes),
    nests,
    max_leaves=5,
)
