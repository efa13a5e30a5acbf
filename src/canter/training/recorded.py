"""Experience from a data set, which is the whole of replay from the start."""

import zlib
from collections.abc import Sequence

import numpy as np

from canter.envs.contract import Episode, Snapshot
from canter.errors import InputError
from canter.spaces.group import SOLO
from canter.spaces.transition import Transition
from canter.spaces.trees import tree_leaves
from canter.training.episode_replay import EpisodeWriter, ReplayLearner
from canter.training.experience import Collector, Halt
from canter.training.replays import make_replays
from canter.training.runtime import draw_keys
from canter.training.team import Lesson, Team, TeamState


class RecordedCollector(Collector):
    """A checkpoint holds the data's checksum and not the data, which a resume reads again."""

    def __init__(
        self, team: Team, episodes: Sequence[Transition], seed: np.random.SeedSequence
    ) -> None:
        self.replays, self._checksum = {}, 0
        for array in tree_leaves(tuple(episodes)):
            self._checksum = zlib.crc32(array.tobytes(), self._checksum)
        writer = EpisodeWriter(team, lanes=1)
        writer.require_room(episodes)
        state, self._data = writer.write(team.init(seed), make_replays(team, 1), episodes)
        self._statistics = state[SOLO].weights.statistics
        self._learner = ReplayLearner(team, writer.blank(1))

    def begin(self, state: TeamState) -> TeamState:
        """Return `state` with the statistics of the whole data set, which then never move."""
        weights = state[SOLO].weights._replace(statistics=self._statistics)
        return {SOLO: state[SOLO]._replace(weights=weights)}

    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        lesson, self._data = self._learner.learn(draw_keys(seed, 1)[0], state, self._data, progress)
        return lesson

    def take_episodes(self) -> list[Episode]:
        return []

    def snapshot(self, episodes: bool) -> Snapshot:
        return Snapshot({"checksum": self._checksum}, {})

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        if snapshot.notes["checksum"] != self._checksum:
            raise InputError(
                "The data set isn't the one that this run began with. To go on with other data, "
                "begin a new run that has this one as its `start_from`."
            )
        return True
