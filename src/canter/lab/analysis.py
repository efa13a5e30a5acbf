"""Questions to ask of the folders that experiments leave."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from canter.errors import InputError, require_extra
from canter.lab import stored
from canter.lab.statistics import probability_of_beating
from canter.lab.stored import StoredRun, StoredSearch, StoredTrial
from canter.training.spec_file import differences

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    probability: float
    """That a seed of the first trial does better than a seed of the second. A tie counts half."""
    metric: str
    scores: tuple[list[float], list[float]]
    """Those of the finished seeds."""
    notes: list[str]
    """What to know before trusting the probability."""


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
    """Set the seeds of two trials against each other. A search enters its winner."""
    these, those = _entrant(one), _entrant(other)
    ours, theirs = (stored.problem(trial.resolved_spec) for trial in (these, those))
    if changed := differences(ours, theirs, "env"):
        raise InputError(
            f"These trials were scored on different problems: they differ in {', '.join(changed)}."
        )
    rules, also = these.spec["evaluation"], those.spec["evaluation"]
    if any(rules[key] != also[key] for key in ("metric", "minimize")):
        raise InputError("These trials differ in evaluation.metric or evaluation.minimize.")
    notes = [*_notes(one, these), *_notes(other, those)]
    if "<lambda>" in str(ours["id"]):
        notes.append("Both environments are lambdas, which are taken to be the same one.")
    probability = probability_of_beating(these.merits, those.merits)
    return Comparison(probability, rules["metric"], (these.scores, those.scores), notes)


def _entrant(folder: Folder) -> StoredTrial:
    found: Any = stored.read(folder)
    found = found.winner if isinstance(found, StoredSearch) else found
    if not isinstance(found, StoredTrial) or not found.merits:
        raise InputError(
            f"{os.fspath(folder)} has no finished seeds to compare. Give a trial, as "
            "`canter train --seeds` makes, or a finished search."
        )
    if stored.problem(found.resolved_spec)["opponent"] == "pool":
        raise InputError(
            f"Each seed of {os.fspath(folder)} was scored against its own past selves, so its "
            "scores can't be compared. Train with --set evaluation.env.opponent=random."
        )
    return found


def _notes(folder: Folder, trial: StoredTrial) -> Iterator[str]:
    states = [run.state for run in trial.runs]
    seeds = f"of the {len(states)} seeds of {os.fspath(folder)}"
    if count := states.count("diverged"):
        yield f"{count} {seeds} diverged. Such a seed loses to every finished one."
    if count := len(states) - len(trial.merits):
        yield f"{count} {seeds} failed or didn't finish. Leaving those out may flatter it."
