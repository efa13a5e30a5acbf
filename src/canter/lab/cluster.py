"""A pool on the nodes of a cluster. A run's folder is copied there, and its changes come back."""

import contextlib
import functools
import itertools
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
from canter.envs.channel import pack_reply, unpack_reply
from canter.envs.naming import mirrored
from canter.envs.process import thread_limits
from canter.envs.remote import DEFAULT_TIMEOUT_SECONDS
from canter.errors import EnvError
from canter.lab.pool import Pool, ProcessPool, pack, settle
from canter.training.files import write_whole
from canter.training.folder import RunFolder
from canter.training.progress import Say

_POLL_SECONDS = 0.5
Changes = dict[str, bytes]
"""By path inside a folder, each file's new content.

A removal never travels: a node's copy is temporary, and its end must not be that of the caller's.
"""


class ClusterPool(Pool):
    def __init__(self, cluster: Cluster, most: int, say: Say) -> None:
        self._cluster, self._say = cluster, say
        self.size = min(most, cluster.cpus)
        cluster.reserve(self.size)
        self._runners = [cluster.start(Runner) for _ in range(self.size)]
        self._idle = list(range(self.size))
        self._stopped: set[Future[Any]] = set()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def submit(self, call: Callable[[], Any], folder: Path | None = None) -> Future[Any]:
        future: Future[Any] = Future()
        there = pack(functools.partial(_call, UserCode.pack(), pack(call)))
        follow = functools.partial(self._occupy, self._idle.pop(), future, there, folder)
        thread = threading.Thread(target=settle, args=(future, follow), daemon=True)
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

    def _occupy(self, slot: int, future: Future[Any], call: bytes, folder: Path | None) -> Any:
        """Make a call, and make it again in a new runner if this one is lost."""
        name = "/".join(folder.parts[-2:]) if folder else "A check of the environment"
        try:
            if folder:  # That of an interruption, which going on outdates.
                RunFolder(folder).result.unlink(missing_ok=True)
            for losses in itertools.count(1):
                try:
                    return self._follow(self._runners[slot], future, call, folder)
                except Lost as lost:
                    if self._closed:
                        raise
                    self._cluster.end(self._runners[slot])
                    self._runners[slot] = self._cluster.start(Runner)
                    if losses > RESTART_TRIES:
                        raise EnvError(f"{name} {lost}, {losses} times in a row.") from None
                    self._say(f"{name} {lost}. It goes on elsewhere, from what had been saved.")
        except Exception:
            if folder:
                RunFolder(folder).discard_if_empty()
            raise
        finally:
            self._idle.append(slot)

    def _follow(self, runner: Any, future: Future[Any], call: bytes, folder: Path | None) -> Any:
        ask = functools.partial(self._cluster.wait, seconds=DEFAULT_TIMEOUT_SECONDS)
        ask(runner.begin.remote(call, folder, Watched(folder).changes() if folder else {}))
        reply = None
        while reply is None:
            changes, reply = ask(runner.poll.remote(future in self._stopped))
            if folder:
                apply(changes, folder)
        return unpack_reply(reply)


class Runner(NodeProcess):
    """Runs calls in a process of its own, so that a crash there isn't taken for a lost node."""

    def __init__(self) -> None:
        super().__init__(thread_limits(1))
        self._pool = ProcessPool(1)

    def begin(self, call: bytes, folder: Path | None, files: Changes) -> None:
        self._watched, self._stopped = folder and Watched(mirrored(folder)), False
        if self._watched:
            self._watched.folder.parent.mkdir(parents=True, exist_ok=True)
            apply(files, self._watched.folder)
            self._watched.changes()
        self._future = self._pool.submit(pickle.loads(call))

    def poll(self, stop: bool) -> tuple[Changes, bytes | None]:
        if stop and not self._stopped:
            self._stopped = True
            self._pool.stop(self._future)
        done = wait([self._future], _POLL_SECONDS).done
        changes = self._watched.changes() if self._watched else {}
        if not done:
            return changes, None
        if self._watched:
            shutil.rmtree(self._watched.folder, ignore_errors=True)
        error = self._future.exception()
        return changes, pack_reply(error=error) if error else self._future.result()

    def close(self) -> None:
        self._pool.close()
        super().close()


class Watched:
    def __init__(self, folder: Path) -> None:
        self.folder, self._known = folder, dict[str, tuple[int, int]]()

    def changes(self) -> Changes:
        """Return what has changed since the last call, apart from locks and half-written files."""
        changes = Changes()
        # In this order a checkpoint is read before the metrics that it counts on.
        for path in sorted(self.folder.rglob("[!.]*")):
            name = path.relative_to(self.folder).as_posix()
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                status = path.stat()
                if self._known.get(name) != (mark := (status.st_mtime_ns, status.st_size)):
                    changes[name] = path.read_bytes()
                self._known[name] = mark
        return changes


def apply(changes: Changes, folder: Path) -> None:
    """Change a run's folder, so that it can be resumed wherever this is cut short."""
    for name in sorted(changes, key=lambda name: (name != "result.json", name), reverse=True):
        for parent in (folder / "checkpoints", (folder / name).parent):
            parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, changes[name])


def _call(code: UserCode, call: bytes) -> bytes:
    """The outcome stays pickled on its way, since only this process has the user's classes."""
    try:
        code.unpack()
        return pack_reply(pickle.loads(call)())
    except Exception as error:
        return pack_reply(error=error)
