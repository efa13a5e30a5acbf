"""The folders of runs, trials and searches as plain records, finished or not. No JAX is imported.

run/      spec.yaml  metrics.jsonl  checkpoints/  result.json
trial/    spec.yaml  trial.json     seed-N/       result.json
search/   spec.yaml  search.json    candidate-N/  result.json  best.yaml  winner/
"""

import functools
import io
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, with_config

from canter.errors import InputError
from canter.lab.statistics import Curve, Measures, Summary, measures, summarize
from canter.training.files import read_file, read_json
from canter.training.spec_file import Values, read_stored_spec

TRIAL_FILE, SEARCH_FILE, WINNER = "trial.json", "search.json", "winner"
# The settings of an environment that decide what is to be solved, rather than how it is seen.
_PROBLEM = ("id", "kwargs", "time_limit", "reset_options", "opponent", "opponent_agents")
_MOST_METRICS_MIB = 256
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
        path = self.path / "metrics.jsonl"
        lines = io.BytesIO(read_file(path, _MOST_METRICS_MIB) if path.exists() else b"")
        return [_row(x, path, n) for n, x in enumerate(lines, 1) if x.endswith(b"\n")]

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


@with_config(ConfigDict(extra="forbid"))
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
        return read_trial(path) if (path / TRIAL_FILE).exists() else None


Stored = StoredRun | StoredTrial | StoredSearch


@dataclass
class _TrialNotes:
    seeds: Annotated[list[int], Field(max_length=10_000)]
    random_return: float | None
    failures: dict[str, Failure]


@dataclass
class _SearchNotes:
    seconds: float
    winner: int | None
    candidates: Annotated[list[Candidate], Field(max_length=10_000)]


@dataclass
class _Evaluation:
    score: float
    success_rate: float | None
    notes: list[str]


@dataclass
class _Result:
    """What is read of a run's."""

    stopped_by: str
    env_steps: int
    seconds: float
    evaluation: _Evaluation | None


def read(folder: str | os.PathLike[str]) -> Stored:
    """Read whichever of the three `folder` holds."""
    path = Path(folder).expanduser()
    if (path / SEARCH_FILE).exists():
        return read_search(path)
    if (path / TRIAL_FILE).exists():
        return read_trial(path)
    if not ((path / "spec.yaml").exists() and (path / "metrics.jsonl").exists()):
        raise InputError(f"{path} isn't the folder of a run, a trial or a search.")
    trial = path.absolute().parent / TRIAL_FILE
    return _read_run(path, read_notes(trial) if trial.is_file() else {})


def read_trial(path: Path) -> StoredTrial:
    notes, spec = read_notes(path / TRIAL_FILE), read_stored_spec(path / "spec.yaml")
    runs = [_read_run(seed_folder(path, seed), notes, seed) for seed in notes["seeds"]]
    return StoredTrial(path, spec, runs, notes["random_return"])


def read_search(path: Path) -> StoredSearch:
    notes, spec = read_notes(path / SEARCH_FILE), read_stored_spec(path / "spec.yaml")
    candidates = [Candidate(**one) for one in notes["candidates"]]
    best = best_of(candidates, minimizes(spec))
    # Until an extended search ends, the folder still holds the winner that it has beaten.
    crowned = best and best.number == notes["winner"] and (path / WINNER / TRIAL_FILE).exists()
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
        inherited = "wrappers", "time_limit", "opponent", "opponent_agents"
        env = {key: home.get(key) for key in inherited} | own
    else:
        kwargs = home.get("kwargs", {}) | own.get("kwargs", {})
        env = home | own | {"id": home.get("id"), "kwargs": kwargs}
    # Nothing is imported to read a folder, so only its name says that a wrapper changes rewards.
    paying = [x for x in env.get("wrappers") or () if "reward" in _wrapper_name(x).lower()]
    return {key: env.get(key) or None for key in _PROBLEM} | {"wrappers": paying or None}


def _wrapper_name(wrapper: Any) -> str:
    return str(wrapper.get("name") if isinstance(wrapper, dict) else wrapper).rpartition(":")[2]


def best_of(candidates: list[Candidate], minimize: bool) -> Candidate | None:
    scored = [one for one in candidates if one.score is not None]
    return (min if minimize else max)(scored, key=lambda one: one.score or 0, default=None)


def seed_folder(trial: Path, seed: int) -> Path:
    return trial / f"seed-{seed}"


def read_notes(path: Path) -> dict[str, Any]:
    """Read a `trial.json` or a `search.json`."""
    return read_json(path, _TrialNotes if path.name == TRIAL_FILE else _SearchNotes)


def _read_run(path: Path, trial: dict[str, Any], seed: int = 0) -> StoredRun:
    spec = read_stored_spec(path / "spec.yaml") if (path / "spec.yaml").exists() else {}
    result = read_json(path / "result.json", _Result) if (path / "result.json").exists() else None
    seed = spec.get("seed", seed)
    failure = trial.get("failures", {}).get(str(seed))
    failure = failure and Failure(failure["state"], failure["error"])
    return StoredRun(path, spec, result, seed, failure, trial.get("random_return"))


def _row(line: bytes, path: Path, number: int) -> Row:
    try:
        row = json.loads(line)
        numbers = set(map(type, row.values())) <= {int, float, type(None)}
        if numbers and {"env_steps", "seconds"} <= row.keys():
            return row
    except (ValueError, AttributeError, RecursionError):
        pass
    raise InputError(f"{path} is damaged: line {number:,} isn't a row of metrics.")
