"""A fresh interpreter that runs one of Canter's modules, and talks through a pair of pipes."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any


def start_python(
    module: str,
    arguments: Iterable[object],
    variables: Mapping[str, str],
    handles: Iterable[str] = (),
) -> Any:
    """Start it with this process's path, its `variables` changed, and `handles` left open."""
    # In a process group of its own, it misses the Ctrl-C that is meant for its parent.
    apart: dict[str, Any]
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        apart = {"process_group": 0, "pass_fds": tuple(map(int, handles))}
    path = os.pathsep.join(str(Path(x).absolute()) for x in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **variables, "PYTHONPATH": path},
        **apart,
    )


def thread_limits(threads: int) -> dict[str, str]:
    """Return the variables that hold XLA and OpenMP to so many threads."""
    return dict.fromkeys(("PJRT_NPROC", "OMP_NUM_THREADS"), str(threads))


def take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """In that process, return the pipes, and move them out of the way of whatever prints."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return reader, writer


def on_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def end_group(leader: int) -> None:
    """Kill such a process and whatever it started, where the system has process groups."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def end_own_group() -> None:
    end_group(os.getpid())
    os._exit(1)


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return "was killed by " + next(
        (x.name for x in signal.Signals if x == -code), f"signal {-code}"
    )
