"""Copies that Canter steps itself, in this process and in workers."""

import functools
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from canter.envs.buffers import Buffers, check_same
from canter.envs.channel import Memory
from canter.envs.contract import Envs, Episode, Frame, Given, Snapshot
from canter.envs.fingerprint import fingerprint
from canter.envs.inherit import parent_state
from canter.envs.json_values import decode, decode_attributes, encode, encode_attributes
from canter.envs.plan import Plan
from canter.envs.remote import STEP, Launch, Worker, WorkerLost, pack_command, pack_plan
from canter.envs.shard import Failure, Shard
from canter.envs.simulator import AFTER_RESTART, AFTER_RESTORE
from canter.errors import InputError
from canter.seeds import spawn
from canter.spaces.trees import Array, Tree

RESTART_TRIES = 3
"""How many times in a row a copy may fail before its error is raised after all."""


class Layout(NamedTuple):
    """Which process steps which copies."""

    here: range
    workers: tuple[range, ...] = ()
    spin_seconds: float = 0.0
    timeout_seconds: float = 0.0
    optional: bool = False
    """The workers are Canter's idea: they start in the background, and it can do without them."""
    start: Callable[[Launch, range, bytes], Any] = Worker
    """Starts a `Worker`, or its like on another machine."""


class Batch(Envs):
    """The caller steps the first copies while workers, if there are any, step the rest."""

    def __init__(self, plan: Plan, seed: np.random.SeedSequence, layout: Layout) -> None:
        self.num_envs, self._plan, self._layout = plan.num_envs, plan, layout
        self._built_from = self._seed = seed
        self._attributes: dict[str, Any] = {}
        self._steps, self._all_active, self._ready = 0, False, False
        self._failures: dict[int, int] = {}
        self._workers: list[Worker] = []
        packed = pack_plan(plan) if layout.workers else b""
        memory = Memory() if layout.workers else None
        self._local = Shard(plan, memory.map if memory else bytearray)
        self._close = weakref.finalize(self, _release, self._local, self._workers, memory)
        try:
            if memory:
                self._launch = Launch(
                    packed, parent_state(), memory, layout.spin_seconds, layout.timeout_seconds
                )
                for share in layout.workers:
                    build = pack_command("build", share, seed, seed, {})
                    self._workers.append(layout.start(self._launch, share, build))
            self.workers = len(self._workers)
            if layout.here:
                self.groups = self._local.build(layout.here, seed, seed, {})
                self._buffers = self._local.buffers
            if not (layout.optional and layout.workers):
                self._await_workers()
        except BaseException:
            self.close()
            raise

    @functools.cached_property
    def frames(self) -> dict[str, Frame]:  # type: ignore[override]
        self._await_workers()
        return self._buffers.frames

    def reset(self, seed: np.random.SeedSequence | None = None) -> None:
        self._seed = self._seed if seed is None else seed
        failures = [x for x in self._ask("reset", seed, lost=Failure) if x]
        self._restart(failures, [])
        for failure in failures:
            self._buffers.rest(failure.copy)

    def step(self, actions: Mapping[str, Tree], active: Array | None = None) -> list[Episode]:
        if not self._ready:
            self._await_workers()
        buffers, workers, restart = self._buffers, self._workers, self._plan.restart
        for name, write in buffers.action_writers:
            write(actions[name])
        if active is not None or not self._all_active:
            self._all_active = active is None
            buffers.active[:] = True if active is None else active
        self._steps += 1
        if restart:  # So that `cut_off` can tell who finished the step.
            for frame in buffers.frames.values():
                frame.acted[:] = False
        for worker in workers:
            worker.send(STEP)
        ended = self._local.step()
        for worker in workers:
            ended += self._receive(worker, Failure)
        if restart:
            failures = [x for x in ended if isinstance(x, Failure)]
            self._failures = {x.copy: self._failures.get(x.copy, 0) + 1 for x in failures}
            return self._restart(failures, [x for x in ended if isinstance(x, Episode)])
        return ended

    def keep_info(self, keys: Sequence[str]) -> None:
        if not set(keys) <= set(self._plan.info_keys):
            self._ask("keep_info", keys, lost=_nothing)
            self._plan = self._plan.keeping(keys)
            if self._workers:  # For any that replaces one.
                self._launch = self._launch._replace(plan=pack_plan(self._plan))

    def given(self) -> Given:
        given = self._buffers.given() if self._buffers.flagged.any() else super().given()
        if keys := self._plan.info_keys:
            infos = self._ask("info", lost=_nothing)
            given.info.update({key: [info and info[key] for info in infos] for key in keys})
        return given

    def unfinished(self) -> list[Episode]:
        return self._ask("unfinished", lost=lambda copy, _: self._buffers.so_far(copy))

    def snapshot(self, episodes: bool = True) -> Snapshot:
        saved = self._ask("snapshot", lost=_nothing) if episodes else []
        attributes = encode_attributes(self._attributes)
        notes = {"steps": self._steps, "attributes": attributes, "copies": []}
        try:
            notes["copies"] = [] if None in saved else [encode(copy) for copy, _ in saved]
        except TypeError:  # The episode depends on an attribute that can't be stored.
            return Snapshot(notes, {})
        logs = {f"actions.{i}": np.frombuffer(x[1], np.uint8) for i, x in enumerate(saved) if x}
        return Snapshot(notes, logs if notes["copies"] else {})

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        notes = snapshot.notes
        # Asynchronous workers leave only their attributes.
        self._steps, attributes = notes.get("steps", 0), decode_attributes(notes["attributes"])
        if self._plan.replay_actions and len(notes.get("copies", ())) == self.num_envs:
            saved = [
                (decode(copy), snapshot.arrays[f"actions.{i}"].tobytes())
                for i, copy in enumerate(notes["copies"])
            ]
            if all(self._ask("restore", saved, lost=_nothing)):
                self._attributes |= attributes
                return True
        for name, value in attributes.items():
            self.set_attr(name, value)
        self.reset(spawn(seed, AFTER_RESTORE, self._steps))
        return False

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        return self._ask("call", name, args, kwargs)

    def call_one(self, copy: int, name: str, *args: Any) -> Any:
        self._await_workers()
        for worker in (worker for worker in self._workers if copy in worker.indices):
            worker.send(pack_command("call_one", copy, name, args))
            return worker.receive()
        return self._local.call_one(copy, name, args)

    def set_attr(self, name: str, value: Any) -> None:
        self._ask("set_attr", name, value, lost=_nothing)
        self._attributes[name] = value

    def workers_see_the_same(self) -> bool:
        """Say whether the modules of the workers' environments hold what they do here."""
        for worker in self._workers:
            worker.send(pack_command("fingerprints"))
        theirs = {pair for worker in self._workers for pair in worker.receive().items()}
        return all(fingerprint(name) == found for name, found in theirs if name in sys.modules)

    def shared_mark(self) -> bytes:
        """Return a hash of what the copies in this process could share."""
        return self._local.shared_mark()

    def close(self) -> None:
        self._ready = False
        self._close()

    def _await_workers(self) -> None:
        if self._ready:
            return
        if not self._close.alive:
            raise InputError("These environments are closed.")
        try:
            for worker in self._workers:
                groups = worker.receive()
                if not hasattr(self, "groups"):
                    self.groups = groups
                    self._buffers = Buffers(groups, self.num_envs, self._launch.memory.map)
                check_same(self.groups, groups, worker.indices[0])
            fit = not self._layout.optional or self.workers_see_the_same()
        except Exception:
            if not self._layout.optional:
                raise
            fit = False
        if not fit:  # A choice that the user didn't make must not fail a run, or change it.
            _end(self._workers)
            self.workers = 0
        if self._layout.workers and not self._workers:
            rest = range(len(self._layout.here), self.num_envs)
            self._local.build(rest, self._built_from, self._built_from, {})
        self._ready = True

    def _ask(self, command: str, *args: Any, lost: Callable[..., Any] | None = None) -> list[Any]:
        """Run a command of `Shard` everywhere, and return each copy's answer."""
        self._await_workers()
        message = pack_command(command, *args) if self._workers else b""
        for worker in self._workers:
            worker.send(message)
        answers = getattr(self._local, command)(*args)
        for worker in self._workers:
            answers += self._receive(worker, lost)
        return answers

    def _receive(self, worker: Worker, lost: Callable[..., Any] | None) -> Sequence[Any]:
        """Return a worker's answers. With `restart`, `lost` answers for one that is gone."""
        try:
            return worker.receive()
        except WorkerLost as error:
            if not (lost and self._plan.restart):
                raise
            return [lost(copy, error) for copy in worker.indices]

    def _restart(self, failures: list[Failure], ended: list[Episode]) -> list[Episode]:
        """Rebuild the copies that failed, and return `ended` with the episodes that were cut."""
        cut: set[int] = set()
        attempt = 0
        while failures:
            for copy, error in failures:
                if max(attempt, self._failures.get(copy, 0) - 1) >= RESTART_TRIES:
                    error.add_note(f"It failed again after {RESTART_TRIES} restarts in a row.")
                    raise error
                if copy not in cut:
                    cut.add(copy)
                    ended.append(self._buffers.cut_off(copy))
            seed = spawn(self._seed, AFTER_RESTART, self._steps, attempt)
            failures = self._rebuild([failure.copy for failure in failures], seed)
            attempt += 1
        return sorted(ended, key=lambda episode: episode.copy)

    def _rebuild(self, copies: list[int], seed: np.random.SeedSequence) -> list[Failure]:
        failures = []
        for k, worker in enumerate(self._workers):
            if worker.lost:
                self._workers[k] = self._layout.start(
                    self._launch, worker.indices, pack_command("build", (), seed, seed, {})
                )
        for copy in copies:
            args = [copy], self._built_from, seed, self._attributes
            host = next((worker for worker in self._workers if copy in worker.indices), None)
            try:
                if host:
                    host.send(pack_command("build", *args))
                    host.receive()
                else:
                    self._local.build(*args)
            except Exception as error:
                together = host.indices if host and host.lost else [copy]
                failures += [Failure(i, error) for i in together]
        return list({failure.copy: failure for failure in failures}.values())


def _nothing(copy: int, error: WorkerLost) -> None:
    return None


def _end(workers: list[Worker]) -> None:
    for worker in workers:
        worker.dismiss()
    while workers:
        workers.pop().finish()


def _release(local: Shard, workers: list[Worker], memory: Memory | None) -> None:
    try:
        local.close()
    finally:
        _end(workers)
        if memory:
            memory.close()
