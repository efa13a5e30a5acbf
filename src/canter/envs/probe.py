"""A spare copy's trial run: what a step costs, and whether copies would share their state."""

import contextlib
import dataclasses
import functools
import statistics
import time

import numpy as np

from canter.envs.batch import Batch, Layout
from canter.envs.plan import Plan
from canter.envs.randomness import WATCHED_CALLS
from canter.envs.remote import DEFAULT_TIMEOUT_SECONDS, ask_a_worker
from canter.envs.trace import COMPARED_STEPS, SHARED_STATE, Trace, agree, play, replay
from canter.errors import InputError

_TIMED_SECONDS = 0.03
_COMPARED_SECONDS = 0.5
_SLOW_MARK_SECONDS = 0.3
"""Where the modules hold so much, comparing episodes is quicker than hashing them again."""
_LONGEST_SECONDS = 5.0
"""About what all the replays of a probe take, beside its first few calls."""
_ROUNDS = 3
"""An environment that ignores its seed may repeat itself by luck, but hardly this often."""


def probe(plan: Plan, seed: np.random.SeedSequence) -> float:
    """Return the seconds that a step takes, or refuse copies that would corrupt each other.

    The spare copies are closed before any real one is built.
    """
    times, in_doubt = list[float](), False
    # Whatever a step raises is left for the run to meet in its own time.
    with spare(plan, seed, 1) as envs, contextlib.suppress(Exception):
        began = time.perf_counter()
        mark = envs.shared_mark()
        in_doubt = time.perf_counter() - began > _SLOW_MARK_SECONDS
        for _, took in play(envs, seed):
            times.append(took)
            if len(times) == 1:  # By the last step, a counter may be back where it began.
                in_doubt = in_doubt or envs.shared_mark() != mark
            # The first calls are slower, while Canter watches for global random state.
            elif len(times) >= 2 * WATCHED_CALLS or sum(times) >= _TIMED_SECONDS:
                break
        in_doubt = in_doubt or envs.shared_mark() != mark
        envs.reset()
        in_doubt = in_doubt or envs.shared_mark() != mark
    seconds = statistics.median(times[len(times) // 2 :] or [0.0])
    steps = max(2, int(_COMPARED_SECONDS / max(seconds, _COMPARED_SECONDS / COMPARED_STEPS)))
    if in_doubt and _copies_interfere(plan, seed, steps):
        raise InputError(SHARED_STATE)
    return seconds


def require_separate(
    plan: Plan, seed: np.random.SeedSequence, apart: bool = False, timeout: float | None = None
) -> None:
    """Refuse as `probe` does, and in a process `apart` if a copy may crash or hang."""
    wrappers = (getattr(wrapper, "__module__", "") for wrapper, _ in plan.wrappers)
    if plan.source.stock and all(module.startswith("gymnasium.") for module in wrappers):
        return
    if apart:
        seconds = 4 * timeout + _LONGEST_SECONDS if timeout else DEFAULT_TIMEOUT_SECONDS
        ask_a_worker(functools.partial(probe, plan, seed), seconds)
    else:
        probe(plan, seed)


def _copies_interfere(plan: Plan, seed: np.random.SeedSequence, steps: int) -> bool:
    """Say whether a copy repeats its episode alone, but plays another beside a second copy."""

    def trace(copies: int) -> Trace:
        with spare(plan, seed, copies) as envs:
            try:
                return replay(envs, seed, steps, rows=1)
            except Exception:  # Corrupted state often ends in an error, which is a trace too.
                return [0]

    with contextlib.suppress(Exception):
        alone = trace(1)
        return all(not agree(alone, trace(2)) and agree(alone, trace(1)) for _ in range(_ROUNDS))
    return False


def spare(plan: Plan, seed: np.random.SeedSequence, copies: int) -> Batch:
    return Batch(dataclasses.replace(plan, num_envs=copies), seed, Layout(range(copies)))
