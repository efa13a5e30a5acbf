"""The parts of a run that learns from a data set, where an environment at most evaluates."""

import contextlib
from typing import Any

import numpy as np

from canter.algorithms.offline import Offline
from canter.errors import InputError
from canter.recorded.hindsight import relabel
from canter.recorded.sources import declared_group
from canter.seeds import Stream, spawn
from canter.spaces.group import SOLO
from canter.training.datasets import datasets_of, episodes_of
from canter.training.episode_replay import count_rows
from canter.training.hindsight import caller
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place, groups_in, with_names
from canter.training.recorded import RecordedCollector
from canter.training.setup import Setup, with_standard_transforms, with_steps, with_team
from canter.training.spec import Spec

_REVIEWS, _EPISODES_IN_A_REVIEW = 10, 10
_REPLAY_UNIT = 4_096
"""Replay is a multiple of this, so that data sets of about one size share a compilation."""


def set_up_offline(
    stack: contextlib.ExitStack, spec: Spec, env: Any, evaluation_env: Any, dataset: Any
) -> Setup:
    """Build a run's parts. `env`, `evaluation_env` and `dataset` are what the spec can't name."""
    algorithm = spec.algorithm
    assert isinstance(algorithm, Offline)
    if spec.dataset is None:
        raise InputError(
            f"{algorithm.name} learns from recorded episodes. Give a Minari id as `dataset`, as in "
            "--set dataset=expert-v0, or from Python a list of episodes."
        )
    datasets, away, world = datasets_of(spec, dataset), None, None
    if env is not None or spec.env.id:
        home, away = Place(spec.env, env), evaluation_place(spec, env, evaluation_env)
        spec = with_names(with_standard_transforms(spec, home), home, away, evaluation_env)
        copies, seed = spec.env.num_envs or EVALUATION_COPIES, spawn(spec.seed, Stream.SELECTION)
        world = away.open(stack, copies, seed, spec.workers)
        groups = groups_in(world)
    elif spec.stop_at is not None or spec.evaluation.env or evaluation_env is not None:
        raise InputError("`stop_at` and `evaluation.env` need the run to have an `env`.")
    elif group := declared_group(datasets[0], spec.env):
        groups = {SOLO: group}
    else:
        raise InputError(
            "Without an environment, the episodes must come with their spaces, as in "
            "dataset=canter.Dataset(episodes, observation_space, action_space)."
        )
    episodes = episodes_of(datasets, spec, groups)
    if algorithm.hindsight:
        call, rng = caller(groups, world), np.random.default_rng(spawn(spec.seed, Stream.HINDSIGHT))
        episodes += [x for one in episodes for x in relabel(one, algorithm.hindsight, call, rng)]

    size = algorithm.replay_size or (count_rows(episodes) // _REPLAY_UNIT + 2) * _REPLAY_UNIT
    spec = with_steps(spec, algorithm.budget(compiled=False).steps)
    spec, team = with_team(spec.replace(algorithm=algorithm.replace(replay_size=size)), groups)
    collector = RecordedCollector(team, episodes, spawn(spec.seed, Stream.WEIGHTS))
    assert team.algorithm.rollout_steps
    return Setup(
        _with_reviews(spec, away) if away else spec,
        team,
        collector,
        away.player(team, world) if away and world is not None else None,
        None,
        None,
        team.algorithm.rollout_steps,
        collector.begin,
        longest_episode=max(len(episode.reward) for episode in episodes),
    )


def _with_reviews(spec: Spec, away: Place) -> Spec:
    """There are no training episodes by which to judge what an evaluation costs."""
    assert spec.schedule_steps
    usual = {
        "every_steps": max(1, spec.schedule_steps // _REVIEWS),
        "periodic_episodes": None if away.task else _EPISODES_IN_A_REVIEW,
    }
    return spec.replace(evaluation=spec.evaluation.filled(usual))
