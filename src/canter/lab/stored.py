"""The folders of runs, trials and searches as plain records, finished or not. No JAX is imported.

run/      spec.yaml  metrics.jsonl  checkpoints/  result.json
trial/    spec.yaml  trial.json     seed-N/       result.json
search/   spec.yaml  search.json    candidate-N/  result.json  best.yaml  winner/
"""

import contextlib
import functools
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from canter.errors import InputError
from canter.lab.statistics import Curve, Measures, Summary, measures, summarize
from canter.training.spec_file import Values, read_spec

TRIAL_FILE, SEARCH_FILE, WINNER = "trial.json", "search.json", "winner"
# The settings of an environment that decide what is to be solved, rather than how it is seen.
_PROBLEM = ("id", "kwargs", "time_limit", "reset_options", "opponent", "opponent_agents")
Row = dict[str, float | None]
State = Literal["unfinished", "finished", "pruned", "diverged", "failed"]
"""`unfinished` is waiting, running, interrupted or killed. Only a candidate is `pruned`."""


@dataclass(frozen=True)
class Failure:
    state: State
    """`diverged` or `failed`."""
    error: str
    """The error as a terminal showed it."""


@dataclass(frozen=True)
class StoredRun:
    path: Path
    spec: Values
    """Every value, resolved. Empty for a trial's seed that hasn't begun."""
    result: dict[str, Any] | None
    """What `result.json` holds."""
    seed: int
    failure: Failure | None = None
    random_return: float | None = None
    """Known only in a trial or a search."""

    @functools.cached_property
    def rows(self) -> list[Row]:
        """The whole lines of `metrics.jsonl`. Not every row has every key; NaN is `None`."""
        try:
            lines = (self.path / "metrics.jsonl").read_bytes().split(b"\n")[:-1]
            return json.loads(b"[%b]" % b",".join(lines))
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise InputError(f"{self.path / 'metrics.jsonl'} is damaged: {error}.") from None

    @property
    def state(self) -> State:
        if self.result and self.result["stopped_by"] != "interrupt":
            return "finished"
        return self.failure.state if self.failure else "unfinished"

    @property
    def score(self) -> float | None:
        """A finished run's mean of `evaluation.metric`, on new episodes."""
        evaluation = self.result and self.state == "finished" and self.result["evaluation"]
        return evaluation["score"] if evaluation else None

    def curve(self, key: str = "evaluation/mean_return", by: str = "env_steps") -> Curve:
        """Return `key` against `by`, from the rows that have it."""
        pairs = [(row[by], row[key]) for row in self.rows if row.get(key) is not None]
        return Curve(*np.array(pairs, float).reshape(-1, 2).T)


@dataclass(frozen=True)
class StoredTrial:
    path: Path
    spec: Values
    """As it was asked for, with `seed` and `seeds`. Each run has the resolved one."""
    runs: list[StoredRun]
    """One for each seed, begun or not."""
    random_return: float | None

    @property
    def scores(self) -> list[float]:
        """Those of the finished seeds."""
        return [run.score for run in self.runs if run.score is not None]

    @property
    def merits(self) -> list[float]:
        """The scores, signed so that more is better, and the worst for each seed that diverged."""
        sign = -1 if minimizes(self.spec) else 1
        lost = [-math.inf for run in self.runs if run.state == "diverged"]
        return [sign * score for score in self.scores] + lost

    @property
    def resolved_spec(self) -> Values:
        """That of a seed, once one has begun."""
        return next((run.spec for run in self.runs if run.spec), self.spec)

    def summary(self) -> Summary | None:
        return summarize(self.scores) if self.scores else None

    def measures(self) -> Measures:
        """Of the finished seeds."""
        curves = [run.curve() for run in self.runs if run.state == "finished"]
        return measures(curves, self.random_return)


@dataclass
class Candidate:
    number: int
    parameters: dict[str, Any]
    """The value of each dotted key of the space."""
    state: State = "unfinished"
    score: float | None = None
    """The IQM of its seeds, once finished."""
    reports: list[float | None] = field(default_factory=list)
    """Its training score at each stage that pruning judges."""
    error: str | None = None

    @property
    def folder(self) -> str:
        return f"candidate-{self.number}"


@dataclass(frozen=True)
class StoredSearch:
    path: Path
    spec: Values
    """The starting spec, with `search.space` filled in: `{key: {"loguniform": [low, high]}}`."""
    candidates: list[Candidate]
    best: Candidate | None
    """The best so far. Its score was picked for being high, so report the winner's."""
    winner: StoredTrial | None
    """The best candidate trained again on new seeds, once the search has come to that."""
    random_return: float | None
    seconds: float
    finished: bool

    def trial(self, candidate: Candidate) -> StoredTrial | None:
        """Return a candidate's trial, if it has begun."""
        path = self.path / candidate.folder
        return read_trial(path) if (path / TRIAL_FILE).is_file() else None


Stored = StoredRun | StoredTrial | StoredSearch


def read(folder: str | os.PathLike[str]) -> Stored:
    """Read whichever of the three `folder` holds."""
    path = Path(folder).expanduser()
    if (path / SEARCH_FILE).is_file():
        return read_search(path)
    if (path / TRIAL_FILE).is_file():
        return read_trial(path)
    if not ((path / "spec.yaml").is_file() and (path / "metrics.jsonl").is_file()):
        raise InputError(f"{path} isn't the folder of a run, a trial or a search.")
    trial = path.absolute().parent / TRIAL_FILE
    return _read_run(path, read_notes(trial) if trial.is_file() else {})


def read_trial(path: Path) -> StoredTrial:
    notes = read_notes(path / TRIAL_FILE)
    runs = [_read_run(seed_folder(path, seed), notes, seed) for seed in notes["seeds"]]
    return StoredTrial(path, read_spec(path / "spec.yaml"), runs, notes["random_return"])


def read_search(path: Path) -> StoredSearch:
    notes, spec = read_notes(path / SEARCH_FILE), read_spec(path / "spec.yaml")
    candidates = [Candidate(**one) for one in notes["candidates"]]
    best = best_of(candidates, minimizes(spec))
    # Until an extended search ends, the folder still holds the winner that it has beaten.
    crowned = best and best.number == notes["winner"] and (path / WINNER / TRIAL_FILE).is_file()
    winner = read_trial(path / WINNER) if crowned else None
    random_return = winner.random_return if winner else None
    finished = (path / "result.json").is_file()
    return StoredSearch(
        path, spec, candidates, best, winner, random_return, notes["seconds"], finished
    )


def minimizes(spec: Values) -> bool:
    """Say whether a lower score is the better one."""
    return bool((spec.get("evaluation") or {}).get("minimize"))


def problem(spec: Values) -> Values:
    """Return the settings of the evaluation's environment that two scores must have in common."""
    home, own = spec.get("env") or {}, (spec.get("evaluation") or {}).get("env") or {}
    if own.get("id"):
        env = {key: home.get(key) for key in ("opponent", "opponent_agents")} | own
    else:
        kwargs = home.get("kwargs", {}) | own.get("kwargs", {})
        env = home | own | {"id": home.get("id"), "kwargs": kwargs}
    return {key: env.get(key) or None for key in _PROBLEM}


def best_of(candidates: list[Candidate], minimize: bool) -> Candidate | None:
    scored = [one for one in candidates if one.score is not None]
    return (min if minimize else max)(scored, key=lambda one: one.score or 0, default=None)


def seed_folder(trial: Path, seed: int) -> Path:
    return trial / f"seed-{seed}"


def read_notes(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def _read_run(path: Path, trial: dict[str, Any], seed: int = 0) -> StoredRun:
    spec = read_spec(path / "spec.yaml") if (path / "spec.yaml").is_file() else {}
    seed, result = spec.get("seed", seed), None
    with contextlib.suppress(FileNotFoundError, InputError):
        result = read_notes(path / "result.json")
    failure = trial.get("failures", {}).get(str(seed))
    failure = failure and Failure(**failure)
    return StoredRun(path, spec, result, seed, failure, trial.get("random_return"))
