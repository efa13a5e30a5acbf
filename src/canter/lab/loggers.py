"""Canter's own loggers."""

import sys
from pathlib import Path
from typing import Any

from canter.errors import require_extra
from canter.text import number, printable
from canter.training.progress import Logger
from canter.training.result import Result
from canter.training.spec_file import to_yaml


class TensorBoard(Logger):
    def __init__(self) -> None:
        require_extra("tensorboardX", "tensorboard")
        self._writer: Any = None

    def start(self, folder: Path, spec: dict[str, Any]) -> None:
        self._folder = folder / "tensorboard"

    def log(self, row: dict[str, float]) -> None:
        step = int(row.pop("env_steps"))
        if self._writer is None:
            from tensorboardX import SummaryWriter

            # The purge hides what a killed run wrote after its last checkpoint.
            self._writer = SummaryWriter(
                str(self._folder), purge_step=step, flush_secs=5, filename_suffix=f".{step:012}"
            )
        for key, value in row.items():
            self._writer.add_scalar(key if "/" in key else f"training/{key}", value, step)

    def finish(self, result: Result | None) -> None:
        if self._writer:
            self._writer.close()


class Verbose(Logger):
    """Prints the resolved spec and every row."""

    def start(self, folder: Path, spec: dict[str, Any]) -> None:
        print(printable(to_yaml(spec).decode()), file=sys.stderr)

    def log(self, row: dict[str, float]) -> None:
        line = "  ".join(f"{key} {number(value)}" for key, value in row.items())
        print(printable(line), file=sys.stderr)
