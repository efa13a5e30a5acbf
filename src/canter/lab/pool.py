"""Where the runs of a trial or a search are carried out."""

import abc
import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import jax

from canter.envs.channel import dumps
from canter.envs.inherit import parent_state
from canter.envs.layout import usable_cpus
from canter.errors import EnvError, InputError
from canter.lab.worker import STOP, end_group, open_channel


class Pool(abc.ABC):
    """Calls functions elsewhere, at most `size` at a time, and outlives their faults."""

    size: int = 1
    cores: int = 1
    """For each call."""

    @abc.abstractmethod
    def submit(self, call: Callable[[], Any], folder: Path | None = None) -> Future[Any]:
        """Begin a call. What it writes in `folder` must show here as it goes, for progress."""

    @abc.abstractmethod
    def stop(self, future: Future[Any]) -> None:
        """Interrupt a call, as one Ctrl-C would. Its future still ends."""

    @abc.abstractmethod
    def close(self) -> None:
        """End whatever is running, at once."""


class InlinePool(Pool):
    """Calls in this process, where a debugger reaches."""

    def submit(self, call: Callable[[], Any], folder: Path | None = None) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
        return future

    def stop(self, future: Future[Any]) -> None:
        """Each call is over when `submit` returns."""

    def close(self) -> None:
        """Nothing was started."""


class ProcessPool(Pool):
    """Fresh interpreters, each with its share of the cores, kept from one call to the next."""

    def __init__(self, most: int) -> None:
        self.size = min(most, usable_cpus())
        self.cores = usable_cpus() // self.size
        self._greeting = pickle.dumps((parent_state(), dict(jax.config.values)))
        self._workers = [self._start(slot) for slot in range(self.size)]

    def submit(self, call: Callable[[], Any], folder: Path | None = None) -> Future[Any]:
        message = pack((Path.cwd(), call))
        slot = next(i for i, worker in enumerate(self._workers) if worker.future.done())
        if self._workers[slot].lost:
            self._workers[slot].close()
            self._workers[slot] = self._start(slot)
        return self._workers[slot].submit(message)

    def stop(self, future: Future[Any]) -> None:
        for worker in self._workers:
            if worker.future is future and not future.done():
                worker.outbox.put(STOP)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _start(self, slot: int) -> "_Worker":
        return _Worker(slot, self.size, self.cores, self._greeting)


def pack(thing: Any) -> bytes:
    try:
        return dumps(thing)
    except Exception as error:
        raise InputError(
            f"Seeds run in processes of their own, and something can't be sent there: {error}. "
            "Create that object inside the factory or the callback, or in the logger's `start`."
        ) from None


class _Worker:
    def __init__(self, slot: int, size: int, cores: int, greeting: bytes) -> None:
        self.future: Future[Any] = Future()
        self.future.set_result(None)
        self.lost = False
        self._process: Any
        self.outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.outbox.put(greeting)
        variables = dict.fromkeys(("PJRT_NPROC", "OMP_NUM_THREADS"), str(cores))
        # By default the first process would take most of a GPU's memory.
        variables |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(x).absolute()) for x in sys.path)
        # Apart from the terminal's group, it gets a Ctrl-C only as its parent passes it on.
        apart: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "canter.lab.worker", *map(str, (slot, size, cores))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            **apart,
        )
        pipes: Any = self._process.stdout, self._process.stdin
        self._channel = open_channel(*pipes)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        # A full pipe would keep the caller waiting for the interpreter to start.
        threading.Thread(target=self._write, daemon=True).start()

    def submit(self, message: bytes) -> Future[Any]:
        self.future = Future()
        self.outbox.put(message)
        threading.Thread(target=self._read, args=(self.future,), daemon=True).start()
        return self.future

    def close(self) -> None:
        self._process.kill()
        self._watcher.join()
        self._process.stdout.close()

    def _watch(self) -> None:
        self._process.wait()
        self.lost = True
        self.outbox.put(None)
        # What it started may hold the pipe open.
        end_group(self._process.pid)

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._process.stdin:
            for message in iter(self.outbox.get, None):
                self._channel.send(message)

    def _read(self, future: Future[Any]) -> None:
        try:
            answer, error, complete = pickle.loads(self._channel.receive())
        except (EOFError, ValueError):
            self._watcher.join()
            code = self._process.returncode
            how = f"exited with code {code}"
            if code < 0:
                how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
            answer, error, complete = None, EnvError(f"The run's process {how}."), True
        if error is None:
            future.set_result(answer)
            return
        if complete:
            error.__cause__ = None
        future.set_exception(error)
