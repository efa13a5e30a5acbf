"""Optuna's part in a search: which candidate comes next, and which ones lag.

Each question goes to a new study, made from the candidates so far. So `search.json` is the only
state, and a search that was killed has no half-told trial or repeated suggestion to undo.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna import distributions, samplers
from optuna.trial import TrialState

from canter.errors import InputError
from canter.lab.stored import Candidate
from canter.seeds import Stream, spawn
from canter.training.search_spec import SearchSpec

_MOST_CANDIDATES, _USUAL_CANDIDATES = 10_000, 20
_RANDOM_FIRST = 6
"""The candidates that TPE draws at random, before it has results to go by."""
_FINISHED_BEFORE_PRUNING = 4
_KEPT_PERCENT = 75
"""Early on, good candidates differ by noise alone, and a median would stop half of them."""
_STATES = {"finished": TrialState.COMPLETE, "unfinished": TrialState.RUNNING}


class Sampler:
    def __init__(self, spec: SearchSpec, seed: int, minimize: bool) -> None:
        self._spec, self._seed, self._minimize = spec, seed, minimize
        self._ranges = {key: _distribution(one) for key, one in spec.space.items()}
        # Optuna is given a choice's place in its list, since a value may be a list itself.
        self._choices = {key: one["choice"] for key, one in spec.space.items() if "choice" in one}
        self.budget = spec.trials or (_MOST_CANDIDATES if spec.seconds else _USUAL_CANDIDATES)
        if spec.sampler == "grid":
            self._grid = {key: _points(one) for key, one in spec.space.items()}
            size = math.prod(points.stop - points.start for points in self._grid.values())
            if size > _MOST_CANDIDATES:
                raise InputError(f"A grid has at most {_MOST_CANDIDATES:,} points, not {size:,}.")
            self.budget = min(size, spec.trials or size)

    def suggest(self, candidates: Sequence[Candidate]) -> Candidate:
        with self._study(candidates) as study:
            drawn = study.ask(self._ranges).params
        values = {k: self._choices[k][x] if k in self._choices else x for k, x in drawn.items()}
        return Candidate(len(candidates), {key: values[key] for key in self._ranges})

    def lags(self, candidates: Sequence[Candidate], candidate: Candidate) -> bool:
        """Say whether its best report is behind three quarters of the finished ones here."""
        with self._study(candidates) as study:
            return study.pruner.prune(study, study.trials[candidate.number])

    @contextlib.contextmanager
    def _study(self, candidates: Sequence[Candidate]) -> Iterator[optuna.Study]:
        with quietly():
            study = optuna.create_study(
                direction="minimize" if self._minimize else "maximize",
                sampler=self._sampler(len(candidates)),
                pruner=optuna.pruners.PercentilePruner(_KEPT_PERCENT, _FINISHED_BEFORE_PRUNING),
            )
            study.add_trials(map(self._as_trial, candidates))
            yield study

    def _sampler(self, number: int) -> samplers.BaseSampler:
        # A grid is shuffled once. The others need new draws for each candidate.
        path = () if self._spec.sampler == "grid" else (number,)
        seed = int(spawn(self._seed, Stream.SEARCH, *path).generate_state(1)[0])
        if self._spec.sampler == "grid":
            return samplers.GridSampler(self._grid, seed)
        if self._spec.sampler == "random":
            return samplers.RandomSampler(seed)
        return samplers.TPESampler(n_startup_trials=_RANDOM_FIRST, seed=seed)

    def _as_trial(self, candidate: Candidate) -> optuna.trial.FrozenTrial:
        """One that diverged or failed counts as pruned at once, which TPE ranks last."""
        values = candidate.parameters.items()
        params = {k: self._choices[k].index(x) if k in self._choices else x for k, x in values}
        reports = [] if candidate.error else enumerate(candidate.reports)
        return optuna.trial.create_trial(
            state=_STATES.get(candidate.state, TrialState.PRUNED),
            value=candidate.score,
            params=params,
            distributions=self._ranges,
            intermediate_values={stage: x for stage, x in reports if x is not None},
        )


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


def _distribution(given: dict[str, Any]) -> distributions.BaseDistribution:
    ((kind, values),) = given.items()
    if kind == "choice":
        return distributions.CategoricalDistribution(range(len(values)))
    if kind == "int":
        return distributions.IntDistribution(*values)
    return distributions.FloatDistribution(values[0], values[1], log=kind == "loguniform")


def _points(given: dict[str, Any]) -> range:
    ((kind, values),) = given.items()
    return range(len(values)) if kind == "choice" else range(values[0], values[1] + 1)
