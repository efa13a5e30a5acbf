"""Progress on standard error: live on a terminal, and plain lines elsewhere."""

import contextlib
import math
import sys
import time
from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.constrain import Constrain
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from canter.text import duration, number, printable
from canter.training.progress import Progress

_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 40
_LIVE_SECONDS, _PLAIN_SECONDS = 0.2, 5.0


class Display:
    """A callback that draws the run, at most a few times a second."""

    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, highlight=False, soft_wrap=True)
        self._live: Live | None = None
        self._shown, self._next = shown, 0.0
        self._first: Progress | None = None
        self._curve: list[float] = []

    @contextlib.contextmanager
    def open(self) -> Iterator["Display"]:
        with contextlib.ExitStack() as stack:
            if self._shown and self._console.is_terminal and not self._console.is_dumb_terminal:
                # The environment's own prints may pass above the display, but stay on their stream.
                live = Live(
                    Text("Compiling...", "dim"),
                    console=self._console,
                    auto_refresh=False,
                    redirect_stdout=sys.stdout.isatty(),
                )
                self._live = stack.enter_context(live)
                live.refresh()
            yield self

    def say(self, message: str) -> None:
        self._console.print(Text(printable(message)))

    def status(self, text: str, fraction: float) -> None:
        """Show where a trial or a search stands, if it is time to."""
        if self._live:
            grid = Table.grid(padding=(0, 2))
            grid.add_row(ProgressBar(1, fraction, _CURVE_WIDTH // 2), Text(printable(text)))
            self._live.update(Constrain(grid, self._console.width - 3), refresh=True)
        elif (now := time.perf_counter()) >= self._next:
            self._next = now + _PLAIN_SECONDS
            self.say(f"{fraction:4.0%}  {text}")

    def __call__(self, progress: Progress) -> None:
        now = time.perf_counter()
        if not self._shown or (now < self._next and progress.fraction < 1):
            return
        self._next = now + (_LIVE_SECONDS if self._live else _PLAIN_SECONDS)
        # Rates start after the first collection, which includes compilation.
        first = self._first = self._first or progress
        figures = [f"{progress.fraction:4.0%}", f"{progress.env_steps:,} steps"]
        if (seconds := progress.seconds - first.seconds) > 0:
            figures.append(f"{(progress.env_steps - first.env_steps) / seconds:,.0f} steps/s")
            pace = seconds / max(progress.fraction - first.fraction, 1e-12)
            figures.append(f"{duration((1 - progress.fraction) * pace)} left")
        scores = f"return {number(progress.recent_return)}"
        if progress.best_score is not None:
            scores += f"  best evaluation {number(progress.best_score)}"
        if progress.worker_steps:
            scores += "\n" if self._live else "  "
            scores += "workers' steps " + " ".join(f"{x:,}" for x in progress.worker_steps)
        if self._live is None:
            self.say("  ".join([*figures, scores]))
            return
        if progress.recent_return is not None:
            self._curve.append(progress.recent_return)
        if len(self._curve) > 100 * _CURVE_WIDTH:
            self._curve = _thin(self._curve, 50 * _CURVE_WIDTH)
        self._live.update(self._draw(progress, "  ".join(figures), scores), refresh=True)

    def _draw(self, progress: Progress, figures: str, scores: str) -> RenderableType:
        width = max(10, min(_CURVE_WIDTH, self._console.width - 61))
        grid = Table.grid(padding=(0, 2))
        grid.add_row(ProgressBar(1, progress.fraction, width), Text(figures))
        grid.add_row(Text(sparkline(_thin(self._curve, width)), "cyan"), Text(scores))
        # The margin leaves room for a terminal's echo of Ctrl-C, which would otherwise wrap.
        return Constrain(grid, self._console.width - 3)


def sparkline(values: Sequence[float]) -> str:
    low, high = min(values, default=0), max(values, default=0)
    levels = ((value - low) / ((high - low) or math.inf) for value in values)
    return "".join(_BARS[round(level * (len(_BARS) - 1))] for level in levels)


def _thin(values: list[float], count: int) -> list[float]:
    if len(values) <= count:
        return values
    return [values[round(i * (len(values) - 1) / (count - 1))] for i in range(count)]
