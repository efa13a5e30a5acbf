"""What the loop needs of a source of experience, and of whatever plays evaluation episodes."""

import abc
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from canter.envs.contract import Episode, Snapshot
from canter.errors import EnvError
from canter.seeds import spawn
from canter.spaces.group import Group
from canter.training.team import Lesson, Replays, Team, TeamState, TeamWeights

Halt = Callable[[], bool]

_MOST_LOST_IN_A_ROW = 100


def with_groups(episode: Episode, groups: Mapping[str, Group]) -> Episode:
    """Add to the agents' `returns` the mean of each group's, under the group's name."""
    if not (returns := episode.returns):
        return episode
    present = {name: [returns[x] for x in g.agents if x in returns] for name, g in groups.items()}
    means = {name: statistics.fmean(own) for name, own in present.items() if own}
    return episode._replace(returns=means | returns)


class Collector(abc.ABC):
    """A source of experience, joined to the update that learns from it."""

    replays: Replays
    """They are updated in place, so only the latest are valid."""
    step_seconds: float = 0.0
    """The measured cost of one step of one copy, where it can be told from learning's."""
    worker_steps: tuple[int, ...] = ()
    """Where workers act on their own, each one's steps since the run last began."""

    @abc.abstractmethod
    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        """Collect once and learn. Halted or waiting, return `None`: the same call then goes on."""

    @abc.abstractmethod
    def take_episodes(self) -> list[Episode]:
        """Return the episodes that have ended since the last call."""

    @abc.abstractmethod
    def snapshot(self, episodes: bool) -> Snapshot:
        """Describe the environments: with `episodes`, memory and a half-made collection too."""

    @abc.abstractmethod
    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        """Return to `snapshot` and say True, or start new episodes from `seed` and say False."""


class Copies(Protocol):
    """What a run needs of its training copies, wherever they are."""

    num_envs: int
    workers: int
    groups: dict[str, Group]

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]: ...
    def set_attr(self, name: str, value: Any) -> None: ...


class Spread(NamedTuple):
    """Copies that run on their own or on other machines, and the way to learn from them."""

    envs: Copies
    news: list[str]
    """What the user has yet to be told of them. Other threads may add to it."""
    collector: Callable[[Team], Collector] | None = None
    """`None` if they are an `Envs`, to be stepped as any other."""


class Played(NamedTuple):
    """One evaluation episode."""

    episode: Episode
    capped: bool
    """It hadn't ended at the cap."""
    fingerprint: int
    """A checksum of its first and last observations."""


class Player(abc.ABC):
    """Plays evaluation episodes in waves, one on each copy, so short ones count no more often."""

    width: int
    """The most episodes in one wave."""
    copies_differ: bool = False
    """The user gave the copies one by one."""
    most_periodic_episodes: int = 10
    changes: bool = False
    """Its opponents change as the run goes on, so an old score can't be set against a new one."""
    speedup: int = 1
    """Roughly how many of its steps cost as much as one step of training."""

    @abc.abstractmethod
    def wave(
        self,
        weights: TeamWeights,
        sample: bool,
        count: int,
        cap: int,
        seed: np.random.SeedSequence,
        halt: Halt,
    ) -> list[Played]:
        """Play `count` episodes of at most `cap` steps.

        A halted wave gives none, and one that a restart of the simulator cut short is left out.
        """

    def play(
        self,
        weights: TeamWeights,
        sample: bool,
        episodes: int,
        cap: int,
        seed: np.random.SeedSequence,
        halt: Halt = lambda: False,
        seconds: float = math.inf,
        episode_seconds: float = 0.0,
    ) -> list[Played]:
        """Play `episodes`, or those that fit in `seconds`: at least one, unless halted.

        `episode_seconds` is a guess that sizes the first wave.
        """
        played: list[Played] = []
        start, begun, fruitless = time.perf_counter(), 0, 0
        while len(played) < episodes:
            spent = time.perf_counter() - start
            each = spent / len(played) if played else episode_seconds
            affordable = max((seconds - spent) / max(each, 1e-9), 0 if played else 1)
            count = int(min(self.width, episodes - len(played), affordable))
            wave = self.wave(weights, sample, count, cap, spawn(seed, begun), halt) if count else []
            if not wave and (not count or halt()):
                break
            played, begun = played + wave, begun + count
            fruitless = 0 if wave else fruitless + count
            if fruitless >= _MOST_LOST_IN_A_ROW:
                raise EnvError(
                    f"The environment failed in {fruitless} evaluation episodes in a row."
                )
        return played

    def steps_behind(self, played: Sequence[Played]) -> int:
        """Return how many steps it took to play these."""
        return sum(one.episode.length for one in played)

    @property
    def thorough(self) -> bool:
        """Whether a result takes ten times the usual episodes, which are cheap or say little."""
        return self.speedup > 1 or self.most_periodic_episodes > 10

    def evenly(self, episodes: int) -> int:
        """Round `episodes` up, so that copies which may differ all play as many."""
        return -(-episodes // self.width) * self.width if self.copies_differ else episodes
