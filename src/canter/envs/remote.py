"""A worker process, as its parent sees it."""

import contextlib
import functools
import os
import pickle
import subprocess
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from canter.envs.channel import (
    BEATS,
    BUSY,
    COMMANDS,
    REPLIES,
    SIGNAL_BYTES,
    Channel,
    Memory,
    dumps,
    unpack_reply,
)
from canter.envs.inherit import parent_state
from canter.envs.process import end_group, how_it_ended, start_python
from canter.envs.shard import IDLE, Shard
from canter.errors import EnvError, InputError

DEFAULT_TIMEOUT_SECONDS = 300.0
STEP = b""
_TICK_SECONDS = 0.2
_CLOSING_SECONDS = 5.0


class WorkerLost(EnvError):
    """A worker exited, was killed or hung."""


class Launch(NamedTuple):
    """What every worker of a batch starts with."""

    plan: bytes
    parent: bytes
    memory: Memory
    spin_seconds: float
    timeout_seconds: float
    variables: tuple[tuple[str, str], ...] = ()
    """Changes to the environment of its process."""


def pack_plan(plan: Any, host: Callable[..., Any] = Shard) -> bytes:
    try:
        return dumps(functools.partial(host, plan))
    except Exception as error:
        raise InputError(
            f"The environment can't be sent to a worker: {error}. Create that object inside the "
            "factory, or set `workers` to 0."
        ) from None


def pack_command(command: str, *args: Any) -> bytes:
    return dumps((command, args))


def ask_a_worker(question: Callable[[], Any], seconds: float = DEFAULT_TIMEOUT_SECONDS) -> Any:
    """Return the answer from a new worker. A failure that is no refusal is left for the run."""
    with contextlib.closing(Memory()) as memory:
        launch = Launch(pack_plan(question, _Asked), parent_state(), memory, 0.0, seconds)
        worker = Worker(launch, range(1), pack_command("answer"))
        try:
            return worker.receive()
        except InputError:
            raise
        except Exception:
            return None
        finally:
            worker.dismiss()
            worker.finish()


class _Asked:
    def __init__(self, question: Callable[[], Any], allocate: Any, progress: Any) -> None:
        self.answer, self.close = question, lambda: None
        progress[0] = 0  # The imports are over, so the time-out applies.


class Worker:
    """A fresh interpreter that runs the copies `indices`. Each `send` has one `receive`."""

    def __init__(self, launch: Launch, indices: range, first: bytes) -> None:
        """Start it, and send it its `first` command."""
        self.indices, self._launch = indices, launch
        self.lost: WorkerLost | None = None
        self._owed, self._hung = True, False
        self._done = threading.Event()
        memory = Memory()
        self._signals = memoryview(memory.map(SIGNAL_BYTES)).cast("q")
        self._signals[BUSY] = IDLE
        handles = launch.memory.handle, memory.handle
        arguments = os.getpid(), *handles, launch.spin_seconds
        # A JAX task that is stepped there must leave a GPU's memory to the learner.
        variables = {"JAX_PLATFORMS": "cpu"} | dict(launch.variables)
        with contextlib.closing(memory):
            self._process = start_python("canter.envs.worker", arguments, variables, handles)
        self._channel = Channel(
            self._process.stdout, self._process.stdin, self._signals, COMMANDS, launch.spin_seconds
        )
        # A full pipe would make this wait for the interpreter to start, so a thread writes.
        greeting = pickle.dumps((launch.parent, launch.plan))
        self._greeter = threading.Thread(target=self._write, args=(greeting, first), daemon=True)
        self._greeter.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, message: bytes) -> None:
        if self._owed:  # An error elsewhere cut the last exchange short.
            with contextlib.suppress(Exception):
                self.receive()
        self._owed = True
        self._write(message)

    def receive(self) -> Any:
        """Return the answer, or raise the worker's error."""
        if self.lost:
            raise self.lost
        try:
            message = self._channel.receive()
        except EOFError:
            self.finish()
            self.lost = WorkerLost(self._explain())
            raise self.lost from None
        self._owed = False
        return unpack_reply(message)

    def dismiss(self) -> None:
        """Ask it to close its copies and exit."""
        self._greeter.join()
        self._write(pack_command("close"))

    def finish(self) -> None:
        """Wait a little for it to exit, then end it and whatever it started."""
        if self._done.is_set():
            return
        self._done.set()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CLOSING_SECONDS)
        self._kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()

    def _write(self, *messages: bytes) -> None:
        try:
            for message in messages:
                self._channel.send(message)
        except (OSError, ValueError):  # It is gone, which `receive` reports.
            return

    def _kill(self) -> None:
        end_group(self._process.pid)
        self._process.kill()

    def _watch(self) -> None:
        """Kill a worker that hangs. Ticks are counted, so a suspended trainer loses none."""
        signals, last, waited = self._signals, None, 0.0
        while not self._done.wait(_TICK_SECONDS):
            now = signals[REPLIES], signals[BUSY], signals[BEATS]
            # The greeting is the one message that has no reply.
            working = signals[COMMANDS] > signals[REPLIES] + 1
            waited = waited + _TICK_SECONDS if working and now == last else 0.0
            last = now
            # Outside any copy it is importing, which a short time-out must allow.
            floor = DEFAULT_TIMEOUT_SECONDS if signals[BUSY] == IDLE else 0
            self._hung = waited >= max(floor, self._launch.timeout_seconds)
            # Its own children may hold the pipe open after it has died.
            if self._hung or self._process.poll() is not None:
                self._kill()
                return

    def _explain(self) -> str:
        if (busy := self._signals[BUSY]) != IDLE:
            who = f"Copy {busy} of the environment"
        else:
            who = f"The worker of the environment's copies {list(self.indices)}"
        cure = "`env: {restart: true}` rebuilds a copy that fails."
        if self._hung:
            return (
                f"{who} timed out after {self._launch.timeout_seconds:g} seconds. "
                f"`env.timeout_seconds` allows it longer, and {cure}"
            )
        return f"{who} {how_it_ended(self._process.returncode)}. {cure}"
