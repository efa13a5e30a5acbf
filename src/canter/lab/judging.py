"""Judging the candidates of a search alike, so that only better learning scores more."""

import statistics

from canter.algorithms.exploration import EXPLORES
from canter.algorithms.offline import Offline
from canter.errors import InputError
from canter.lab.scheduler import Job
from canter.lab.seed import places
from canter.lab.stored import problem
from canter.request import Request
from canter.training.search_spec import SearchSpec
from canter.training.spec_file import Values, merge, to_values

STAGES = (0.25, 0.5, 0.75)
"""The shares of its budget at which a candidate may be pruned."""
_EVALUATIONS = 8


def require_one_problem(one: Request, other: Request, key: str) -> None:
    """Refuse two candidates, which differ at `key`, if they would be scored on different ones."""
    if key.partition(".")[0] == "env" and _problem(one) != _problem(other):
        raise InputError(
            "each candidate would be scored in its own environment, and the easiest would win. "
            f"Set evaluation.{key}, the value that all are scored with."
        )


def against_random(request: Request) -> Request:
    """Return a search of self-play with one opponent for all, since each run has its own pool."""
    changed = request.changed({"evaluation.env.opponent": "random"})
    return changed.replace(search=request.spec.search)


def with_evaluations(candidate: Request, rules: SearchSpec) -> Request:
    """Give pruning evaluations to go by, if the candidates differ in how they explore."""
    spec = candidate.spec
    exploration = {f"algorithm.{key}" for key in ("name", *spec.algorithm.marked(EXPLORES))}
    if not rules.prune or exploration.isdisjoint(rules.space) or _has_evaluations(candidate):
        return candidate
    steps = spec.steps or spec.algorithm.budget(bool(places(candidate)[0].task)).steps
    every = max(1, steps // _EVALUATIONS)
    return candidate.replace(evaluation=spec.evaluation.replace(every_steps=every))


def stage_score(job: Job, end: float) -> float | None:
    """Return the mean over the stage of training's metric, or of evaluation's where that is set up.

    Training's episodes cost nothing, and by default evaluations are too rare to go by.
    """
    rules = job.request.spec.evaluation
    key = "mean_return" if rules.metric == "return" else f"info/{rules.metric}"
    key = "evaluation/score" if rules.env or _has_evaluations(job.request) else key
    rows = (row for row in job.rows if end - STAGES[0] < job.fraction(row) <= end)
    scores = [score for row in rows if (score := row.get(key)) is not None]
    return statistics.fmean(scores) if scores else None


def _problem(request: Request) -> Values:
    values = to_values(request.spec)
    if request.evaluation_env is not None:
        values = merge(values, {"evaluation": {"env": "live"}})
    # Arguments and wrappers that shape the reward are fairly judged by another metric.
    shaping = () if request.spec.evaluation.metric == "return" else ("kwargs", "wrappers")
    return problem(values) | dict.fromkeys(shaping)


def _has_evaluations(request: Request) -> bool:
    """Say whether they come at regular steps, as a run on a data set's always do."""
    return bool(request.spec.evaluation.every_steps) or isinstance(request.spec.algorithm, Offline)
