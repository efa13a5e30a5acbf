"""Ctrl-C and SIGTERM as requests to stop, which the loop answers where it can save."""

import math
import signal
import threading
import time
from typing import Any, Self


class Interrupts:
    """From `listen` to the end of the block, the first signal is only noted.

    A second Ctrl-C raises at once. If `hurried`, a signal counts as long overdue, which leaves a
    run no time for its last evaluation.
    """

    def __init__(self, hurried: bool = False) -> None:
        self._hurried = hurried
        self.at: float | None = None
        """When the first signal came, by `time.perf_counter`."""
        self._terminated = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        return self

    def listen(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
        # SIGTERM was meant for the whole program, which must not go on to its next run, unless
        # the program takes it as Ctrl-C.
        if self._terminated and self._previous[signal.SIGTERM] is not signal.default_int_handler:
            signal.raise_signal(signal.SIGTERM)

    def _note(self, number: int, _: object) -> None:
        now = time.perf_counter()
        # Launchers such as `uv run` pass on a signal that the terminal has delivered already.
        if number == signal.SIGINT and self.at is not None and now - self.at > 0.5:
            raise KeyboardInterrupt
        self.at = self.at or (-math.inf if self._hurried else now)
        self._terminated |= number == signal.SIGTERM
