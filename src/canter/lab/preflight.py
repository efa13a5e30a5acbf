"""Trying an environment out before any seed trains in it, and a random policy's return there."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from canter.envs import sameness
from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.plan import Plan
from canter.envs.wave import Wave
from canter.lab.seed import places
from canter.request import Request
from canter.seeds import Stream, spawn
from canter.training.opponents import RandomOpponent
from canter.training.place import Place
from canter.training.random_play import RandomPlay
from canter.training.spec import Spec

_RANDOM_EPISODES, _RANDOM_STEPS, _RANDOM_SECONDS = 100, 10_000, 10.0


def try_out(request: Request, play: bool) -> float | None:
    """Refuse an environment that can't be trained on, and `play` for a random policy's return."""
    spec, seed = request.spec, spawn(request.spec.seed, Stream.RANDOM_POLICY)
    home, away = places(request)
    if not home.task:
        # Without workers, only a second copy brings on the check for shared state.
        _open(home, spec, seed, copies=2 if spec.workers == 0 else 1).close()
    if not (play and away.spec.replay_actions):
        return None
    with _open(away, spec, seed) as envs:
        # Against an opponent a return is one side's, which random play on all sides doesn't give.
        with RandomPlay(envs, away.spec, seed) as tried:
            if tried.with_opponent().has_opponent:
                return None
        returns = _play_at_random(envs, spawn(seed, 1), spec.evaluation.max_episode_steps)
    return statistics.fmean(returns) if returns else None


def require_same_environment(request: Request, ask: Callable[[Callable[[], Any]], Any]) -> None:
    """Refuse an environment that plays otherwise where `ask` runs."""
    home, seed = places(request)[0], spawn(request.spec.seed, Stream.RANDOM_POLICY)
    sameness.require_same_environment(Plan.of(home.source, home.spec), seed, ask)


def meets_its_pool(request: Request) -> bool:
    """Say whether a run is evaluated against its past selves. It refuses what `try_out` does."""
    (home, away), seed = places(request), spawn(request.spec.seed, Stream.RANDOM_POLICY)
    if home.task:
        return False
    with _open(home, request.spec, seed) as envs, RandomPlay(envs, home.spec, seed) as play:
        return (away.spec.opponent or play.with_opponent().opponent) == "pool"


def _open(place: Place, spec: Spec, seed: np.random.SeedSequence, copies: int = 1) -> Envs:
    own, workers = place.spec.replace(num_envs=None), 0 if spec.workers == 0 else None
    return build_envs(place.source, own, place.source.num_envs or copies, seed, workers)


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
