"""Where a run stands, apart from its arrays. It is saved with the last checkpoint."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from canter.envs.contract import Episode
from canter.training.result import measure

_RECENT = 100
_PLAYED = "played/"
"""Before the key of a sum that only some episodes add to, this counts those."""


@dataclass
class Standing:
    """Checkpoints store these fields by name, so none is renamed. An added one has a default."""

    collections: int = 0
    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    episodes: int = 0
    longest_episode: int = 0
    recent: list[tuple[float, int, float]] = field(default_factory=list)
    """The return, length and metric of the latest training episodes."""
    info_keys: list[str] = field(default_factory=list)
    review_due: bool = False
    evaluated_at: int = 0
    """The `env_steps` of the last periodic evaluation."""
    evaluation_steps: int = 0
    """The steps that it took."""
    failed_confirmations: int = 0
    logged_at: int = 0
    unlogged: dict[str, float] = field(default_factory=dict)
    """Sums over the episodes that no row of metrics has yet."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The algorithm's, from the last collection."""
    metrics_bytes: int = 0
    """How much of `metrics.jsonl` belongs to this checkpoint."""
    first_attributes: dict[str, Any] = field(default_factory=dict)
    """What a live environment had before a callback set it, which evaluation goes back to."""

    def count(self, episodes: Sequence[Episode], metric: str) -> None:
        """Take in training episodes that have ended. One that a restart cut short has no return."""
        sums = self.unlogged
        for episode in episodes:
            self.episodes += 1
            values: dict[str, float] = {"restarts": episode.restarted}
            if not episode.restarted:
                total, length = episode.total_reward, episode.length
                values |= {"whole": 1, "mean_return": total, "mean_length": length}
                values |= {f"info/{key}": value for key, value in episode.info.items()}
                for name, value in (episode.returns or {}).items():
                    values |= {f"returns/{name}": value, f"{_PLAYED}returns/{name}": 1}
                self.longest_episode = max(self.longest_episode, length)
                self.recent.append((total, length, measure(episode, metric)))
            for key, value in values.items():
                sums[key] = sums.get(key, 0) + value
        del self.recent[:-_RECENT]
        self.info_keys = sorted(set(self.info_keys).union(*(x.info for x in episodes)))

    def take_row(self) -> dict[str, float]:
        """Return a row of metrics for all that has happened since the last one."""
        sums, self.unlogged, self.logged_at = self.unlogged, {}, self.env_steps
        row = {key: getattr(self, key) for key in ("env_steps", "updates", "seconds", "episodes")}
        whole = sums.pop("whole", 0)
        for key in (key for key in sums if not key.startswith(_PLAYED)):
            row[key] = sums[key] / (1 if key == "restarts" else sums.get(_PLAYED + key, whole))
        return row | self.metrics

    @property
    def recent_return(self) -> float | None:
        return statistics.fmean(row[0] for row in self.recent) if self.recent else None

    @property
    def recent_length(self) -> float | None:
        return statistics.fmean(row[1] for row in self.recent) if self.recent else None
