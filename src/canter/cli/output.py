"""What a command prints, and the status that it ends with."""

import contextlib
import dataclasses
import json
import os
import signal
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import typer

from canter.errors import InputError, describe
from canter.lab.statistics import FEWEST_SEEDS
from canter.spaces.group import SOLO
from canter.text import duration, number, printable

if TYPE_CHECKING:
    from canter.check import Report
    from canter.exporting import Exported
    from canter.lab.analysis import Comparison
    from canter.lab.run import Run
    from canter.lab.search import Search
    from canter.lab.trial import Trial, TrialResult
    from canter.recording import Recording
    from canter.training.result import Evaluation

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_REASONS = {
    "steps": "its steps were done",
    "stop_at": "its target was met",
    "time": "its time was up",
    "interrupt": "it was interrupted",
}


class Output:
    """While entered, standard output is kept for the result, and errors become statuses."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json

    def __enter__(self) -> Self:
        # At the level of descriptors, since simulators in C and worker processes print too.
        self._stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
        if self._as_json:
            os.dup2(2, 1)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        failed = isinstance(error, Exception) and not isinstance(error, typer.Exit)
        with contextlib.suppress(BrokenPipeError), self._stdout:
            if error and failed:
                print(printable(describe(error)), file=sys.stderr, flush=True)
                # A seed's own error comes first, and then what the other seeds came to.
                if (trial := getattr(error, "trial", None)) and trial.runs:
                    self.trial(trial)
        if failed:
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(INTERRUPTED)

    def run(self, run: "Run") -> None:
        result = run.result
        rows = _evaluation_rows(result.evaluation) if result.evaluation else {}
        rows["Steps"] = f"{result.env_steps:,}"
        rows["Time"] = duration(result.seconds)
        rows["Stopped because"] = _REASONS[result.stopped_by]
        rows["Policy"] = f"{run.path} (from step {result.best_env_steps:,})"
        why = f"There was no {'time' if run.spec.env.id else 'environment in which'} to evaluate."
        notes = result.evaluation.notes if result.evaluation else [why]
        self._show(result.to_json() | {"path": str(run.path)}, rows, notes)

    def trial(self, trial: "Trial") -> None:
        rows, notes = _trial_rows(trial.result)
        rows["Folder"] = str(trial.path)
        self._show(trial.result.to_json() | {"path": str(trial.path)}, rows, notes)

    def search(self, search: "Search") -> None:
        values = search.to_json()
        counts = (f"{count} {state}" for state, count in values["candidates"].items())
        rows, notes = (
            {"Candidates": ", ".join(counts) or "none"},
            ["The same command continues it."],
        )
        if best := search.best:
            settings = (f"{key}: {json.dumps(value)}" for key, value in best.parameters.items())
            title = "Winner" if search.winner else "Best so far"
            rows[title] = "\n".join([f"candidate {best.number}", *settings])
        if search.winner:
            scores, notes = _trial_rows(search.winner.result, " on new seeds")
            rows |= scores | {"Spec": str(search.path / "best.yaml")}
        self._show(values | {"path": str(search.path)}, rows, notes)

    def comparison(self, comparison: "Comparison", names: tuple[str, str]) -> None:
        rows = {
            "Probability": f"{comparison.probability:.0%} that {names[0]} beats {names[1]}",
            "Metric": comparison.metric,
            "Seeds": " against ".join(str(len(scores)) for scores in comparison.scores),
        }
        self._show(dataclasses.asdict(comparison), rows, comparison.notes)

    def written(self, what: str, path: Path) -> None:
        self._show({"path": str(path)}, {what: str(path)}, [])

    def played(self, returns: list[float], video: Path | None) -> None:
        rows = {"Returns": ", ".join(map(number, returns)) or "no whole episode"}
        rows |= {"Video": str(video)} if video else {}
        self._show({"returns": returns, "video": video and str(video)}, rows, [])

    def exported(self, files: list["Exported"]) -> None:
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
        values = [dataclasses.asdict(file) | {"path": str(file.path)} for file in files]
        self._show({"files": values}, rows, [] if files[0].deterministic else [sampled])

    def recorded(self, recording: "Recording") -> None:
        name, path, evaluation = recording
        rows = _evaluation_rows(evaluation) | {"Steps": f"{sum(evaluation.lengths):,}"}
        values = dataclasses.asdict(evaluation) | {"dataset_id": name, "path": str(path)}
        self._show(values, rows | {"Data set": f"{name} ({path})"}, evaluation.notes)

    def evaluation(self, evaluation: "Evaluation") -> None:
        self._show(dataclasses.asdict(evaluation), _evaluation_rows(evaluation), evaluation.notes)

    def report(self, report: "Report") -> None:
        rows = {}
        for name, group in report.groups.items():
            whose = "" if list(group["agents"]) == [SOLO] else f" of {name}"
            if whose:
                rows[f"Agents{whose}"] = ", ".join(group["agents"])
            rows[f"Observation{whose}"] = group["observation_space"]
            rows[f"Action{whose}"] = group["action_space"] + ", masked" * group["masked"]
        rows["Steps/s"] = number(report.steps_per_second)
        rows["Random return"] = f"{number(report.mean_return)} ({report.episodes} episodes)"
        rows["Algorithms"] = ", ".join(report.algorithms) or "none"
        rows["Problems"] = "\n".join(report.problems) or "none found"
        self._show(dataclasses.asdict(report), rows, report.notes)

    def names(
        self,
        algorithms: Mapping[str, str],
        presets: Mapping[str, Mapping[str, Any]],
        tasks: list[str],
        transforms: list[str],
    ) -> None:
        def changes(preset: Mapping[str, Any]) -> str:
            return ", ".join(f"{k}={json.dumps(x)}" for k, x in preset.items() if k != "name")

        rows = {
            "Algorithms": "\n".join(f"{k}: {x.splitlines()[0]}" for k, x in algorithms.items()),
            "Presets": "\n".join(f"{k}: {x['name']} with {changes(x)}" for k, x in presets.items()),
            "Compiled tasks": "\n".join(tasks),
            "Transforms": "\n".join(transforms),
        }
        names = {"algorithms": [*algorithms], "presets": [*presets]}
        self._show(names | {"tasks": tasks, "transforms": transforms}, rows, [])

    def _show(self, values: Any, rows: Mapping[str, str], notes: Sequence[str]) -> None:
        if self._as_json:
            print(json.dumps(values), file=self._stdout)
            return
        sys.stdout.flush()
        width = max(map(len, rows)) + 2
        for label, text in rows.items():
            shown = typer.style(printable(label).ljust(width), dim=True)
            typer.echo(shown + printable(text).replace("\n", "\n" + " " * width), self._stdout)
        for note in notes:
            typer.secho(printable(note), self._stdout, fg="yellow")


def _trial_rows(result: "TrialResult", where: str = "") -> tuple[dict[str, str], list[str]]:
    rows, notes = {}, []
    if result.measures:
        rows[f"IQM of {result.metric}{where}"] = number(result.iqm)
        bounds = "95% interval" if result.bounds == "interval" else "Range"
        rows[bounds] = f"{number(result.low)} to {number(result.high)}"
        pairs = zip(result.seeds, result.scores, strict=True)
        rows["Seeds"] = textwrap.fill("  ".join(f"{k}:{number(x)}" for k, x in pairs), 70)
        rows["Random return"] = number(result.random_return)
        values = dataclasses.asdict(result.measures)
        why = values.pop("undefined")
        for name, x in values.items():
            rows[name.capitalize()] = f"undefined: {why[name]}" if x is None else number(x)
        if any("evaluation" in reason for reason in why.values()):
            notes.append("For more evaluations on the way, set evaluation.every_steps.")
        if result.bounds == "range":
            notes.append(f"An interval takes {FEWEST_SEEDS} seeds.")
    for label, seeds in {"Failed": result.failed, "Unfinished": result.unfinished}.items():
        if seeds:
            rows[f"{label} seeds"] = ", ".join(map(str, seeds))
    if result.seeds and (result.failed or result.unfinished):
        notes.append("The figures are of the finished seeds alone, which may flatter the spec.")
    return rows, notes


def _evaluation_rows(evaluation: "Evaluation") -> dict[str, str]:
    rows = {
        "Mean return": number(evaluation.mean_return),
        "Deviation": number(evaluation.std_return),
        "Minimum": number(evaluation.min_return),
        "Maximum": number(evaluation.max_return),
    }
    if evaluation.success_rate is not None:
        rows["Success"] = f"{evaluation.success_rate:.1%}"
    if evaluation.metric != "return":
        rows[f"Mean of {evaluation.metric}"] = number(evaluation.score)
    return rows | {"Episodes": f"{len(evaluation.returns):,}"}
