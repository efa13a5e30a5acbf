"""A worker on a node of a cluster. It takes the same commands as one on this machine."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from canter.distributed.cluster import Cluster, Lost, NodeProcess
from canter.distributed.user_code import UserCode
from canter.envs.buffers import Buffers
from canter.envs.channel import unpack_reply
from canter.envs.remote import DEFAULT_TIMEOUT_SECONDS, STEP, Launch, WorkerLost
from canter.envs.shard import Failure
from canter.envs.worker import Server
from canter.spaces.group import Group

Patches = Sequence[tuple[slice, bytes]]


class Host(NodeProcess):
    """Its memory is a copy of the parent's, of which each message carries the changes."""

    def __init__(self, variables: Mapping[str, str], plan: bytes, size: int) -> None:
        super().__init__(variables)
        self._memory = bytearray(size)
        self._server = Server(plan, lambda _: self._memory)

    def settle(self, code: UserCode, spans: Sequence[slice]) -> None:
        self._spans = spans
        code.unpack()

    def answer(self, message: bytes, patches: Patches) -> tuple[bytes | None, list[bytes]]:
        for span, content in patches:
            self._memory[span] = content
        return self._server.answer(message), [bytes(self._memory[x]) for x in self._spans]

    def close(self) -> None:
        self._server.close()
        super().close()


class NodeWorker:
    """As a `Worker`, each `send` has one `receive`."""

    def __init__(self, cluster: Cluster, launch: Launch, indices: range, first: bytes) -> None:
        self.indices, self._cluster, self._launch = indices, cluster, launch
        self.lost: WorkerLost | None = None
        self._owed: Any = None
        self._closing: Any = None
        self._memory, self._spans, self._inputs = self._shared()
        self._host = cluster.start(Host, dict(launch.variables), launch.plan, len(self._memory))
        self._settling = self._host.settle.remote(UserCode.pack(), self._spans)
        self.send(first)

    def send(self, message: bytes) -> None:
        if self._owed:  # An error elsewhere cut the last exchange short.
            with contextlib.suppress(Exception):
                self.receive()
        spans = self._inputs if message == STEP else self._spans
        # Only a step is timed closely: the rest may import, build or replay whole episodes.
        self._seconds = self._launch.timeout_seconds * (len(self.indices) if spans else 1)
        self._seconds += 0 if message == STEP or not spans else DEFAULT_TIMEOUT_SECONDS
        self._owed = self._host.answer.remote(message, [(x, self._memory[x]) for x in spans])

    def receive(self) -> Any:
        if self.lost:
            raise self.lost
        try:
            if self._settling:
                self._cluster.wait(self._settling, DEFAULT_TIMEOUT_SECONDS)
            reply, contents = self._cluster.wait(self._owed, self._seconds)
        except Lost as error:
            self._cluster.end(self._host)
            self.lost = WorkerLost(
                f"The worker of the environment's copies {list(self.indices)} {error}."
            )
            raise self.lost from None
        self._owed = self._settling = None
        for span, content in zip(self._spans, contents, strict=True):
            self._memory[span] = content
        return unpack_reply(reply)

    def dismiss(self) -> None:
        if not self.lost:
            self._closing = self._host.close.remote()

    def finish(self) -> None:
        self._cluster.end(self._host, self._closing)

    def _shared(self) -> tuple[Any, list[slice], list[slice]]:
        """Return the parent's memory, this worker's parts of it, and those that a step reads."""
        return b"", [], []


class NodeShard(NodeWorker):
    """Steps a part of a batch, which has `restart` on so that it outlives a node."""

    def __init__(
        self,
        groups: dict[str, Group],
        num_envs: int,
        restart: bool,
        news: list[str],
        *args: Any,
    ) -> None:
        """`restart` is the user's own choice, for copies that raise."""
        self._buffers = functools.partial(Buffers, groups, num_envs)
        self._restart, self._news = restart, news
        super().__init__(*args)

    def receive(self) -> Any:
        known = self.lost
        try:
            answers = super().receive()
        except WorkerLost as error:
            self._news += [] if known else [f"{error} A new one takes over."]
            raise
        for answer in answers if isinstance(answers, list) and not self._restart else ():
            if isinstance(answer, Failure):
                raise answer.error
        return answers

    def _shared(self) -> tuple[Any, list[slice], list[slice]]:
        buffers = self._buffers(self._launch.memory.map)
        return buffers.memory, *buffers.spans(self.indices)
