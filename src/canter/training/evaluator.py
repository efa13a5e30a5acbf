"""Choosing the best checkpoint and judging `stop_at`, so that luck decides neither.

Choosing, confirming and measuring each have their own episodes. Everything but the size of the
last follows from counts of steps, never from a timing, so a rerun chooses the same checkpoint.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from canter.algorithms.off_policy import OffPolicy
from canter.algorithms.offline import Offline
from canter.errors import InputError, nearest
from canter.seeds import Stream, spawn
from canter.training.experience import Halt, Played, Player
from canter.training.result import Evaluation, mean_info, measure
from canter.training.spec import Spec
from canter.training.standing import Standing
from canter.training.team import TeamWeights

RESULT_EPISODES = 100
_RESULT_SECONDS = 30.0
_ENOUGH_TO_CONFIRM = 256
# Steps of training for each step of periodic evaluation. A target is worth looking for more often.
_TRAINING_SHARE, _TRAINING_SHARE_WITH_TARGET = 24, 3
_REPLAY_SHARE = 8
"""With replay, a step of training costs several times as much."""


class Halted(Exception):
    """The run was asked to stop in the middle of an evaluation."""


class Candidate(NamedTuple):
    weights: TeamWeights
    sample: bool
    env_steps: int
    score: float = -math.inf
    """On the periodic episodes, signed so that more is better."""


class Evaluator:
    def __init__(self, spec: Spec, player: Player, standing: Standing, halt: Halt) -> None:
        assert spec.schedule_steps is not None
        self._spec, self._rules, self._horizon = spec, spec.evaluation, spec.schedule_steps
        self._player, self._standing, self._halt = player, standing, halt
        self._sign = -1 if self._rules.minimize else 1
        self._offline = isinstance(spec.algorithm, Offline)
        self._steps_played = 0
        self._evaluated_length = 0.0
        self.best: Candidate | None = None

    def is_due(self) -> bool:
        standing, targeted = self._standing, self._spec.stop_at is not None
        if every := self._rules.every_steps:
            return standing.env_steps // every > standing.evaluated_at // every
        cost = standing.evaluation_steps or self._periodic_episodes() * self._length()
        usual = _REPLAY_SHARE if isinstance(self._spec.algorithm, OffPolicy) else _TRAINING_SHARE
        share = _TRAINING_SHARE_WITH_TARGET if targeted else usual
        gap = max(share * cost / self._player.speedup, self._horizon / (500 if targeted else 100))
        return standing.env_steps - standing.evaluated_at >= gap

    def review(self, weights: TeamWeights) -> tuple[Evaluation, bool]:
        """Evaluate, keep `weights` if they are the best yet, and say whether `stop_at` is met."""
        standing, self._steps_played = self._standing, 0
        # Every review plays the same episodes, so that scores differ by the policy alone.
        seed = spawn(self._spec.seed, Stream.SELECTION, 0)
        played, sample = self._try_both_ways(weights, self._periodic_episodes(), seed)
        scores = self._scores(played)
        candidate = Candidate(weights, sample, standing.env_steps, scores.mean())
        met = self._may_meet_target(scores) and self._meets_target(candidate)
        if self.best and self.best.score == -math.inf and not met:
            # It is from another run, or a resume changed how policies are scored.
            again, way = self._try_both_ways(self.best.weights, len(played), seed)
            self.best = self.best._replace(sample=way, score=self._scores(again).mean())
        elif self._player.changes and self.best and not met:
            cap = max(one.episode.length for one in played) * 10
            again = self._play(self.best.weights, self.best.sample, len(played), cap, seed)
            self.best = self.best._replace(score=self._scores(again).mean())
        if met or self.best is None or candidate.score >= self.best.score:
            self.best = candidate
        standing.evaluated_at, standing.evaluation_steps = standing.env_steps, self._steps_played
        return Evaluation.of(played, self._rules.metric, sample), met

    def play_off(self, weights: TeamWeights) -> None:
        """Set the last weights against the best, which may owe its place to a few episodes."""
        entrants = [self.untried(weights)]
        if self.best and self.best.env_steps != self._standing.env_steps:
            entrants.append(self.best)
        elif not self._may_sample():
            self.best = self.best or entrants[0]
            return
        affordable = self._player.speedup * self._standing.env_steps / 25 / self._length()
        most = max(
            RESULT_EPISODES, 4 * max(self._player.width, self._player.most_periodic_episodes)
        )
        episodes = max(self._periodic_episodes(), min(most, int(affordable)))
        seed, tried = spawn(self._spec.seed, Stream.SELECTION, 1), []
        for entrant in entrants:
            played, sample = self._try_both_ways(entrant.weights, episodes, seed)
            tried.append((self._scores(played), entrant._replace(sample=sample)))
        # The last weights have learnt most, so a lead within one standard error doesn't beat them.
        lead = tried[-1][0] - tried[0][0]
        winner = tried[-1 if lead.mean() > _standard_error(lead) else 0][1]
        # The winner takes over the record, so that after a resume only a better score replaces it.
        self.best = winner._replace(score=self.best.score if self.best else winner.score)

    def untried(self, weights: TeamWeights) -> Candidate:
        """Return the present weights, acting the way that has been best so far."""
        asked = self._rules.deterministic
        sample = bool(self.best and self.best.sample) if asked is None else not asked
        return Candidate(weights, sample, self._standing.env_steps)

    def measure(self, best: Candidate, step_seconds: float, halt: Halt) -> Evaluation | None:
        """Evaluate `best` on episodes that had no part in choosing it."""
        rules, standing = self._rules, self._standing
        usual = self._player.evenly(RESULT_EPISODES * (10 if self._player.thorough else 1))
        wanted = rules.episodes or usual
        played = self._player.play(
            best.weights,
            best.sample,
            wanted,
            rules.max_episode_steps,
            spawn(self._spec.seed, Stream.RESULT),
            halt,
            seconds=math.inf if rules.episodes else max(_RESULT_SECONDS, standing.seconds / 4),
            episode_seconds=step_seconds * (self._evaluated_length or self._length()),
        )
        notes = []
        if len(played) < wanted:
            why = "the run was interrupted" if halt() else "they are slow (evaluation.episodes)"
            notes.append(f"Only {len(played)} of {wanted} episodes were played, because {why}.")
        return Evaluation.of(played, rules.metric, best.sample, notes) if played else None

    def _may_meet_target(self, scores: np.ndarray) -> bool:
        """Training counts too, since the periodic episodes may happen to be hard ones."""
        if self._spec.stop_at is None:
            return False
        training = self._training_scores()
        hope = max(
            scores.mean() + _standard_error(scores), training.mean() if training.size else -math.inf
        )
        return bool(hope >= self._sign * self._spec.stop_at)

    def _meets_target(self, candidate: Candidate) -> bool:
        """Say whether, on new episodes, the mean less two standard errors reaches `stop_at`."""
        assert self._spec.stop_at is not None
        target, scores = self._sign * self._spec.stop_at, np.zeros(0)
        episodes = max(2, min(self._rules.episodes or 32, 32), self._player.width)
        # Each failed attempt was a chance for luck, so the next needs twice the evidence.
        needed = min(episodes * 2**self._standing.failed_confirmations, _ENOUGH_TO_CONFIRM)
        while len(scores) < max(_ENOUGH_TO_CONFIRM, 4 * self._player.width):
            seed = spawn(self._spec.seed, Stream.CONFIRMATION, candidate.env_steps, len(scores))
            count, cap = len(scores) or episodes, self._rules.max_episode_steps
            played = self._play(candidate.weights, candidate.sample, count, cap, seed)
            scores = np.concatenate([scores, self._scores(played)])
            if len(scores) >= needed and scores.mean() - 2 * _standard_error(scores) >= target:
                return True
            if scores.mean() < target:
                break
        self._standing.failed_confirmations += 1
        return False

    def _try_both_ways(
        self, weights: TeamWeights, episodes: int, seed: np.random.SeedSequence
    ) -> tuple[list[Played], bool]:
        """Play the likeliest actions, and sample too unless training suggests that it is no use."""
        rules, standing = self._rules, self._standing
        # A policy that loops for ever would otherwise play to the full cap at every review.
        longest = standing.longest_episode or rules.max_episode_steps
        cap = min(rules.max_episode_steps, max(2_000, 10 * longest))
        sample = rules.deterministic is False
        played = self._play(weights, sample, episodes, cap, seed)
        self._check_metric(played)
        if self._may_sample():
            scores = self._scores(played)
            # A run on a data set has no training episodes to go by.
            promising = self._offline or _clearly_above(self._training_scores(), scores)
            if promising or any(one.capped or _is_teamwork(one) for one in played):
                sampled = self._play(weights, True, episodes, cap, seed)
                # Both ways meet the same episodes, so those are compared in pairs.
                if sample := _clearly_above(self._scores(sampled) - scores, np.zeros(1)):
                    played = sampled
        lengths = [rules.max_episode_steps if x.capped else x.episode.length for x in played]
        self._evaluated_length = float(np.mean(lengths))
        return played, sample

    def _may_sample(self) -> bool:
        return self._rules.deterministic is None and (self._offline or bool(self._standing.recent))

    def _play(
        self, weights: TeamWeights, sample: bool, count: int, cap: int, seed: np.random.SeedSequence
    ) -> list[Played]:
        count = self._player.evenly(count)
        played = self._player.play(weights, sample, count, cap, seed, self._halt)
        if len(played) < count:
            raise Halted
        self._steps_played += self._player.steps_behind(played)
        return played

    def _scores(self, played: Sequence[Played]) -> np.ndarray:
        return self._sign * np.array([measure(x.episode, self._rules.metric) for x in played])

    def _training_scores(self) -> np.ndarray:
        return self._sign * np.array([row[2] for row in self._standing.recent])

    def _check_metric(self, played: Sequence[Played]) -> None:
        """Refuse a misspelt metric. One that is merely absent may be a rare event."""
        metric = self._rules.metric
        known = {"return", *self._standing.info_keys, *mean_info([x.episode for x in played])}
        if metric not in known and (hint := nearest(metric, known, cutoff=0.8)):
            raise InputError(f"evaluation.metric: no episode's info has {metric!r}.{hint}")

    def _length(self) -> float:
        return self._standing.recent_length or self._rules.max_episode_steps

    def _periodic_episodes(self) -> int:
        if self._rules.periodic_episodes or self._player.speedup > 1:
            return self._rules.periodic_episodes or self._player.width
        steps = max(self._horizon / 100, min(2_000, self._horizon / 4))
        return int(np.clip(steps / self._length(), 1, self._player.most_periodic_episodes))


def _is_teamwork(played: Played) -> bool:
    """Agents that share a policy may need sampling to do different things."""
    return played.episode.match is None and len(played.episode.returns or ()) > 2


def _standard_error(scores: np.ndarray) -> float:
    return float(scores.std(ddof=1) / math.sqrt(len(scores))) if len(scores) > 1 else 0.0


def _clearly_above(these: np.ndarray, those: np.ndarray) -> bool:
    doubt = 2 * math.hypot(_standard_error(these), _standard_error(those))
    return bool(these.mean() - those.mean() > doubt)
