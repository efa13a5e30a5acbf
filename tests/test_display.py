import contextlib
import os
import pty
import re
import subprocess
import time

import pytest

from canter import Progress
from canter.display import Display, sparkline
from canter.text import duration, number, printable
from tests.training.runs import COMMAND, simulator, small, write


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


def test_without_a_terminal_progress_is_a_plain_line_every_few_seconds(capsys, monkeypatch):
    with Display(shown=True).open() as display:
        for second in range(1, 9):
            monkeypatch.setattr(time, "perf_counter", lambda second=second: second)
            best = 1234.5 if second > 1 else None
            display(Progress(2_000 * second, 0, second, second / 8, second / 3, best, None))
    assert capsys.readouterr() == (
        "",
        " 12%  2,000 steps  return 0.3333\n"
        " 75%  12,000 steps  2,000 steps/s  2.0 s left  return 2  best evaluation 1,234\n"
        "100%  16,000 steps  2,000 steps/s  0.0 s left  return 2.667  best evaluation 1,234\n",
    )


def test_on_a_terminal_progress_is_redrawn_in_place_and_the_cursor_comes_back():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "train", write(small(simulator("Paying"))), "--out", "[bold]run"],
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
    ) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := os.read(screen, 4_096):
                shown += chunk
        os.close(screen)
    assert process.returncode == 0
    hide, erase, show = b"\x1b[?25l", b"\x1b[2K", b"\x1b[?25h"
    assert shown.index(hide) < shown.index(erase) < shown.index(show) < shown.index(b"Mean return")
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert re.search(r"━+ +100%  128 steps  [\d,]+ steps/s  0\.0 s left", text)
    assert re.search(r"▁+ +return 4  best evaluation 4", text)
    assert text.count("[bold]run") == 2


def test_a_message_is_shown_as_text_even_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    Display(shown=True).say("[red]x[/nothing] :smile: \x1b[2J")
    assert capsys.readouterr().err == "[red]x[/nothing] :smile: \\x1b[2J\n"


def test_only_what_a_terminal_would_obey_is_escaped():
    assert printable("é 迷\n\r\x07\x9b\u202e") == "é 迷\n\\r\\x07\\x9b\\u202e"


def test_a_curve_spans_its_own_range():
    assert sparkline([-7, -6, -3, 0]) == "▁▂▅█"
    assert (sparkline([5, 5]), sparkline([])) == ("▁▁", "")


def test_numbers_and_times_are_short():
    assert list(map(number, [None, 0.012345, -199.96, 12_345.6])) == [
        "-",
        "0.01235",
        "-200",
        "12,346",
    ]
    assert list(map(duration, [4.26, 119.6, 3_725])) == ["4.3 s", "0:02:00", "1:02:05"]
