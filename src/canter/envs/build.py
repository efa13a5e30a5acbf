"""The one way to get a batch of environments."""

from collections.abc import Sequence

import numpy as np

from canter.envs.batch import Batch
from canter.envs.contract import Envs
from canter.envs.plan import Plan
from canter.envs.source import Source
from canter.envs.spec import EnvSpec
from canter.errors import InputError


def build_envs(
    source: Source,
    spec: EnvSpec,
    num_envs: int,
    seed: np.random.SeedSequence,
    workers: int | None = None,
    first_index: int = 0,
    info_keys: Sequence[str] = (),
) -> Envs:
    """Return `num_envs` copies, already reset."""
    if source.num_envs not in (None, num_envs):
        raise InputError(f"This environment comes as {source.num_envs} copies, not {num_envs}.")
    plan = Plan.of(
        source, spec, num_envs=num_envs, first_index=first_index, info_keys=tuple(info_keys)
    )
    return Batch(plan, seed)
