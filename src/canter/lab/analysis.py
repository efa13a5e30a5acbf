"""Questions to ask of the folders that experiments leave."""

import os
from dataclasses import dataclass
from typing import Any

from canter.errors import InputError, require_extra
from canter.lab import stored
from canter.lab.statistics import probability_of_beating
from canter.lab.stored import StoredRun, StoredSearch, StoredTrial

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    probability: float
    """That a seed of the first trial does better than a seed of the second. A tie counts half."""
    metric: str
    scores: tuple[list[float], list[float]]


def metrics(folder: Folder) -> Any:
    """Return the metrics of a run, a trial or a search as a pandas `DataFrame`.

    A row has its `seed`, and in a search its `candidate` and that candidate's parameters.
    """
    require_extra("pandas", "pandas")
    import pandas

    found = stored.read(folder)
    groups: list[tuple[dict[str, Any], list[StoredRun]]]
    if isinstance(found, StoredSearch):
        trials = [(one, trial) for one in found.candidates if (trial := found.trial(one))]
        groups = [({"candidate": x.number} | x.parameters, trial.runs) for x, trial in trials]
    else:
        groups = [({}, found.runs if isinstance(found, StoredTrial) else [found])]
    each = ((labels, run) for labels, runs in groups for run in runs)
    return pandas.DataFrame([x | {"seed": run.seed} | row for x, run in each for row in run.rows])


def compare(one: Folder, other: Folder) -> Comparison:
    """Set the finished seeds of two trials against each other. A search enters its winner."""
    (these, judged), (those, also_judged) = _scores(one), _scores(other)
    if judged != also_judged:
        raise InputError("These trials differ in evaluation.metric or evaluation.minimize.")
    metric, minimize = judged
    ordered = (those, these) if minimize else (these, those)
    return Comparison(probability_of_beating(*ordered), metric, (these, those))


def _scores(folder: Folder) -> tuple[list[float], tuple[str, bool]]:
    found: Any = stored.read(folder)
    found = found.winner if isinstance(found, StoredSearch) else found
    if not isinstance(found, StoredTrial) or not found.scores:
        raise InputError(
            f"{os.fspath(folder)} has no finished seeds to compare. Give a trial, as "
            "`canter train --seeds` makes, or a finished search."
        )
    return found.scores, (found.spec["evaluation"]["metric"], stored.minimizes(found.spec))
