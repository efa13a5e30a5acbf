"""A pool on the nodes of a cluster. A run's folder is copied there, and its changes come back."""

import contextlib
import functools
import pickle
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from canter.distributed.cluster import Cluster, Lost, NodeProcess
from canter.distributed.user_code import UserCode
from canter.envs.batch import RESTART_TRIES
from canter.envs.channel import pack_reply
from canter.envs.naming import mirrored
from canter.envs.remote import DEFAULT_TIMEOUT_SECONDS
from canter.errors import EnvError, is_complete
from canter.lab.pool import Pool, ProcessPool, pack
from canter.training.checkpoint import write_whole
from canter.training.progress import Say

_POLL_SECONDS = 0.5
_RESULT = "result.json"

Changes = dict[str, bytes | None]
"""By path inside a folder, each file's new content, or `None` if it is gone."""


class ClusterPool(Pool):
    def __init__(self, cluster: Cluster, most: int, say: Say) -> None:
        self._cluster, self._say = cluster, say
        self.size = min(most, cluster.cpus)
        cluster.reserve(self.size)
        self._idle = [cluster.start(Runner) for _ in range(self.size)]
        self._runners = list(self._idle)
        self._stopped: set[Future[Any]] = set()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def submit(self, call: Callable[[], Any], folder: Path | None = None) -> Future[Any]:
        future: Future[Any] = Future()
        there = pack(functools.partial(_call, UserCode.pack(), pack(call)))
        args = future, self._idle.pop(), there, folder
        thread = threading.Thread(target=self._see_through, args=args, daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()
        return future

    def stop(self, future: Future[Any]) -> None:
        self._stopped.add(future)

    def close(self) -> None:
        self._closed = True
        for runner, closing in [(one, one.close.remote()) for one in self._runners]:
            self._cluster.end(runner, closing)
        for thread in self._threads:
            thread.join(_POLL_SECONDS)

    def _see_through(
        self, future: Future[Any], runner: Any, call: bytes, folder: Path | None
    ) -> None:
        answer, error = None, None
        for losses in range(RESTART_TRIES + 1):
            try:
                answer, error = self._follow(future, runner, call, folder)
                break
            except Lost as lost:
                if self._closed:
                    return
                name = "/".join(folder.parts[-2:]) if folder else "A check of the environment"
                self._cluster.end(runner)
                self._runners.append(runner := self._cluster.start(Runner))
                error = EnvError(f"{name} {lost}, {losses + 1} times in a row.")
                if losses < RESTART_TRIES:
                    self._say(f"{name} {lost}. It goes on elsewhere, from what had been saved.")
            except Exception as own:  # Such as a full disk, here or there.
                error = own
                break
        self._idle.append(runner)
        if error is None:
            future.set_result(answer)
        else:
            future.set_exception(error)

    def _follow(
        self, future: Future[Any], runner: Any, call: bytes, folder: Path | None
    ) -> tuple[Any, BaseException | None]:
        ask = functools.partial(self._cluster.wait, seconds=DEFAULT_TIMEOUT_SECONDS)
        ask(runner.begin.remote(call, folder, Watched(folder).changes() if folder else {}))
        while True:
            changes, outcome = ask(runner.poll.remote(future in self._stopped))
            if folder:
                apply(changes, folder)
            if isinstance(outcome, BaseException):
                return None, outcome
            if outcome is not None:
                answer, error, complete = pickle.loads(outcome)
                if complete:
                    error.__cause__ = None
                return answer, error


class Runner(NodeProcess):
    """Runs calls in a process of its own, so that a crash there isn't taken for a lost node."""

    def __init__(self) -> None:
        super().__init__({"PJRT_NPROC": "1", "OMP_NUM_THREADS": "1"})
        self._pool = ProcessPool(1)

    def begin(self, call: bytes, folder: Path | None, files: Changes) -> None:
        self._watched, self._stopped = folder and Watched(mirrored(folder)), False
        if self._watched:
            self._watched.folder.parent.mkdir(parents=True, exist_ok=True)
            apply(files, self._watched.folder)
            self._watched.changes()
        self._future = self._pool.submit(pickle.loads(call))

    def poll(self, stop: bool) -> tuple[Changes, bytes | BaseException | None]:
        if stop and not self._stopped:
            self._stopped = True
            self._pool.stop(self._future)
        done = wait([self._future], _POLL_SECONDS).done
        changes = self._watched.changes() if self._watched else {}
        if not done:
            return changes, None
        if self._watched:
            shutil.rmtree(self._watched.folder, ignore_errors=True)
        return changes, self._future.exception() or self._future.result()

    def close(self) -> None:
        self._pool.close()
        super().close()


class Watched:
    def __init__(self, folder: Path) -> None:
        self.folder, self._known = folder, dict[str, tuple[int, int]]()

    def changes(self) -> Changes:
        """Return what has changed since the last call, apart from locks and half-written files."""
        known, self._known, changes = self._known, {}, Changes()
        # In this order a checkpoint is read before the metrics that it counts on.
        for path in sorted(self.folder.rglob("[!.]*")):
            name = path.relative_to(self.folder).as_posix()
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                status = path.stat()
                if known.get(name) != (mark := (status.st_mtime_ns, status.st_size)):
                    changes[name] = path.read_bytes()
                self._known[name] = mark
        return changes | dict.fromkeys(known.keys() - self._known.keys())


def apply(changes: Changes, folder: Path) -> None:
    """Change a run's folder, so that it can be resumed wherever this is cut short."""
    for name in sorted(changes, key=lambda name: (name != _RESULT, name), reverse=True):
        path, content = folder / name, changes[name]
        if content is None:
            path.unlink(missing_ok=True)
            continue
        for parent in (folder / "checkpoints", path.parent):
            parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    if changes and not any(x.is_file() for x in folder.rglob("*")):
        shutil.rmtree(folder, ignore_errors=True)  # The run failed before it learnt anything.


def _call(code: UserCode, call: bytes) -> bytes:
    """The outcome stays pickled on its way, since only this process has the user's classes."""
    try:
        code.unpack()
        return pack_reply((pickle.loads(call)(), None, False))
    except Exception as error:
        return pack_reply((None, error, is_complete(error)))
