"""What each command prints."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from canter.spaces.group import SOLO
from canter.text import duration, number

if TYPE_CHECKING:
    from canter.checking import Findings
    from canter.exporting import Exported
    from canter.lab.analysis import Comparison
    from canter.lab.run import Run
    from canter.lab.search import Search
    from canter.lab.trial import Trial
    from canter.recording import Recording
    from canter.training.result import Evaluation

_REASONS = {
    "steps": "its steps were done",
    "stop_at": "its target was met",
    "time": "its time was up",
    "interrupt": "it was interrupted",
}


class Table(NamedTuple):
    values: dict[str, Any]
    """What `--json` prints in place of the rest."""
    rows: dict[str, str]
    notes: Sequence[str] = ()


def evaluation(played: "Evaluation") -> Table:
    rows = {
        "Mean return": number(played.mean_return),
        "Deviation": number(played.std_return),
        "Minimum": number(played.min_return),
        "Maximum": number(played.max_return),
    }
    if played.success_rate is not None:
        rows["Success"] = f"{played.success_rate:.1%}"
    if played.metric != "return":
        rows[f"Mean of {played.metric}"] = number(played.score)
    if played.matches:
        rows["Games"] = "\n".join(
            f"{match}: {x['wins']:,} won, {x['draws']:,} drawn, {x['losses']:,} lost"
            for match, x in played.matches.items()
        )
    elif len(set(map(number, played.mean_returns.values()))) > 1:
        rows["By agent"] = _pairs(played.mean_returns)
    return Table(asdict(played), rows | {"Episodes": f"{len(played.returns):,}"}, played.notes)


def run(run: "Run") -> Table:
    result = run.result
    why = f"There was no {'time' if run.spec.env.id else 'environment in which'} to evaluate."
    _, rows, notes = evaluation(result.evaluation) if result.evaluation else Table({}, {}, [why])
    rows["Steps"] = f"{result.env_steps:,}"
    rows["Time"] = duration(result.seconds)
    rows["Stopped because"] = _REASONS[result.stopped_by]
    rows["Policy"] = f"{run.path} (from step {result.best_env_steps:,})"
    return Table(result.to_json() | {"path": str(run.path)}, rows, notes)


def trial(trial: "Trial", where: str = "") -> Table:
    result, rows, notes = trial.result, {}, []
    if result.measures:
        rows[f"IQM of {result.metric}{where}"] = number(result.iqm)
        bounds = "95% interval" if result.bounds == "interval" else "Range"
        rows[bounds] = f"{number(result.low)} to {number(result.high)}"
        rows["Seeds"] = _pairs(dict(zip(result.seeds, result.scores, strict=True)))
        rows["Random return"] = number(result.random_return)
        values = asdict(result.measures)
        why = values.pop("undefined")
        for name, x in values.items():
            rows[name.capitalize()] = f"undefined: {why[name]}" if x is None else number(x)
        if any("evaluation" in reason for reason in why.values()):
            notes.append("For more evaluations on the way, set evaluation.every_steps.")
        if result.bounds == "range":
            from canter.lab.statistics import FEWEST_SEEDS

            notes.append(f"An interval takes {FEWEST_SEEDS} seeds.")
    for label, seeds in {"Failed": result.failed, "Unfinished": result.unfinished}.items():
        if seeds:
            rows[f"{label} seeds"] = ", ".join(map(str, seeds))
    if result.seeds and (result.failed or result.unfinished):
        notes.append("The figures are of the finished seeds alone, which may flatter the spec.")
    rows["Folder"] = str(trial.path)
    if trial.runs:
        rows["Policy"] = str(trial.runs[0].path) + ", or another seed's" * (len(trial.runs) > 1)
    return Table(result.to_json() | {"path": str(trial.path)}, rows, notes)


def search(search: "Search") -> Table:
    values: dict[str, Any] = search.to_json() | {"path": str(search.path)}
    counts = (f"{count} {state}" for state, count in values["candidates"].items())
    rows = {"Candidates": ", ".join(counts) or "none"}
    if best := search.best:
        settings = (f"{key}: {json.dumps(value)}" for key, value in best.parameters.items())
        title = "Winner" if search.winner else "Best so far"
        rows[title] = "\n".join([f"candidate {best.number}", *settings])
    if not search.winner:
        return Table(values, rows, ["The same command continues it."])
    winner = trial(search.winner, " on new seeds")
    rows |= winner.rows | {"Folder": str(search.path), "Spec": str(search.path / "best.yaml")}
    return Table(values, rows, winner.notes)


def comparison(comparison: "Comparison", one: Path, other: Path) -> Table:
    rows = {
        "Probability": f"{comparison.probability:.0%} that {one} beats {other}",
        "Metric": comparison.metric,
        "Seeds": " against ".join(str(len(scores)) for scores in comparison.scores),
    }
    return Table(asdict(comparison), rows, comparison.notes)


def played(returns: list[float], video: Path | None) -> Table:
    rows = {"Returns": ", ".join(map(number, returns)) or "no whole episode"}
    rows |= {"Video": str(video)} if video else {}
    return Table({"returns": returns, "video": video and str(video)}, rows)


def recording(recording: "Recording") -> Table:
    name, path, played = recording
    values, rows, notes = evaluation(played)
    rows |= {"Steps": f"{sum(played.lengths):,}", "Data set": f"{name} ({path})"}
    return Table(values | {"dataset_id": name, "path": str(path)}, rows, notes)


def exported(files: list["Exported"]) -> Table:
    rows: dict[str, str] = {}
    for i, file in enumerate(files, 1):
        own = {
            "File": str(file.path),
            "Inputs": "\n".join(file.inputs),
            "Outputs": "\n".join(file.outputs),
            "Matched": f"{file.decisions - file.ties:,} of {file.decisions:,} decisions",
        }
        rows |= {f"{label} {i}" if files[1:] else label: text for label, text in own.items()}
    sampled = "This policy samples: fill `noise` with new uniform numbers in [0, 1] each step."
    values = [asdict(file) | {"path": str(file.path)} for file in files]
    return Table({"files": values}, rows, [] if files[0].deterministic else [sampled])


def findings(found: "Findings") -> Table:
    rows = {}
    for name, group in found.groups.items():
        whose = "" if group.agents == [SOLO] else f" of {name}"
        if whose:
            rows[f"Agents{whose}"] = ", ".join(group.agents)
        rows[f"Observation{whose}"] = group.observation_space
        rows[f"Action{whose}"] = group.action_space + ", masked" * group.masked
        if group.parameters:
            uses = (f"choice {k}: {', '.join(x) or 'none'}" for k, x in enumerate(group.parameters))
            rows[f"Parameters{whose}"] = "\n".join(uses)
    if found.steps_per_second:
        rows["Steps/s"] = number(found.steps_per_second)
        rows["Random return"] = f"{number(found.mean_return)} ({found.episodes} episodes)"
    if found.groups:
        rows["Algorithms"] = ", ".join(found.algorithms) or "none"
    rows["Problems"] = "\n".join(found.problems) or "none found"
    return Table(asdict(found), rows, found.notes)


def names(
    algorithms: Mapping[str, type],
    presets: Mapping[str, Mapping[str, Any]],
    tasks: list[str],
    transforms: list[str],
) -> Table:
    def changes(preset: Mapping[str, Any]) -> str:
        return ", ".join(f"{k}={json.dumps(x)}" for k, x in preset.items() if k != "name")

    summaries = (f"{k}: {str(x.__doc__).splitlines()[0]}" for k, x in algorithms.items())
    rows = {
        "Algorithms": "\n".join(summaries),
        "Presets": "\n".join(f"{k}: {x['name']} with {changes(x)}" for k, x in presets.items()),
        "Compiled tasks": "\n".join(tasks),
        "Transforms": "\n".join(transforms),
    }
    values = {"algorithms": [*algorithms], "presets": [*presets]}
    return Table(values | {"tasks": tasks, "transforms": transforms}, rows)


def _pairs(values: Mapping[Any, float]) -> str:
    return textwrap.fill("  ".join(f"{k}:{number(x)}" for k, x in values.items()), 70)
