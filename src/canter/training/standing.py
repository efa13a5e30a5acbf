"""Where a run stands, apart from its arrays. It is saved with the last checkpoint."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from canter.envs.contract import Episode
from canter.training.result import measure

_RECENT = 100


@dataclass
class Standing:
    collections: int = 0
    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    episodes: int = 0
    longest_episode: int = 0
    recent: list[tuple[float, int, float]] = field(default_factory=list)
    """The return, length and metric of the latest training episodes."""
    info_keys: list[str] = field(default_factory=list)
    evaluated_at: int = 0
    """The `env_steps` of the last periodic evaluation."""
    evaluation_steps: int = 0
    """The steps that it took."""
    metrics_bytes: int = 0
    """How much of `metrics.jsonl` belongs to this checkpoint."""

    def count(self, episodes: Sequence[Episode], metric: str) -> None:
        """Take in training episodes that have ended."""
        if episodes:
            self.episodes += len(episodes)
            self.longest_episode = max(self.longest_episode, *(x.length for x in episodes))
            new = [(x.total_reward, x.length, measure(x, metric)) for x in episodes[-_RECENT:]]
            self.recent = (self.recent + new)[-_RECENT:]
            self.info_keys = sorted(set(self.info_keys).union(*(x.info for x in episodes)))

    @property
    def recent_return(self) -> float | None:
        return statistics.fmean(row[0] for row in self.recent) if self.recent else None

    @property
    def recent_length(self) -> float | None:
        return statistics.fmean(row[1] for row in self.recent) if self.recent else None
