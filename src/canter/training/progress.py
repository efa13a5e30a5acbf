"""What callbacks, loggers and displays are told during a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from canter.training.experience import Copies
from canter.training.result import Result


@dataclass(frozen=True)
class Progress:
    """A run after one collection."""

    env_steps: int
    updates: int
    seconds: float
    fraction: float
    """How much of the budget, in steps or seconds, is spent."""
    recent_return: float | None
    """The mean of the latest hundred training episodes."""
    best_score: float | None
    """The best periodic evaluation."""
    envs: Copies | None
    """The training copies, for `call` and `set_attr`. A JAX task has none."""
    worker_steps: tuple[int, ...] = ()
    """Where workers act on their own, each one's steps since the run last began."""


class Logger:
    """Sends a run's metrics to a tracker. In a trial, each seed's process gets its own copy."""

    def start(self, folder: Path, spec: dict[str, Any]) -> None:
        """A run begins or resumes, with what its `spec.yaml` holds."""

    def log(self, row: dict[str, float]) -> None:
        """Take a row of `metrics.jsonl`. After a kill, those since the checkpoint come again."""

    def finish(self, result: Result | None) -> None:
        """The run has stopped. There is no result if it raised."""


Callback = Callable[[Progress], object]
Say = Callable[[str], None]
