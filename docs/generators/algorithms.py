"""Tables about algorithms, which go inside pages of prose."""

import runpy
from collections import defaultdict
from pathlib import Path

import numpy as np
from generators.markdown import listed, table
from gymnasium import spaces

from canter.algorithms.algorithm import Algorithm
from canter.algorithms.names import ALGORITHMS, parse_algorithm
from canter.spaces.group import SOLO, Group
from canter.training.fitting import fit

CELLS = Path(__file__).parents[2] / "tests" / "matrix" / "cells.py"


def matrix() -> str:
    """Say which algorithms work with each feature and back end."""
    test, rows = runpy.run_path(str(CELLS)), []
    for column, title in test["COLUMNS"].items():
        refusing = listed(name for name in ALGORITHMS if not test["CELLS"][name, column])
        rows.append([title, f"All but {refusing}" if refusing else "All"])
    return table(["Feature or back end", "Algorithms"], rows)


def metrics(*names: str) -> str:
    """Explain what these log, or with no names what every algorithm does."""
    found = defaultdict(list)
    for name in names:
        for key, text in ALGORITHMS[name].METRICS.items():
            if key not in Algorithm.METRICS:
                found[f"`{key}`", text].append(name)
    if not names:
        common = ([f"`{key}`", text] for key, text in Algorithm.METRICS.items())
        return table(["Metric", "How to read it"], common)
    rows = ([key, listed(own), text] for (key, text), own in found.items())
    return table(["Metric", "Of", "How to read it"], rows)


def defaults(*names: str) -> str:
    """Resolve each algorithm for three kinds of problem, with discrete actions."""
    vector, image = spaces.Box(-1, 1, (4,)), spaces.Box(0, 255, (84, 84), np.uint8)
    problems = {"stepped": (vector, False), "JAX task": (vector, True), "images": (image, False)}
    found = defaultdict(list)
    for problem, (observations, compiled) in problems.items():
        for name in names:
            row = _resolved(name, Group(observations, spaces.Discrete(2)), compiled)
            found[problem, *row.values()].append(name)
    rows = ([problem, listed(own), *cells] for (problem, *cells), own in found.items())
    return table(["Environment", "Algorithm", *row], rows)


def _resolved(name: str, group: Group, compiled: bool) -> dict[str, str]:
    algorithm = parse_algorithm(name)
    budget = algorithm.budget(compiled)
    algorithm = fit(algorithm, {SOLO: group}, (), compiled, budget.num_envs)
    plan = algorithm.plan()
    rate = plan.replay and {"Updates a step": f"{plan.replay.updates_per_step:g}"}
    return {
        "Steps": f"{budget.steps:,}",
        "Collection": f"{budget.num_envs} x {plan.rollout_steps}",
        "Minibatch": f"{plan.minibatch_size:,}",
        **(rate or {"Epochs": str(plan.epochs)}),
        "Learning rate": f"{algorithm.learning_rate:g}",
        "Hidden": ", ".join(map(str, algorithm.network.hidden or ())) or "none",
    }


TABLES = {"matrix": matrix, "metrics": metrics, "defaults": defaults}
