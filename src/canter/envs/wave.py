"""One episode on each copy, so that short episodes count no more often than long ones."""

import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from canter.envs.contract import Envs, Episode
from canter.envs.info import mean_totals
from canter.spaces.trees import Tree


class Wave:
    """Plays the first `count` copies. Where groups end apart, it waits for the first of each."""

    def __init__(self, envs: Envs, count: int) -> None:
        self._envs, self.active = envs, np.arange(envs.num_envs) < count
        self._ended: list[dict[str | None, Episode]] = [{} for _ in self.active]

    def step(self, actions: Mapping[str, Tree]) -> list[Episode]:
        """Step the copies that are still `active`, and return the episodes that this completes."""
        complete = []
        for episode in self._envs.step(actions, self.active):
            ended = self._ended[episode.copy]
            ended.setdefault(episode.group, episode)
            whole = episode.group is None or len(ended) == len(self._envs.groups)
            if whole and self.active[episode.copy]:
                self.active[episode.copy] = False
                complete.append(_joined(list(ended.values())))
        return complete

    def unfinished(self) -> list[Episode]:
        """Return the episodes of the copies that are still `active`, as far as they have got."""
        running = (x for x in self._envs.unfinished() if self.active[x.copy])
        return [_joined([*self._ended[x.copy].values(), x]) for x in running]


def _joined(parts: Sequence[Episode]) -> Episode:
    """An agent's return is from the earliest part that has it."""
    if len(parts) == 1:
        return parts[0]._replace(group=None)
    returns = {agent: x for part in reversed(parts) for agent, x in (part.returns or {}).items()}
    return parts[-1]._replace(
        total_reward=statistics.fmean(returns.values() or [0.0]),
        length=max(part.length for part in parts),
        info=mean_totals([part.info for part in parts]),
        group=None,
        returns=returns,
    )
