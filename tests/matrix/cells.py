"""What works with what. `test_matrix.py` runs each cell, and `docs/generate.py` prints them."""

from canter.algorithms.names import ALGORITHMS

ACTIONS = ("discrete", "continuous", "hybrid")
COLUMNS = {
    "discrete": "Discrete actions",
    "continuous": "Continuous actions",
    "hybrid": "[Hybrid actions](#hybrid-actions)",
    "masks": "[Masks of legal actions](environments.md#legal-actions)",
    "Dict": "`Dict` observations",
    "images": "[Images](networks.md#encoders)",
    "memory": "[Memory](networks.md#memory)",
    "agents": "[Several agents](agents.md) at once",
    "turns": "Agents that [take turns](agents.md#turns)",
    "export": "[Export](export.md)",
    "in process": "Copies in process",
    "workers": "Copies in [workers](workers.md)",
    "VectorEnv": "Your own [`VectorEnv`](environments.md#vector-environments)",
    "compiled": "A [compiled task](tasks.md)",
    "asynchronous": "[Asynchronous](asynchronous.md) workers",
    "resume": "[Resume](runs.md#resuming)",
}
"""Each feature and back end, with what the manual calls it."""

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
    for column in COLUMNS
}
"""Whether an algorithm does it, rather than refusing to."""
