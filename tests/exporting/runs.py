"""Runs with random weights and statistics, which cost no training."""

import math

import jax
import numpy as np

from canter.envs.build import build_envs
from canter.request import Request
from canter.training import checkpoint
from canter.training.agent import Agent
from canter.training.evaluator import Candidate
from canter.training.folder import RunFolder
from canter.training.place import Place
from canter.training.policy_file import pack
from canter.training.spec_file import to_values
from canter.training.team import Team, weights_of
from tests.exporting.worlds import MOST_ITEMS


def world(name, kind="World"):
    limit = {"max_items": MOST_ITEMS} if name == "sets" else {}
    return {"id": f"tests.exporting.worlds:{kind}", "kwargs": {"name": name}, **limit}


def untrained(path, env, algorithm="ppo", sample=False, parts=(), **settings):
    """Write a run's folder, and return its path."""
    spec = Request.of({"env": env, "algorithm": algorithm}, settings, parts).spec
    place, transforms = Place(spec.env), spec.all_transforms()
    with build_envs(place.source, place.spec, 1, np.random.SeedSequence(0), 0) as envs:
        groups = envs.groups
    agent = Agent(next(iter(groups.values())), spec.algorithm, transforms)
    team = Team(groups, spec.algorithm.resolve(agent.spaces, False, 1), transforms)
    random = np.random.default_rng(0)

    def draw(where, x):
        name = jax.tree_util.keystr(where[-1:])
        if any(word in name for word in ("deviation", "variance", "epsilon")):
            return random.uniform(0.4, 0.9, x.shape).astype(x.dtype)
        spread = math.prod(x.shape[:-1]) ** -0.5 if x.ndim > 1 else 0.1
        return random.normal(0, spread, x.shape).astype(x.dtype)

    weights = jax.tree.map_with_path(draw, weights_of(team.shapes()))
    folder = RunFolder(path)
    folder.path.mkdir()
    folder.begin(to_values(spec), 0)
    checkpoint.save(folder.checkpoint("best"), pack(team, Candidate(weights, sample, 0, 0.0)))
    return folder.path
