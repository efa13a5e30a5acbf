"""What the collectors with asynchronous workers have in common."""

import abc
from typing import Any, ClassVar

import numpy as np

from canter.distributed.async_worker import AsyncWorker
from canter.distributed.supervisor import Supervisor
from canter.envs.contract import Episode, Snapshot
from canter.envs.json_values import decode_attributes, encode_attributes
from canter.training.experience import Collector, Halt
from canter.training.team import Lesson, Team, TeamState


class Asynchronous(Collector):
    """The workers start at the first `advance`, and pause while nobody takes their reports."""

    WORKER: ClassVar[type[AsyncWorker]]
    REPLACES: ClassVar[bool]
    """Whether a lost worker is replaced, rather than the end of the run."""

    def __init__(self, team: Team, supervisor: Supervisor) -> None:
        self._team, self._supervisor = team, supervisor
        self._episodes: list[Episode] = []
        self._begun = False
        self.replays, self.worker_steps = {}, (0,) * supervisor.workers
        supervisor.prepare(team, self.WORKER)

    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        self._progress = progress
        if not self._begun:
            self._begun = True
            self._offer(state)
            self._supervisor.begin(self._order, self.REPLACES)
        return self._advance(state, seed)

    def take_episodes(self) -> list[Episode]:
        episodes, self._episodes = self._episodes, []
        return episodes

    def snapshot(self, episodes: bool) -> Snapshot:
        """No worker is asked: each is ahead of the saved weights, by work that a resume lacks."""
        attributes = encode_attributes(self._supervisor.attributes)
        return Snapshot({"envs": {"attributes": attributes}}, {})

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        attributes = snapshot.notes.get("envs", {}).get("attributes", {})
        self._supervisor.attributes = decode_attributes(attributes)
        self._supervisor.seed = seed
        return False

    @abc.abstractmethod
    def _offer(self, state: TeamState) -> None:
        """Make `state` what the workers go by."""

    @abc.abstractmethod
    def _order(self, number: int, new: bool) -> Any:
        """Return a worker's next order. This is called from that worker's thread."""

    @abc.abstractmethod
    def _advance(self, state: TeamState, seed: np.random.SeedSequence) -> Lesson | None: ...

    def _take(self, wait: bool) -> tuple[int, Any] | None:
        """Return the next finished work and its worker's number, which then needs `make_room`."""
        while taken := self._supervisor.take(wait):
            number, report = taken
            self._episodes += report.episodes
            self.step_seconds = report.step_seconds
            if report.outcome is not None:
                return number, report.outcome
            self._supervisor.make_room(number)
            wait = False
        return None
