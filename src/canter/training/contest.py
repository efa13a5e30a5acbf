"""Copies of a game in which opponents hold some of the seats, behind the usual contract."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from canter.envs.contract import Envs, Episode, Snapshot
from canter.seeds import spawn
from canter.spaces.group import Group
from canter.spaces.trees import Array, Tree, tree_map
from canter.training.checkpoint import flatten, section, unflatten
from canter.training.opponents import Opponent

_OPPONENTS_STREAM = 2**31


class Table(NamedTuple):
    """Who plays in one copy. With no opponent, the learner holds every seat."""

    opponent: Opponent | None
    side: str = ""
    agents: tuple[str, ...] = ()
    """The learner's."""


def sides_of(groups: Mapping[str, Group]) -> dict[str, tuple[str, ...]]:
    """Each group is a side or, where there is one group, each agent is."""
    if len(groups) > 1:
        return {name: group.agents for name, group in groups.items()}
    return {agent: (agent,) for group in groups.values() for agent in group.agents}


class Contest(Envs):
    """An opponent's rows are never `acted`, and an episode's return is the learner's own."""

    def __init__(self, envs: Envs, tables: Sequence[Table], seed: np.random.SeedSequence) -> None:
        self._envs, self.num_envs, self.groups = envs, envs.num_envs, envs.groups
        self.workers = envs.workers
        self.frames = {name: x._replace(acted=x.acted.copy()) for name, x in envs.frames.items()}
        self._random = np.random.default_rng(spawn(seed, _OPPONENTS_STREAM))
        self.seat(tables)

    def seat(self, tables: Sequence[Table]) -> None:
        """Give the copies `tables`, in rotation."""
        self.tables = [tables[copy % len(tables)] for copy in range(self.num_envs)]
        self._seats = {
            opponent: {
                name: np.array(
                    [
                        [x.opponent is opponent and a not in x.agents for a in group.agents]
                        for x in self.tables
                    ]
                )
                for name, group in self.groups.items()
            }
            for opponent in dict.fromkeys(x.opponent for x in self.tables if x.opponent)
        }

    def reset(self, seed: np.random.SeedSequence | None = None) -> None:
        if seed is not None:
            self._random = np.random.default_rng(spawn(seed, _OPPONENTS_STREAM))
        self._envs.reset(seed)

    def step(self, actions: Mapping[str, Tree], active: Array | None = None) -> list[Episode]:
        for opponent, seats in self._seats.items():
            theirs = opponent.act(self._envs, seats, self._random)
            actions = {name: _merged(seats[name], theirs[name], actions[name]) for name in actions}
        episodes = self._envs.step(actions, active)
        for name, frame in self.frames.items():
            frame.acted[:] = self._envs.frames[name].acted
            for seats in self._seats.values():
                frame.acted[seats[name]] = False
        return list(map(self._learners, episodes))

    def unfinished(self) -> list[Episode]:
        return list(map(self._learners, self._envs.unfinished()))

    def snapshot(self, episodes: bool = True) -> Snapshot:
        notes, arrays = self._envs.snapshot(episodes)
        notes = {"envs": notes, "random": self._random.bit_generator.state}
        return Snapshot(notes, flatten({"envs": arrays, "opponents": self._states()}))

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        notes, arrays = snapshot
        self._random.bit_generator.state = notes["random"]
        states = unflatten(self._states(), section(arrays, "opponents"))
        for opponent in self._seats:
            opponent.state = states[opponent.name]
        return self._envs.restore(Snapshot(notes["envs"], section(arrays, "envs")), seed)

    def keep_info(self, keys: Sequence[str]) -> None:
        self._envs.keep_info(keys)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        return self._envs.call(name, *args, **kwargs)

    def set_attr(self, name: str, value: Any) -> None:
        self._envs.set_attr(name, value)

    def close(self) -> None:
        self._envs.close()

    def _states(self) -> dict[str, Tree]:
        return {opponent.name: opponent.state for opponent in self._seats}

    def _learners(self, episode: Episode) -> Episode:
        table, returns = self.tables[episode.copy], episode.returns or {}
        if table.opponent is None:
            return episode
        own = {agent: x for agent, x in returns.items() if agent in table.agents}
        ours = statistics.fmean(own.values() or [0])
        others = (
            [returns[agent] for agent in side if agent in returns and agent not in own]
            for side in sides_of(self.groups).values()
        )
        theirs = max((statistics.fmean(side) for side in others if side), default=0)
        match = f"{table.side} against {table.opponent.name}", int(np.sign(ours - theirs))
        return episode._replace(total_reward=ours, returns=own, match=match)


def _merged(seats: np.ndarray, theirs: Tree, ours: Tree) -> Tree:
    def merge(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.where(seats.reshape(seats.shape + (1,) * (a.ndim - 2)), a, b)

    return tree_map(merge, theirs, ours)
