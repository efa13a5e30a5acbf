"""Refusing an environment that plays otherwise in another process, for what a script changed."""

import functools
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np

from canter.envs.contract import Envs
from canter.envs.fingerprint import fingerprint, modules_behind
from canter.envs.plan import Plan, Vectorized
from canter.envs.probe import spare
from canter.envs.remote import ask_a_worker
from canter.envs.trace import Trace, agree, replay
from canter.envs.vector import Vector
from canter.errors import InputError

_FEWEST_STEPS, _MOST_STEPS, _SECONDS = 50, 2_000, 0.5


def require_same_environment(
    plan: Plan, seed: np.random.SeedSequence, ask: Callable[[Callable[[], Any]], Any] = ask_a_worker
) -> None:
    """Compare it here and where `ask` runs. It is built only if the user's modules differ there."""
    marks = {name: fingerprint(name) for name in modules_behind(()) if plan.replay_actions}
    if theirs := marks and ask(functools.partial(_trace_if_changed, plan, seed, marks)):
        changed, ours = theirs[0], _trace(plan, seed)
        if not agree(ours, theirs[1]) and agree(ours, _trace(plan, seed)):
            raise InputError(
                "Workers and a trial's seeds run in processes of their own, where the environment "
                f"plays differently: what this program changed in {', '.join(changed)} doesn't "
                "reach them. Pass such values in `kwargs`, or set them inside a factory."
            )


def _trace_if_changed(
    plan: Plan, seed: np.random.SeedSequence, marks: dict[str, bytes]
) -> tuple[list[str], Trace] | None:
    # Unpickling the plan has imported its modules, unless an id only names them.
    entry = gymnasium.registry.get((plan.source.id or "").rpartition(":")[2])
    if entry and isinstance(entry.entry_point, str):
        gymnasium.envs.registration.load_env_creator(entry.entry_point)
    changed = sorted(x for x in marks.keys() & sys.modules.keys() if fingerprint(x) != marks[x])
    return (changed, _trace(plan, seed)) if changed else None


def _trace(plan: Plan, seed: np.random.SeedSequence) -> Trace:
    try:
        envs: Envs = spare(plan, seed, 1)
    except Vectorized as found:
        envs = Vector(found.env, plan, seed)
    with envs:
        start, trace = perf_counter(), replay(envs, seed, _FEWEST_STEPS)
        steps = min(_MOST_STEPS, int(_FEWEST_STEPS * _SECONDS / (perf_counter() - start)))
        return trace + replay(envs, seed, steps)
