"""Asynchronous workers as their parent sees them: a stream of reports, and no waiting in turn."""

import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from canter.distributed.async_worker import AsyncWorker, Report, WorkerPlan, open_share
from canter.envs.batch import RESTART_TRIES
from canter.envs.channel import Memory
from canter.envs.inherit import parent_state
from canter.envs.layout import share_out
from canter.envs.process import thread_limits
from canter.envs.remote import (
    DEFAULT_TIMEOUT_SECONDS,
    Launch,
    Worker,
    WorkerLost,
    pack_command,
    pack_plan,
)
from canter.envs.source import Source
from canter.envs.spec import EnvSpec
from canter.seeds import spawn
from canter.training.team import Team

UNTAKEN_REPORTS = 2
"""The bound of the queue, for each worker. The report that it is working on counts."""

# The workers share the cores among them, and leave a GPU to their parent.
_VARIABLES = (*thread_limits(1).items(), ("JAX_PLATFORMS", "cpu"))
_POLL_SECONDS, _SILENT_SECONDS, _CLOSING_SECONDS = 0.05, 10.0, 1.0

Start = Callable[[Launch, range, bytes], Any]
Order = Callable[[int, bool], Any]
"""Given a worker's number and whether it is new, what it should do next."""


class _Member:
    """A share of the copies, which a new worker takes if the last is lost."""

    def __init__(self, number: int, copies: range) -> None:
        self.number, self.copies = number, copies
        self.worker: Worker | None = None
        self.doing, self.heard_at = "starting", math.inf
        self.lives, self.losses, self.new = 0, 0, True
        self.room = threading.Semaphore(UNTAKEN_REPORTS)
        self.line = threading.Lock()
        """Held from a command to its answer."""

    def is_loss(self, error: BaseException) -> bool:
        """Say whether `error` is the loss of this worker, and not one that it has passed on."""
        return self.worker is not None and error is self.worker.lost


class Supervisor:
    """Each worker has a thread here, which sends its next order as soon as it has reported."""

    def __init__(
        self,
        source: Source,
        spec: EnvSpec,
        num_envs: int,
        workers: int,
        seed: np.random.SeedSequence,
        start: Start = Worker,
    ) -> None:
        self.num_envs, self.workers, self.seed = num_envs, workers, seed
        self._source, self._spec, self._start = source, spec, start
        with open_share(source, spec, range(1), seed) as one:
            self.groups = one.groups
        self.shares = share_out(num_envs, workers)
        self.attributes: dict[str, Any] = {}
        self.memory = Memory()
        self._members = [_Member(*pair) for pair in enumerate(self.shares)]
        self._reports: queue.SimpleQueue[tuple[int, Report]] = queue.SimpleQueue()
        self.news: list[str] = []
        self._errors: list[BaseException] = []
        self._threads: list[threading.Thread] = []
        self._compiling, self._closed = threading.Lock(), False

    def prepare(self, team: Team, kind: type[AsyncWorker]) -> None:
        """Say what the workers will run, or refuse what can't be sent to them."""
        parts = team.groups, team.algorithm, team.transforms
        plan = pack_plan(WorkerPlan(self._source, self._spec, *parts, self.workers), kind)
        # Copies that have a time-out of their own are watched by their worker.
        allowed = (self._spec.timeout_seconds or 0) * (len(self.shares[-1]) + 1)
        timeout = DEFAULT_TIMEOUT_SECONDS + allowed
        self._launch = Launch(plan, parent_state(), self.memory, 0.0, timeout, _VARIABLES)

    def begin(self, order: Order, replace: bool) -> None:
        """Start the workers. A lost one stops the run, unless told to `replace` it."""
        self.news.append(f"Starting {self.workers} worker{'s' * (self.workers > 1)}.")
        self._order, self._replace = order, replace
        for member in self._members:
            thread = threading.Thread(target=self._keep_busy, args=(member,), daemon=True)
            self._threads.append(thread)
            thread.start()

    def take(self, wait: bool) -> tuple[int, Report] | None:
        """Return a worker's number and its report, if one comes in a moment; or raise its error."""
        if self._errors:
            raise self._errors[0]
        try:
            return self._reports.get(wait, _POLL_SECONDS)
        except queue.Empty:
            self._mention_the_silent()
            return None

    def make_room(self, number: int) -> None:
        """Let a worker go on, in return for a report of its own that has been dealt with."""
        self._members[number].room.release()

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        command = pack_command("call", name, args, kwargs)
        return [answer for member in self._members for answer in self._ask(member, command)]

    def set_attr(self, name: str, value: Any) -> None:
        self.attributes = self.attributes | {name: value}
        command = pack_command("set_attr", name, value)
        for member in self._members:
            self._ask(member, command)

    def close(self) -> None:
        self._closed, deadline = True, time.perf_counter() + _CLOSING_SECONDS
        for member in self._members:
            member.room.release()
        for thread in self._threads:
            thread.join(max(0, deadline - time.perf_counter()))
        with ThreadPoolExecutor(self.workers) as pool:
            pool.map(lambda member: member.worker and member.worker.finish(), self._members)
        for thread in self._threads:
            thread.join(_CLOSING_SECONDS)
        self.memory.close()

    def _ask(self, member: _Member, command: bytes) -> Any:
        while member.doing == "starting" and not self._errors:
            time.sleep(_POLL_SECONDS)
        if self._errors:
            raise self._errors[0]
        return self._exchange(member, lambda: command)

    def _exchange(self, member: _Member, command: Callable[[], bytes]) -> Any:
        """Return the answer of the worker, or of the one that replaces it."""
        with member.line:
            worker = member.worker
            while True:
                try:
                    worker = worker or self._start_worker(member)
                    worker.send(command())
                    return worker.receive()
                except WorkerLost as error:
                    worker, member.losses = None, member.losses + 1
                    allowed = self._replace and member.losses <= RESTART_TRIES
                    if self._closed or not (allowed and member.is_loss(error)):
                        raise
                    cause = str(error).split(". ")[0].removesuffix(".")
                    self.news.append(f"Worker {member.number} was lost, and is replaced. {cause}.")

    def _start_worker(self, member: _Member) -> Worker:
        seed, member.lives = spawn(self.seed, member.number, member.lives), member.lives + 1
        member.doing, member.heard_at = "starting", time.perf_counter()
        build = pack_command("build", member.number, member.copies, seed, self.attributes)
        member.worker = worker = self._start(self._launch, member.copies, build)
        worker.receive()
        member.doing, member.new = "compiling, or in its first rollout", True
        if self._compiling.acquire(blocking=False):
            self.news.append("Compiling in the workers.")
        return worker

    def _keep_busy(self, member: _Member) -> None:
        def work() -> bytes:
            new, member.new, member.heard_at = member.new, False, time.perf_counter()
            return pack_command("work", self._order(member.number, new))

        try:
            while member.room.acquire() and not self._closed:
                report = self._exchange(member, work)
                if report.outcome is not None:
                    member.doing, member.losses = "working", 0
                member.heard_at = math.inf
                self._reports.put((member.number, report))
        except BaseException as error:
            first = 0 if member.is_loss(error) else member.copies.start
            offset = f", whose copy 0 is the run's copy {first}" if first else ""
            error.add_note(f"That was worker {member.number}{offset}.")
            self._errors.append(error)
        finally:
            if member.worker:
                member.worker.dismiss()

    def _mention_the_silent(self) -> None:
        now, silent = time.perf_counter(), dict[str, list[str]]()
        for member in self._members:
            if now - member.heard_at > _SILENT_SECONDS:
                member.heard_at = now
                silent.setdefault(member.doing, []).append(str(member.number))
        for doing, numbers in silent.items():
            self.news.append(f"Worker {', '.join(numbers)}: still {doing}.")
