"""How many workers a batch gets, and which copies each one steps."""

import contextlib
import itertools
import math
import os
from pathlib import Path

import numpy as np

from canter.envs.batch import Layout
from canter.envs.plan import Plan
from canter.envs.probe import probe, require_separate
from canter.envs.remote import DEFAULT_TIMEOUT_SECONDS, pack_plan
from canter.envs.source import is_vector_class
from canter.envs.spec import EnvSpec
from canter.errors import InputError

_CHEAP_SECONDS = 14e-6
"""A step this quick would not repay the start of an interpreter within a typical run."""
_HANDOVER_SECONDS = 20e-6
"""What one more process adds to a step of the batch, with a margin."""
_SPIN_SECONDS = 1e-3


def choose_layout(
    plan: Plan, spec: EnvSpec, seed: np.random.SeedSequence, workers: int | None
) -> Layout:
    """Share out the copies, among `workers` or as many as their measured cost calls for."""
    copies, cpus = plan.num_envs, usable_cpus()
    if workers is not None and workers < 0:
        raise InputError(f"workers is the number of extra processes, so it can't be {workers}.")
    # A crash or a hang can be survived only in another process.
    guarded = workers != 0 and (spec.restart or spec.timeout_seconds is not None)
    optional = workers is None and not guarded and not spec.process_per_copy
    if plan.source.borrowed:
        workers = 0
    elif spec.process_per_copy:
        workers, guarded = copies, True
    elif not plan.replay_actions or is_vector_class(plan.source.factories[0]):
        workers = cpus if workers is None and guarded else workers
    elif optional:
        workers = count_workers(probe(plan, seed), copies, cpus)
    else:
        workers = cpus if workers is None else workers
        # Evaluation's copies come after training's, so even a single one has company.
        shared = workers < copies if guarded else plan.first_index + copies > 1
        if shared:
            require_separate(plan, seed, guarded, spec.timeout_seconds)
    if not workers or (optional and not _can_travel(plan)):
        return Layout(range(copies))
    workers = min(workers, copies)
    shares = share_out(copies, workers + (not guarded))
    return Layout(
        here=range(0) if guarded else shares.pop(0),
        workers=tuple(shares),
        # Where cores are short, a process that spins keeps another from working.
        spin_seconds=_SPIN_SECONDS if workers < cpus else 0.0,
        timeout_seconds=spec.timeout_seconds or DEFAULT_TIMEOUT_SECONDS,
        optional=optional,
    )


def share_out(copies: int, processes: int) -> list[range]:
    edges = [copies * k // processes for k in range(processes + 1)]
    return [range(*pair) for pair in itertools.pairwise(edges)]


def count_workers(seconds: float, copies: int, cpus: int) -> int:
    """Return how many workers make a step of the batch quickest, if one copy's takes `seconds`."""
    if seconds < _CHEAP_SECONDS:
        return 0
    # With p processes a step takes about `total / p + handover * p`.
    best = max(1, min(cpus, copies, int(math.sqrt(copies * seconds / _HANDOVER_SECONDS))))
    largest_share = math.ceil(copies / best)
    return math.ceil(copies / largest_share) - 1


def usable_cpus() -> int:
    """Return how many CPUs this process may use, given its affinity and its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    count = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, max(1, quota // period))
    return count


def _can_travel(plan: Plan) -> bool:
    try:
        return bool(pack_plan(plan))
    except InputError:
        return False
