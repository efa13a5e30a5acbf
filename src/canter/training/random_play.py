"""What a little random play shows of several agents: if they are rivals, and how they are paid."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from canter.envs.contract import Envs, Episode
from canter.envs.spec import EnvSpec
from canter.seeds import spawn
from canter.spaces.group import Group, is_solo
from canter.training.opponents import RandomOpponent

_EPISODES, _MOST_STEPS = 32, 2_000
_LONGEST_TRIED = 250
"""Beyond this many steps, a time limit hardly changes the discount."""
_STREAM = 2**31 + 1


class Step(NamedTuple):
    """Arrays `[env, agent]` over every group, and the episodes that ended."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    episodes: list[Episode]


class RandomPlay(contextlib.AbstractContextManager["RandomPlay"]):
    """It plays only as far as a question needs, and the next question reads the same steps.

    Afterwards the copies are back at `seed`.
    """

    def __init__(self, envs: Envs, spec: EnvSpec, seed: np.random.SeedSequence) -> None:
        self._envs, self._spec, self._seed, self._steps = envs, spec, seed, list[Step]()
        self._random = np.random.default_rng(spawn(seed, _STREAM))

    def __iter__(self) -> Iterator[Step]:
        for i in range(_MOST_STEPS if self._spec.replay_actions else 0):
            if i == len(self._steps):
                self._steps.append(self._step())
            yield self._steps[i]

    def __exit__(self, error: object, *_: object) -> None:
        if self._steps and not error:
            self._envs.reset(self._seed)

    def with_opponent(self) -> EnvSpec:
        """Choose self-play for a zero-sum game, unless the spec says otherwise."""
        spec = self._spec
        if spec.opponent is not None or is_solo(self._envs.groups):
            return spec
        self_play = spec.opponent_agents is not None or self.is_zero_sum()
        return spec.replace(opponent="pool" if self_play else "none")

    def is_zero_sum(self) -> bool:
        """Say whether the episodes that someone wins all pay the same in total.

        Unless that is 0, the winner must vary too, or it may just be that some agents earn more.
        And draws must all pay the same, or it may be that each agent succeeds or fails on its own.
        """
        totals, winners, draws, count = list[float](), set[str](), set[float](), 0
        for step in self:
            for returns in (episode.returns or {} for episode in step.episodes):
                total = math.fsum(returns.values())
                slack = 1e-5 * math.fsum(map(abs, returns.values()))
                if len(set(returns.values())) > 1:
                    totals.append(total if abs(total) > slack else 0)
                    winners.add(max(returns, key=returns.__getitem__))
                    if abs(total - totals[0]) > slack:
                        return False
                else:
                    draws.add(total)
            count += len(step.episodes)
            if len(totals) >= _EPISODES or count >= 4 * _EPISODES:
                break
        return bool(totals) and (totals[0] == 0 or (len(winners) > 1 and len(draws) < 2))

    def pays_as_it_goes(self) -> bool:
        """Say whether episodes only truncate, and their last rewards are much like the others.

        What is paid at an end is what a short horizon would overlook.
        """
        steps, ended = list[Step](), 0
        for step in self:
            if step.terminated.any():
                return False
            steps.append(step)
            if (ended := ended + len(step.episodes)) >= self._envs.num_envs:
                rewards = np.concatenate([x.reward for x in steps])
                earlier = np.ma.array(rewards, mask=np.concatenate([x.truncated for x in steps]))
                return np.ptp(rewards, 0).max() < 2 * earlier.ptp(0).filled(0).max()
        return False

    def _step(self) -> Step:
        envs = self._envs
        if not self._steps:
            envs.reset(spawn(self._seed, _STREAM))
        episodes = envs.step(RandomOpponent().act(envs, {}, self._random))
        outcomes = ((x.reward, x.terminated, x.truncated) for x in envs.frames.values())
        reward, terminated, truncated = (np.hstack(x) for x in zip(*outcomes, strict=True))
        return Step(reward, terminated, truncated, episodes)


def has_short_limit(groups: Mapping[str, Group]) -> bool:
    return any(x.time_limit and x.time_limit <= _LONGEST_TRIED for x in groups.values())


def without_limits(groups: Mapping[str, Group]) -> dict[str, Group]:
    return {name: dataclasses.replace(x, time_limit=None) for name, x in groups.items()}
