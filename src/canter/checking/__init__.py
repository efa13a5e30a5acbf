"""`check`: play an environment at random, and say in plain words what is wrong with it."""

from typing import Any

import numpy as np
from gymnasium import spaces

from canter.batch import find_source, require_whole
from canter.checking.checker import Checker
from canter.checking.findings import Findings, GroupFindings
from canter.errors import InputError
from canter.request import Request, spec_values
from canter.spaces.group import Group
from canter.spaces.leaves import choice_sizes, leaves
from canter.training.agent import Agent
from canter.training.fitting import algorithms_for
from canter.training.spec import Spec

_NO_PARAMETER_MASK = (
    "Every choice is taken to use every parameter. If it doesn't, give the environment a "
    "`parameter_mask`: a row of 0 and 1 for each choice, with the parameters in the order listed."
)


def check(env: Any, *, seconds: float = 5.0, max_steps: int = 100_000, **settings: Any) -> Findings:
    """Play `env` for at most `seconds` or `max_steps`, then briefly again to compare episodes.

    `env` and `settings` are as for `train`. An `env` that can't be found is an `InputError`;
    whatever goes wrong once it is found is one of the `problems`.
    """
    require_whole(1, max_steps=max_steps)
    if isinstance(seconds, bool) or not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"seconds must be a number above 0, not {seconds!r:.80}.")
    request = Request.of(spec_values(env), settings)
    spec = request.spec
    given = spec.env.id if request.env is None else request.env
    checker = Checker(*find_source(given, dict(spec.env) | {"id": None}), spec.seed)
    with checker.reporting(""):
        checker.run(seconds, max_steps)
    found = checker.found
    for name, group in checker.groups.items():
        seen, done = (
            " ".join(str(x).split()) for x in (group.observation_space, group.action_space)
        )
        found.groups[name] = GroupFindings(list(group.agents), seen, done, group.masked)
        with checker.reporting(""):
            found.groups[name].parameters = _parameters(group, spec, found.notes)
    if checker.groups:
        found.algorithms = algorithms_for(checker.groups, spec.transforms)
    return found


def _parameters(group: Group, spec: Spec, notes: list[str]) -> list[list[str]] | None:
    """Return the names of the parameters that each choice uses, if the action is a hybrid."""
    agent = Agent(group, spec.algorithm, spec.transforms)
    space = agent.chain.action_space
    names = [
        leaf.name("action") + (f"[{i}]" if leaf.size > 1 else "")
        for leaf in leaves(space)
        if isinstance(leaf.space, spaces.Box)
        for i in range(leaf.size)
    ]
    if len(sizes := choice_sizes(space)) != 1 or not names:
        return None
    if agent.parameter_mask is None:
        notes.append(_NO_PARAMETER_MASK)
        return [names] * sizes[0]
    return [[names[i] for i in np.flatnonzero(row)] for row in agent.parameter_mask]
