"""One seed of a trial, as a pool trains it, and the environments that it uses."""

import dataclasses
from pathlib import Path
from typing import Any

from canter.algorithms.offline import Offline
from canter.distributed.spread import count_copies
from canter.envs.naming import mirrored
from canter.errors import InputError
from canter.lab import run
from canter.request import Request
from canter.training.beginning import with_inherited_network
from canter.training.folder import RunFolder
from canter.training.place import (
    EVALUATION_COPIES,
    Place,
    evaluation_place,
    is_held_out,
    with_names,
)
from canter.training.result import StoppedBy
from canter.training.spec import Spec


def train_seed(request: Request, path: Path, first_index: int, options: run.Options) -> StoppedBy:
    """Start or continue a run, whose factories are given an `index` from `first_index` upwards."""
    home, away = places(request)

    def shifted(place: Place, given: Any) -> Any:
        source = dataclasses.replace(place.source, id=place.id, first_index=first_index)
        return source if source.takes_index else given

    apart = is_held_out(request.spec, request.evaluation_env)
    held_out = shifted(away, request.evaluation_env) if apart else None
    request = dataclasses.replace(request, env=shifted(home, request.env), evaluation_env=held_out)
    return run.start(request, RunFolder(mirrored(path)), True, options).result.stopped_by


def places(request: Request) -> tuple[Place, Place]:
    """Return where it trains, and where it is evaluated."""
    spec, env = request.spec, request.env
    if spec.dataset and env is None and spec.env.id is None:
        raise InputError("A trial or a search needs an environment to score its seeds in.")
    return Place(spec.env, env), evaluation_place(spec, env, request.evaluation_env)


def named(spec: Spec, request: Request) -> Spec:
    """Return `spec` with the names by which another process finds the request's environments.

    It has what `start_from` hands down too, since in a file every setting counts as given.
    """
    return with_names(with_inherited_network(spec), *places(request), request.evaluation_env)


def count_indices(request: Request) -> int:
    """Return how many values of `index` a run gives to its factories, if any takes one."""
    home, away = places(request)
    if not (home.source.takes_index or away.source.takes_index):
        return 0
    chosen = away.spec.num_envs or away.source.num_envs
    if isinstance(request.spec.algorithm, Offline):
        return chosen or home.spec.num_envs or EVALUATION_COPIES
    copies = count_copies(request.spec, home)
    return copies + (chosen or min(copies, EVALUATION_COPIES))
