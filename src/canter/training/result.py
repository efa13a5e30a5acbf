"""What an evaluation and a run come to, in plain Python numbers."""

import dataclasses
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from canter.envs.contract import Episode
from canter.training.experience import Played
from canter.training.files import FORMAT

StoppedBy = Literal["steps", "stop_at", "time", "interrupt"]
_SUCCESS = "is_success.last"


@dataclass(frozen=True)
class Evaluation:
    """Episodes of one policy, in the environment's own rewards."""

    mean_return: float
    std_return: float
    min_return: float
    max_return: float
    success_rate: float | None
    """The share of episodes that ended with `info["is_success"]`, if any gave that key."""
    metric: str
    score: float
    """The mean of `metric`."""
    deterministic: bool
    """Whether the policy took its likeliest actions, rather than sampling."""
    capped_episodes: int
    identical_episodes: bool
    info: dict[str, float]
    """The mean over episodes of each number in `info`: its sum, and under `KEY.last` its last."""
    mean_returns: dict[str, float]
    """With several agents, each agent's and each group's."""
    matches: dict[str, dict[str, int]]
    """For each side against each opponent, its `wins`, `draws` and `losses`."""
    notes: list[str]
    """What to know before trusting the figures."""
    returns: list[float]
    lengths: list[int]

    @classmethod
    def of(
        cls, played: Sequence[Played], metric: str, sample: bool, notes: Iterable[str] = ()
    ) -> Self:
        episodes = [one.episode for one in played]
        returns = [episode.total_reward for episode in episodes]
        info, notes = mean_info(episodes), list(notes)
        capped = [one.episode.length for one in played if one.capped]
        distinct = {(x.fingerprint, x.episode.total_reward, x.episode.length) for x in played}
        identical = len(played) > 1 and len(distinct) == 1
        if capped:
            notes.append(
                f"{len(capped)} of {len(played)} episodes were cut off at the cap of "
                f"{capped[0]:,} steps (max_episode_steps)."
            )
        if identical:
            notes.append(
                f"All {len(played)} episodes are the same one, with the same start, end, length "
                "and return, so they say no more than one does."
            )
        if sample:
            notes.append("The policy samples its actions, rather than taking the likeliest.")
        if metric != "return" and metric not in info:
            notes.append(f"No episode had {metric!r} in its info, so each counts as 0.")
        return cls(
            mean_return=statistics.fmean(returns),
            std_return=statistics.pstdev(returns),
            min_return=min(returns),
            max_return=max(returns),
            success_rate=info.get(_SUCCESS),
            metric=metric,
            score=statistics.fmean(measure(episode, metric) for episode in episodes),
            deterministic=not sample,
            capped_episodes=len(capped),
            identical_episodes=identical,
            info=info,
            mean_returns=_mean_returns(episodes),
            matches=_matches(episodes),
            notes=notes,
            returns=returns,
            lengths=[episode.length for episode in episodes],
        )


@dataclass(frozen=True)
class Result:
    """What `result.json` holds. A field that is added here or to `Evaluation` needs a default."""

    stopped_by: StoppedBy
    env_steps: int
    updates: int
    seconds: float
    """The time of training, over every resume, without the final evaluation."""
    best_env_steps: int
    """When the best checkpoint was taken."""
    evaluation: Evaluation | None
    """Of the best checkpoint, on new episodes. `None` only if an interruption left it no time."""

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | dataclasses.asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        fields = _fields(cls, values)
        if fields["evaluation"]:
            fields["evaluation"] = Evaluation(**_fields(Evaluation, fields["evaluation"]))
        return cls(**fields)


def _fields(cls: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {x.name: values[x.name] for x in dataclasses.fields(cls) if x.name in values}


def measure(episode: Episode, metric: str) -> float:
    """Return one episode's value of `metric`. A key that never came counts as 0."""
    return episode.total_reward if metric == "return" else episode.info.get(metric, 0.0)


def _mean_returns(episodes: Sequence[Episode]) -> dict[str, float]:
    given = [x.returns for x in episodes if x.returns]
    names = sorted({name for returns in given for name in returns})
    return {name: statistics.fmean(x[name] for x in given if name in x) for name in names}


def _matches(episodes: Sequence[Episode]) -> dict[str, dict[str, int]]:
    counts = Counter(x.match for x in episodes if x.match)
    return {
        title: {"wins": counts[title, 1], "draws": counts[title, 0], "losses": counts[title, -1]}
        for title, _ in sorted(counts)
    }


def mean_info(episodes: Sequence[Episode]) -> dict[str, float]:
    keys = sorted({key for episode in episodes for key in episode.info})
    return {key: statistics.fmean(x.info.get(key, 0.0) for x in episodes) for key in keys}
