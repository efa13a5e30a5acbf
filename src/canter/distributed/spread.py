"""Choosing, from a spec, where a run's copies are and who acts in them."""

import contextlib
import functools

import numpy as np

from canter.distributed.crew import Crew
from canter.distributed.hogwild import Hogwild
from canter.envs.layout import usable_cpus
from canter.errors import InputError
from canter.spaces.group import is_solo
from canter.training.experience import Spread
from canter.training.place import Place
from canter.training.spec import Spec


def spread(
    stack: contextlib.ExitStack, spec: Spec, place: Place, seed: np.random.SeedSequence
) -> Spread | None:
    """Return nothing if this process does all the acting, in copies on this machine."""
    algorithm = spec.algorithm
    if not algorithm.asynchrony() or spec.workers == 0:
        return None
    if place.source.borrowed:
        raise InputError(
            f"The workers of {algorithm.name} build their own copies, and a live environment is "
            "never copied. Give its class or a factory, or set workers to 0."
        )
    budget = algorithm.budget(compiled=False)
    num_envs = spec.env.num_envs or place.source.num_envs or max(budget.num_envs, spec.workers or 0)
    workers = min(num_envs, spec.workers or max(2, usable_cpus()))
    crew = Crew(place.source, place.spec, num_envs, workers, seed)
    stack.callback(crew.close)
    if not is_solo(crew.groups):
        raise InputError("Asynchronous workers train one agent. For several, use ppo or a2c.")
    horizon = spec.schedule_steps or spec.steps or budget.steps
    return Spread(crew, functools.partial(Hogwild, crew=crew, horizon=horizon))
