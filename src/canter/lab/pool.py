"""Where the runs of a trial or a search are carried out."""

import abc
import contextlib
import os
import pickle
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import jax

from canter.envs.channel import dumps, unpack_reply
from canter.envs.inherit import parent_state
from canter.envs.layout import usable_cpus
from canter.envs.process import end_group, how_it_ended, start_python, thread_limits
from canter.errors import EnvError, InputError
from canter.lab.worker import STOP, open_channel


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
        settle(future, call, Exception)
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


def settle(future: Future[Any], call: Callable[[], Any], caught: Any = BaseException) -> None:
    """End `future` with the answer of `call`, or with its error."""
    try:
        answer = call()
    except caught as error:
        future.set_exception(error)
    else:
        future.set_result(answer)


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
        self.outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.outbox.put(greeting)
        # By default the first process would take most of a GPU's memory.
        usual = thread_limits(cores) | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        variables = usual | dict(os.environ)
        self._process = start_python("canter.lab.worker", (slot, size, cores), variables)
        self._channel = open_channel(self._process.stdout, self._process.stdin)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        # A full pipe would keep the caller waiting for the interpreter to start.
        threading.Thread(target=self._write, daemon=True).start()

    def submit(self, message: bytes) -> Future[Any]:
        self.future = Future()
        self.outbox.put(message)
        threading.Thread(target=settle, args=(self.future, self._read), daemon=True).start()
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

    def _read(self) -> Any:
        try:
            message = self._channel.receive()
        except (EOFError, ValueError):
            self._watcher.join()
            raise EnvError(f"The run's process {how_it_ended(self._process.returncode)}.") from None
        return unpack_reply(message)
