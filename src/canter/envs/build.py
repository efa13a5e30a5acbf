"""The one way to get a batch of environments."""

import contextlib
from collections.abc import Sequence

import numpy as np
from gymnasium.vector import VectorEnv

from canter.envs.batch import Batch, Layout
from canter.envs.contract import Envs
from canter.envs.layout import choose_layout
from canter.envs.plan import Plan, Vectorized
from canter.envs.sameness import require_same_environment
from canter.envs.source import Source
from canter.envs.spec import EnvSpec
from canter.envs.vector import Vector
from canter.errors import InputError


def build_envs(
    source: Source,
    spec: EnvSpec,
    num_envs: int,
    seed: np.random.SeedSequence,
    workers: int | None = None,
    first_index: int = 0,
    info_keys: Sequence[str] = (),
    privileged: bool = False,
    layout: Layout | None = None,
) -> Envs:
    """Return `num_envs` copies, already reset. A `VectorEnv` from a factory has its own number.

    `workers` counts the extra processes. Left out, it follows from the cost of a step, and they
    start in the background until the batch is first used. A factory with a parameter `index` is
    given `first_index` plus the number of its copy. `Envs.given` reports the `info_keys`.
    With `privileged`, views carry the environment's `state()`, if it has one.
    """
    if source.num_envs not in (None, num_envs):
        raise InputError(
            f"This environment comes as {source.num_envs} copies, so num_envs can't be {num_envs}. "
            "Leave num_envs out, or pass a class or a factory."
        )
    plan = Plan.of(
        source,
        spec,
        num_envs=num_envs,
        first_index=first_index,
        info_keys=tuple(info_keys),
        privileged=privileged,
    )
    vector = source.instance
    if not isinstance(vector, VectorEnv):
        try:
            if layout:
                return Batch(plan, seed, layout)
            return _checked_batch(plan, seed, choose_layout(plan, spec, seed, workers))
        except Vectorized as found:
            apart = workers or spec.restart or spec.timeout_seconds or spec.process_per_copy
            if apart or len(source.factories) > 1:
                raise
            vector = found.env
    envs = Vector(vector, plan, seed)
    if spec.num_envs not in (None, envs.num_envs):
        envs.close()
        raise InputError(
            f"The factory's VectorEnv has {envs.num_envs} copies, so num_envs can't be "
            f"{spec.num_envs}. Leave num_envs out, or pass the factory of one copy."
        )
    return envs


def _checked_batch(plan: Plan, seed: np.random.SeedSequence, layout: Layout) -> Batch:
    """Return the batch, unless workers that were asked for would simulate something else."""
    if layout.optional or not layout.workers:
        return Batch(plan, seed, layout)
    if layout.here:  # Both sides have built copies, so their modules usually match at once.
        with contextlib.ExitStack() as unless_alike:
            envs = Batch(plan, seed, layout)
            unless_alike.callback(envs.close)
            if envs.workers_see_the_same():
                unless_alike.pop_all()
                return envs
    require_same_environment(plan, seed)
    return Batch(plan, seed, layout)
