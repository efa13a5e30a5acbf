"""What works with what. `test_matrix.py` runs each cell, and `docs/generate.py` prints them."""

from canter.algorithms.names import ALGORITHMS

ACTIONS = ("discrete", "continuous", "hybrid")
FEATURES = (*ACTIONS, "masks", "Dict", "images", "memory", "agents", "turns", "export")
BACK_ENDS = ("in process", "workers", "VectorEnv", "compiled", "asynchronous", "resume")

# Spelt out rather than asked of the algorithms, which are what is under test.
OFFLINE = ("bc", "iql", "td3bc", "cql")
ALWAYS_ASYNCHRONOUS = ("a3c", "impala")
_BY_VALUE = ("sarsa", "pqn", "dqn", "qmix")
_REFUSED = {
    "discrete": ("pdqn",),
    "continuous": (*_BY_VALUE, "pdqn"),
    "hybrid": _BY_VALUE,
    "agents": (*ALWAYS_ASYNCHRONOUS, *OFFLINE),
    "turns": ("qmix", *ALWAYS_ASYNCHRONOUS, *OFFLINE),
    "VectorEnv": ("qmix",),
    "asynchronous": ("a2c", "reinforce", "sarsa", "pqn", "qmix", *OFFLINE),
}
CELLS = {
    (name, column): name not in _REFUSED.get(column, ())
    for name in ALGORITHMS
    for column in FEATURES + BACK_ENDS
}
"""Whether an algorithm does it, rather than refusing to."""
