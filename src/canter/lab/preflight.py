"""Trying an environment out before any seed trains in it, and a random policy's return there."""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.fingerprint import fingerprint, modules_behind
from canter.envs.trace import Trace, agree, replay
from canter.envs.wave import Wave
from canter.errors import InputError
from canter.lab.seed import places
from canter.request import Request
from canter.seeds import Stream, spawn
from canter.training.games import with_opponent
from canter.training.opponents import RandomOpponent
from canter.training.place import Place
from canter.training.spec import Spec

_RANDOM_EPISODES, _RANDOM_STEPS, _RANDOM_SECONDS = 100, 10_000, 10.0
_COMPARED_STEPS = 50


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
        if with_opponent(away.spec, envs, seed).has_opponent:
            return None
        returns = _play_at_random(envs, spawn(seed, 1), spec.evaluation.max_episode_steps)
    return statistics.fmean(returns) if returns else None


def require_same_environment(request: Request, ask: Callable[[Callable[[], Any]], Any]) -> None:
    """Refuse an environment that plays otherwise where `ask` runs, for what a script changed here.

    It is built in this process only if the user's modules differ there.
    """
    marks = {name: fingerprint(name) for name in modules_behind(())}
    if theirs := marks and ask(functools.partial(_trace_if_changed, request, marks)):
        changed, ours = theirs[0], _trace(request)
        if not agree(ours, theirs[1]) and agree(ours, _trace(request)):
            raise InputError(
                "Seeds run in processes of their own, where the environment plays differently: "
                f"what this program changed in {', '.join(changed)} doesn't reach them. Pass such "
                "values in `kwargs`, or set them inside a factory."
            )


def _trace_if_changed(request: Request, marks: dict[str, bytes]) -> tuple[list[str], Trace] | None:
    playable = places(request)[0].spec.replay_actions
    changed = sorted(x for x in marks.keys() & sys.modules.keys() if fingerprint(x) != marks[x])
    return (changed, _trace(request)) if changed and playable else None


def _trace(request: Request) -> Trace:
    seed = spawn(request.spec.seed, Stream.RANDOM_POLICY)
    with _open_one(places(request)[0], request.spec, seed) as envs:
        return replay(envs, seed, _COMPARED_STEPS)


def meets_its_pool(request: Request) -> bool:
    """Say whether a run is evaluated against its past selves. It refuses what `try_out` does."""
    (home, away), seed = places(request), spawn(request.spec.seed, Stream.RANDOM_POLICY)
    if home.task:
        return False
    with _open_one(home, request.spec, seed) as envs:
        return (away.spec.opponent or with_opponent(home.spec, envs, seed).opponent) == "pool"


def _open_one(place: Place, spec: Spec, seed: np.random.SeedSequence) -> Envs:
    # Left to choose its workers, a batch checks that its copies would share no state. The seeds
    # won't, if they are told to have none.
    workers = 0 if spec.workers == 0 else None
    one = place.spec.replace(num_envs=None)
    return build_envs(place.source, one, place.source.num_envs or 1, seed, workers)


def _play_at_random(envs: Envs, seed: np.random.SeedSequence, cap: int) -> list[float]:
    rng, deadline = np.random.default_rng(seed), time.perf_counter() + _RANDOM_SECONDS
    returns, steps = list[float](), 0
    while len(returns) < _RANDOM_EPISODES and steps < _RANDOM_STEPS:
        wave, episodes = Wave(envs, envs.num_envs), []
        for _ in range(cap):
            steps += int(wave.active.sum())
            episodes += wave.step(RandomOpponent().act(envs, {}, rng))
            if not wave.active.any():
                break
            if time.perf_counter() > deadline:
                return returns
        episodes += wave.unfinished()
        returns += [episode.total_reward for episode in episodes if not episode.restarted]
        envs.reset()
    return returns
