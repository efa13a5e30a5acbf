"""What a pool is asked to do: train one seed, or try an environment out with a random policy."""

import contextlib
import dataclasses
import functools
import inspect
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from canter.algorithms.offline import Offline
from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.naming import mirrored
from canter.errors import InputError
from canter.lab import run
from canter.request import Request
from canter.seeds import Stream, spawn
from canter.spaces.group import is_solo
from canter.training.beginning import with_inherited_network
from canter.training.folder import RunFolder
from canter.training.games import is_zero_sum
from canter.training.opponents import RandomOpponent
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place
from canter.training.result import StoppedBy
from canter.training.setup import Setup
from canter.training.spec import Spec

_RANDOM_EPISODES, _RANDOM_STEPS, _RANDOM_SECONDS = 100, 10_000, 10.0


def train_seed(request: Request, path: Path, first_index: int, options: run.Options) -> StoppedBy:
    """Start or continue a run, whose factories are given an `index` from `first_index` upwards."""

    def build(stack: contextlib.ExitStack, request: Request) -> Setup:
        home, away = places(request)
        env = _shifted(home, request.env, first_index)
        held_out = (
            _shifted(away, request.evaluation_env, first_index) if _is_apart(request) else None
        )
        setup = run.build(stack, dataclasses.replace(request, env=env, evaluation_env=held_out))
        return dataclasses.replace(setup, spec=named(setup.spec, request))

    shift = first_index and count_indices(request)
    done = run.start(
        request, RunFolder(mirrored(path)), True, options, build if shift else run.build
    )
    return done.result.stopped_by


def try_out(request: Request, play: bool) -> float | None:
    """Refuse an environment that can't be trained on, and `play` for a random policy's return."""
    spec, seed = request.spec, spawn(request.spec.seed, Stream.RANDOM_POLICY)
    home, away = places(request)
    if not home.task:
        _open_one(home, spec, seed).close()
    if not (play and away.spec.replay_actions):
        return None
    with _open_one(away, spec, seed) as envs:
        # Against an opponent a return is one side's, which random play on all sides doesn't give.
        if _is_game(away, envs, seed):
            return None
        envs.reset(seed)
        returns = _play_at_random(envs, spawn(seed, 1), spec.evaluation.max_episode_steps)
    return statistics.fmean(returns) if returns else None


def meets_its_pool(request: Request) -> bool:
    """Say whether a run is evaluated against its past selves. It refuses what `try_out` does."""
    (home, away), seed = places(request), spawn(request.spec.seed, Stream.RANDOM_POLICY)
    if home.task:
        return False
    with _open_one(home, request.spec, seed) as envs:
        if away.spec.opponent is not None:
            return away.spec.opponent == "pool"
        may_tell = home.spec.replay_actions or home.spec.opponent_agents is not None
        return may_tell and _is_game(home, envs, seed)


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
    (home, away), spec = places(request), with_inherited_network(spec)
    evaluation = spec.evaluation
    if evaluation.env and _is_apart(request):
        evaluation = evaluation.replace(env=evaluation.env.replace(id=away.id))
    return spec.replace(env=spec.env.replace(id=home.id), evaluation=evaluation)


def count_indices(request: Request) -> int:
    """Return how many values of `index` a run gives to its factories, if any takes one."""
    home, away = places(request)
    if not any(map(_takes_index, home.source.factories + away.source.factories)):
        return 0
    chosen = away.spec.num_envs or away.source.num_envs
    if isinstance(request.spec.algorithm, Offline):
        return chosen or home.spec.num_envs or EVALUATION_COPIES
    default = request.spec.algorithm.budget(bool(home.task)).num_envs
    copies = home.spec.num_envs or home.source.num_envs or default
    return copies + (chosen or min(copies, EVALUATION_COPIES))


def _open_one(place: Place, spec: Spec, seed: np.random.SeedSequence) -> Envs:
    # Left to choose its workers, a batch checks that its copies would share no state. The seeds
    # won't, if they are told to have none.
    workers = 0 if spec.workers == 0 else None
    one = place.spec.replace(num_envs=None)
    return build_envs(place.source, one, place.source.num_envs or 1, seed, workers)


def _is_game(place: Place, envs: Envs, seed: np.random.SeedSequence) -> bool:
    if place.spec.opponent is not None or is_solo(envs.groups):
        return place.spec.has_opponent
    return place.spec.opponent_agents is not None or is_zero_sum(envs, seed)


def _is_apart(request: Request) -> bool:
    """Say whether evaluation has an environment of its own, and not the run's with changes."""
    own = request.spec.evaluation.env
    return bool(own and own.id) or request.evaluation_env is not None


def _takes_index(factory: Any) -> bool:
    if isinstance(factory, functools.partial) and "index" in factory.keywords:
        return False
    try:
        return "index" in inspect.signature(factory).parameters
    except (TypeError, ValueError):
        return False


def _shifted(place: Place, given: Any, first: int) -> Any:
    def shift(factory: Callable[..., Any]) -> Callable[..., Any]:
        def make(*, index: int, **kwargs: Any) -> Any:
            return factory(index=first + index, **kwargs)

        return functools.wraps(factory, updated=())(make) if _takes_index(factory) else factory

    source = place.source
    if "index" in place.spec.kwargs or not any(map(_takes_index, source.factories)):
        return given
    factories = [shift(factory) for factory in source.factories]
    return factories if source.num_envs else factories[0]


def _play_at_random(envs: Envs, seed: np.random.SeedSequence, cap: int) -> list[float]:
    """Play in waves of one episode a copy, so that short episodes count no more often."""
    rng, deadline = np.random.default_rng(seed), time.perf_counter() + _RANDOM_SECONDS
    returns, steps = list[float](), 0
    while len(returns) < _RANDOM_EPISODES and steps < _RANDOM_STEPS:
        active, wave = np.ones(envs.num_envs, bool), []
        for _ in range(cap):
            actions = RandomOpponent().act(envs, {}, rng)
            steps += int(active.sum())
            for episode in envs.step(actions, active):
                wave.append(episode)
                active[episode.copy] = False
            if not active.any():
                break
            if time.perf_counter() > deadline:
                return returns
        else:
            wave += [episode for episode in envs.unfinished() if active[episode.copy]]
            envs.reset()
        returns += [episode.total_reward for episode in wave if not episode.restarted]
    return returns
