"""Where a command's result and errors go, and the status that it ends with."""

import contextlib
import gc
import importlib
import json
import os
import signal
import sys
from typing import Self

import typer

from canter.cli import tables
from canter.errors import InputError, describe
from canter.text import printable

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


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
        _import_for_good()
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        failed = isinstance(error, Exception) and not isinstance(error, typer.Exit)
        with contextlib.suppress(BrokenPipeError), self._stdout:
            if error and failed:
                print(printable(describe(error)), file=sys.stderr, flush=True)
                # A seed's own error comes first, and then what the other seeds came to.
                if (trial := getattr(error, "trial", None)) and trial.runs:
                    self.show(tables.trial(trial))
        if failed:
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(INTERRUPTED)

    def show(self, table: tables.Table) -> None:
        if self._as_json:
            print(json.dumps(table.values), file=self._stdout)
            return
        sys.stdout.flush()
        width = max(map(len, table.rows)) + 2
        for label, text in table.rows.items():
            shown = typer.style(printable(label).ljust(width), dim=True)
            typer.echo(shown + printable(text).replace("\n", "\n" + " " * width), self._stdout)
        for note in table.notes:
            typer.secho(printable(note), self._stdout, fg="yellow")


def _import_for_good() -> None:
    """Keep the libraries from the garbage collector, whose passes over them cost half a second.

    None of the user's code has run yet, so all of its objects are still finalised.
    """
    gc.disable()
    importlib.import_module("canter.api")
    gc.freeze()
    gc.enable()
