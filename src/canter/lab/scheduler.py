"""Feeding the seeds of trials to a pool, and following them through their metrics."""

import collections
import contextlib
import dataclasses
import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from canter.display import Display
from canter.distributed.cluster import join
from canter.errors import InputError
from canter.lab.cluster import ClusterPool
from canter.lab.pool import InlinePool, Pool, ProcessPool, pack
from canter.lab.preflight import require_same_environment, try_out
from canter.lab.run import Options
from canter.lab.seed import count_indices, places, train_seed
from canter.lab.stored import Row
from canter.request import Request
from canter.training.interrupts import Interrupts
from canter.training.spec_file import read_spec

_POLL_SECONDS = 0.25


class Job:
    """One seed. `ended` is told of it once it has finished or failed, with the error if any."""

    def __init__(
        self, request: Request, path: Path, ended: Callable[["Job", Exception | None], None]
    ) -> None:
        self.request, self.path, self.ended = request, path, ended
        self.indices = range(0)
        self.stopped = False
        self.rows: list[Row] = []
        self._read = 0

    def follow(self) -> None:
        """Take in the rows that have been written since the last look."""
        try:
            with (self.path / "metrics.jsonl").open("rb") as file:
                file.seek(self._read)
                lines = file.read().split(b"\n")[:-1]
            self.rows += [json.loads(line) for line in lines]
            self._read += sum(len(line) + 1 for line in lines)
        except (OSError, ValueError):  # It hasn't begun, or a resume has cut the file short.
            self.rows, self._read = [], 0

    def fraction(self, row: Row | None = None) -> float:
        """Return how much of the budget is spent at `row`, or at the latest."""
        if not self.rows:
            return 0.0
        row, seconds = row or self.rows[-1], self.request.spec.seconds or math.inf
        return min(1, max((row["env_steps"] or 0) / self._steps, (row["seconds"] or 0) / seconds))

    @functools.cached_property
    def _steps(self) -> float:
        return self.request.spec.steps or read_spec(self.path / "spec.yaml")["steps"] or math.inf


class Scheduler:
    def __init__(self, pool: Pool, options: Options, interrupts: Interrupts, display: Display):
        self.pool, self.display, self._interrupts = pool, display, interrupts
        self._options = dataclasses.replace(options, progress=False, hurried=True)
        self._waiting: collections.deque[Job] = collections.deque()
        self._running: dict[Future[Any], Job] = {}
        self._run_interrupted = False

    @classmethod
    @contextlib.contextmanager
    def open(cls, request: Request, most: int, options: Options) -> Iterator["Scheduler"]:
        """Start a pool for up to `most` runs at once. The first Ctrl-C then only sets a flag."""
        if any(place.source.borrowed for place in places(request)):
            raise InputError(
                "Seeds run side by side, and a live environment is never copied. Give its class "
                "or a factory."
            )
        if not options.debug:
            pack((request, options))
        with Interrupts() as interrupts, contextlib.ExitStack() as stack:
            size = min(most, request.spec.jobs or most)
            display = Display(options.progress)
            pool: Pool
            if request.spec.cluster and not options.debug:
                cluster = stack.enter_context(join(request.spec.cluster))
                try_out(request, play=False)  # This loads the user's files, which then travel.
                pool = ClusterPool(cluster, size, display.say)
            else:
                pool = InlinePool() if options.debug else ProcessPool(size)
            stack.callback(pool.close)
            if not options.debug:
                stack.enter_context(display.open())
            interrupts.listen()
            yield cls(pool, options, interrupts, display)

    @property
    def interrupted(self) -> bool:
        return self._run_interrupted or self._interrupts.at is not None

    @property
    def busy(self) -> bool:
        return bool(self._running or self._waiting)

    @property
    def has_room(self) -> bool:
        return not self.interrupted and len(self._running) + len(self._waiting) < self.pool.size

    @property
    def running(self) -> list[Job]:
        return list(self._running.values())

    def try_out(self, request: Request) -> float | None:
        """Refuse bad input before anything is written, and return a random policy's return."""
        require_same_environment(request, self.ask)
        return self.ask(functools.partial(try_out, request, True))

    def ask(self, question: Callable[[], Any]) -> Any:
        """Return the answer to a question that builds an environment, from where seeds run."""
        future = self.pool.submit(question)
        while not wait([future], _POLL_SECONDS).done and not self.interrupted:
            pass
        if self.interrupted:
            raise KeyboardInterrupt
        # Any other fault is left for the seeds to meet, since not all of them may.
        error = future.exception()
        return None if error and not isinstance(error, InputError) else future.result()

    def add(self, jobs: Iterable[Job]) -> None:
        self._waiting.extend(jobs)

    def stop(self, jobs: Iterable[Job]) -> None:
        jobs = [job for job in jobs if not job.stopped]
        for job in jobs:
            job.stopped = True
        for future in (future for future, job in self._running.items() if job in jobs):
            self.pool.stop(future)
        self._waiting = collections.deque(job for job in self._waiting if not job.stopped)

    def step(self) -> None:
        """Start what can be started, and wait a moment for a run to end."""
        if self.interrupted:
            self.stop([*self._waiting, *self.running])
        while self._waiting and len(self._running) < self.pool.size:
            self._start(self._waiting.popleft())
        done = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
        for job in self.running:
            job.follow()
        for future in [future for future in self._running if future in done]:
            job, error = self._running.pop(future), future.exception()
            if isinstance(error, Exception):
                job.ended(job, error)
            elif error is None and future.result() != "interrupt":
                job.ended(job, None)
            elif not job.stopped:
                self._run_interrupted = True

    def _start(self, job: Job) -> None:
        request, spec = job.request.replace(cluster=None), job.request.spec
        if spec.workers is None and spec.algorithm.asynchrony():
            request = request.replace(workers=max(2, self.pool.cores))
        elif spec.workers is None and self.pool.cores == 1:
            # Only in another process can a copy's crash or hang be survived.
            request = request.replace(
                workers=int(spec.env.restart or bool(spec.env.timeout_seconds))
            )
        try:
            count = count_indices(request)
        except Exception as error:  # A candidate may name an environment that doesn't exist.
            job.ended(job, error)
            return
        first = 0
        for taken in sorted((other.indices for other in self.running), key=lambda x: x.start):
            if taken.start < first + count:
                first = max(first, taken.stop)
        job.indices = range(first, first + count)
        call = functools.partial(train_seed, request, job.path, first, self._options)
        self._running[self.pool.submit(call, job.path)] = job
