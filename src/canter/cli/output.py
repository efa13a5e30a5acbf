"""What a command prints, and the status that it ends with."""

import contextlib
import dataclasses
import json
import os
import signal
import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import typer

from canter.errors import DivergenceError, EnvError, InputError
from canter.spaces.group import SOLO
from canter.text import duration, number, printable

if TYPE_CHECKING:
    from canter.api import Run
    from canter.check import Report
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
        with contextlib.suppress(BrokenPipeError):
            self._stdout.close()
        if error is None or isinstance(error, typer.Exit | SystemExit):
            return
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(INTERRUPTED)
        if isinstance(error, InputError | EnvError | DivergenceError) and not error.__cause__:
            text = "\n".join([f"Error: {error}", *getattr(error, "__notes__", ())])
        else:
            text = "".join(traceback.format_exception(error)).rstrip()
        print(printable(text), file=sys.stderr)
        raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED)

    def run(self, run: "Run") -> None:
        result = run.result
        rows = _evaluation_rows(result.evaluation) if result.evaluation else {}
        rows["Steps"] = f"{result.env_steps:,}"
        rows["Time"] = duration(result.seconds)
        rows["Stopped because"] = _REASONS[result.stopped_by]
        rows["Policy"] = f"{run.path} (from step {result.best_env_steps:,})"
        notes = result.evaluation.notes if result.evaluation else ["There was no time to evaluate."]
        self._show(result.to_json() | {"path": str(run.path)}, rows, notes)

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

    def names(self, algorithms: Mapping[str, str], tasks: list[str], transforms: list[str]) -> None:
        rows = {
            "Algorithms": "\n".join(f"{name}: {text}" for name, text in algorithms.items()),
            "Compiled tasks": "\n".join(tasks),
            "Transforms": "\n".join(transforms),
        }
        self._show(
            {"algorithms": [*algorithms], "tasks": tasks, "transforms": transforms}, rows, []
        )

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
