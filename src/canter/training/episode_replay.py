"""Writing whole episodes, which no collection gave, into a replay, and learning from them."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from canter.errors import InputError
from canter.spaces.group import SOLO
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, Tree, tree_map
from canter.training.runtime import as_key, compile_update
from canter.training.team import Lesson, Replays, Team, TeamState
from canter.training.updates import Replay


class EpisodeWriter:
    """The transforms' statistics take the episodes in too, as they do a collection."""

    def __init__(self, team: Team, lanes: int, chunk: int = 4_096) -> None:
        """`chunk` is the most steps that one compiled call writes."""
        if team.algorithm.privileged:
            raise InputError("A central critic can't learn from a `dataset`, or with hindsight.")
        self._agent, self._lanes = team.agents[SOLO], lanes
        self._buffer = buffer = self._agent.buffer(lanes)
        self._room = buffer.slots - buffer.least_capacity(0) // lanes
        self._steps = max(1, min(chunk // lanes, self._room // 2))
        self._like = team.rollout_shapes(lanes)[SOLO]
        self._write = jax.jit(self._write_chunk, donate_argnames="replay")

    def blank(self, steps: int) -> Transition:
        """Return a rollout in which nobody acted."""
        return tree_map(lambda x: np.zeros((steps, *x.shape[1:]), x.dtype), self._like)

    def require_room(self, episodes: Sequence[Transition]) -> None:
        """Refuse episodes that would overwrite one another in an empty replay."""
        rows = max(count_rows(lane) for lane in self._deal(episodes))
        if rows > self._room:
            needed = (self._buffer.slots + rows - self._room) * self._lanes
            raise InputError(f"The data set needs an algorithm.replay_size of {needed} or more.")

    def write(
        self, state: TeamState, replays: Replays, episodes: Sequence[Transition]
    ) -> tuple[TeamState, Replays]:
        """Add episodes of arrays `[time, ...]`. No lane may be in the middle of another."""
        lanes, weights = self._deal(episodes), state[SOLO].weights
        longest = max(sum(len(x.reward) for x in lane) for lane in lanes)
        rollout = self.blank(-(-longest // self._steps) * self._steps)
        for i, lane in enumerate(lanes):
            if lane:
                _fill(rollout, i, lane)
        carry = weights.statistics, self._agent.chain.init_memory((self._lanes, 1))
        replay = replays[SOLO]
        for t in range(0, longest, self._steps):
            chunk = tree_map(lambda x, t=t: x[t : t + self._steps], rollout)
            carry, replay = self._write(*carry, replay, chunk)
        own = state[SOLO]._replace(weights=weights._replace(statistics=carry[0]))
        return {SOLO: own}, {SOLO: replay}

    def _deal(self, episodes: Sequence[Transition]) -> list[list[Transition]]:
        """Give each episode to the lane that has least so far."""
        lanes: list[list[Transition]] = [[] for _ in range(self._lanes)]
        rows = np.zeros(self._lanes, int)
        for episode in episodes:
            lanes[emptiest := rows.argmin()].append(episode)
            rows[emptiest] += count_rows([episode])
        return lanes

    def _write_chunk(self, statistics: Tree, memory: Tree, replay: Replay, raw: Transition) -> Any:
        statistics, memory, _ = self._agent.chain.process(
            jnp, statistics, memory, raw, jax.lax.scan
        )
        return (statistics, memory), replay._replace(store=self._buffer.add(replay.store, raw))


class ReplayLearner:
    """The team's usual update, for a replay of one lane that an `EpisodeWriter` writes.

    It is given `blank` steps, which add nothing but are owed their updates.
    """

    def __init__(self, team: Team, blank: Transition) -> None:
        self._team, self._blank = team, jax.device_put((team.init_memory(1), blank))
        self._update = compile_update(self._learn, team.largest_layer())

    def learn(
        self, bits: Array, state: TeamState, replays: Replays, progress: float, ended: bool = False
    ) -> tuple[Lesson, Replays]:
        """`ended` says that an episode ended in those steps."""
        return self._update(
            bits, self._team.numbers, state, replays, (*self._blank, progress, ended)
        )

    def _learn(self, bits: Array, numbers: Array, state: TeamState, replays: Any, rest: Any) -> Any:
        memory, blank, progress, ended = rest
        experience = (
            replays,
            memory,
            memory,
            {SOLO: blank._replace(truncated=blank.truncated | ended)},
        )
        return self._team.update(as_key(bits), numbers, state, *experience, progress)[:2]


def count_rows(episodes: Sequence[Transition]) -> int:
    """Return how many rows of replay they take."""
    return sum(len(episode.reward) + 1 for episode in episodes)


def _fill(rollout: Transition, lane: int, episodes: Sequence[Transition]) -> None:
    """What the episodes lack, such as a recurrent policy's memory, stays blank."""
    joined = tree_map(lambda *parts: np.concatenate(parts), *episodes)

    def put(steps: np.ndarray, into: np.ndarray) -> None:
        into[: len(steps), lane, 0] = steps

    tree_map(put, joined, rollout)
