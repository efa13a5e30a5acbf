"""The one loop: collect and learn, evaluate, checkpoint, until a limit is met."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from canter.algorithms.algorithm import UNMEASURED
from canter.envs.contract import Snapshot
from canter.errors import DivergenceError
from canter.seeds import Stream, spawn
from canter.spaces.alike import require_same_spaces
from canter.training import checkpoint, policy_file
from canter.training.agent import AgentState
from canter.training.beginning import head_start
from canter.training.evaluator import Candidate, Evaluator, Halted
from canter.training.folder import RunFolder
from canter.training.interrupts import Interrupts
from canter.training.loan import Loan
from canter.training.no_evaluator import NoEvaluator
from canter.training.progress import Callback, Progress, Say
from canter.training.replays import pack_replays, unpack_replays
from canter.training.result import Evaluation, Result, StoppedBy
from canter.training.setup import Setup
from canter.training.spec_file import to_values
from canter.training.standing import Standing
from canter.training.team import weights_of

_ROWS_IN_A_SCHEDULE = 500
_SECONDS_TO_EVALUATE_WHEN_INTERRUPTED = 3.0


class Loop:
    def __init__(
        self,
        setup: Setup,
        folder: RunFolder,
        interrupts: Interrupts,
        callbacks: Sequence[Callback],
        say: Say,
    ) -> None:
        self._setup, self._folder, self._interrupts = setup, folder, interrupts
        self._callbacks, self._say = callbacks, say
        self._spec, self._team, self._collector = setup.spec, setup.team, setup.collector
        self._state = self._team.init(spawn(self._spec.seed, Stream.WEIGHTS))
        self._standing = Standing(longest_episode=setup.longest_episode)
        kind: Any = Evaluator if setup.player else NoEvaluator
        self._evaluator: Evaluator = kind(self._spec, setup.player, self._standing, self._halt)
        self._loan = setup.borrowed and Loan(setup.borrowed, self._standing)
        self._evaluating = self._loan.as_it_came if self._loan else contextlib.nullcontext
        self._restored = False
        self._saved_at = 0
        self._deadline = math.inf

    def restore(self, keep_score: bool) -> None:
        """Go back to the last checkpoint. The best score is kept if it is still comparable."""
        saved = checkpoint.load(self._folder.checkpoint("last"))
        require_same_spaces(policy_file.groups_of(saved), self._team.groups, "The environment")
        weights = policy_file.unpack(saved, weights_of(self._state)).weights
        learners = checkpoint.unflatten(self._learners(), saved.arrays)["learner"]
        self._state = {g: AgentState(weights[g], learners[g]) for g in weights}
        vars(self._standing).update(saved.notes["standing"])
        self._saved_at, self._restored = self._standing.env_steps, True
        # Until the first review, that file only holds the last weights.
        chosen = self._standing.evaluated_at or self._has_a_head_start()
        if chosen and (path := self._folder.checkpoint("best")).exists():
            best = policy_file.unpack(checkpoint.load(path), weights)
            self._evaluator.best = best if keep_score else best._replace(score=-math.inf)
        experience = Snapshot(
            saved.notes["experience"], checkpoint.section(saved.arrays, "experience")
        )
        self._collector.replays = unpack_replays(self._collector.replays, saved.arrays)
        self._say(f"Resuming from step {self._standing.env_steps:,}.")
        if not self._collector.restore(experience, self._new_episodes_seed()):
            self._say("The running episodes couldn't be restored, so new ones start.")

    def run(self) -> Result:
        standing, evaluator = self._standing, self._evaluator
        standing.metrics_bytes = self._folder.begin(to_values(self._spec), standing.metrics_bytes)
        self._began = time.perf_counter() - standing.seconds
        self._deadline = self._began + (self._spec.seconds or math.inf)
        try:
            if not self._restored:
                self._state = self._setup.begin(self._state)
                if self._has_a_head_start():
                    evaluator.best = head_start(self._spec, weights_of(self._state))
            stopped_by = self._train()
        except BaseException:
            # The environments are in an unknown state, but what was learnt is worth keeping.
            if standing.env_steps > self._saved_at:
                with contextlib.suppress(Exception):
                    self._save(episodes=False)
            self._folder.discard_if_empty()
            raise
        if stopped_by != "interrupt" and standing.env_steps > standing.logged_at:
            self._log()
        self._save()
        self._deadline = math.inf
        if stopped_by in ("steps", "time"):
            with contextlib.suppress(Halted), self._evaluating():
                evaluator.play_off(weights_of(self._state))
        best = self._save_best()
        with self._evaluating():
            evaluation = evaluator.measure(best, self._collector.step_seconds, self._out_of_grace)
        result = Result(
            stopped_by if self._interrupts.at is None else "interrupt",
            standing.env_steps,
            standing.updates,
            standing.seconds,
            best.env_steps,
            evaluation,
        )
        self._folder.finish(result)
        return result

    def _train(self) -> StoppedBy:
        spec, standing = self._spec, self._standing
        next_save = time.perf_counter() + spec.checkpoint_every_seconds
        while not self._halt():
            if self._can_review():
                if self._review():
                    return "stop_at"
            elif standing.env_steps >= (spec.steps or math.inf):
                return "steps"
            else:
                self._advance()
            if time.perf_counter() >= next_save:
                self._save()
                next_save = time.perf_counter() + spec.checkpoint_every_seconds
        return "time" if self._interrupts.at is None else "interrupt"

    def _advance(self) -> None:
        spec, standing, setup = self._spec, self._standing, self._setup
        assert spec.schedule_steps is not None
        lesson = self._collector.advance(
            self._state,
            min(1.0, standing.env_steps / spec.schedule_steps),
            spawn(spec.seed, Stream.TRAINING, standing.collections),
            lambda: self._halt() or self._can_review(),
        )
        while setup.news:
            self._say(setup.news.pop(0))
        standing.count(self._collector.take_episodes(), spec.evaluation.metric)
        standing.seconds = time.perf_counter() - self._began
        if lesson is None:
            return
        if not lesson.finite:
            raise DivergenceError(
                f"Learning diverged after step {standing.env_steps:,}: a weight is NaN or "
                "infinite. Try a lower learning_rate, with observations and rewards normalised."
            )
        self._state = lesson.state
        metrics = {key: np.asarray(x).item() for key, x in lesson.metrics.items()}
        standing.metrics |= {key: x for key, x in metrics.items() if x != UNMEASURED}
        standing.collections += 1
        standing.env_steps += lesson.env_steps or setup.collection_steps
        standing.updates += int(np.asarray(lesson.updates))
        gap = max(spec.schedule_steps, standing.env_steps) / _ROWS_IN_A_SCHEDULE
        standing.review_due = self._evaluator.is_due()
        if standing.env_steps - standing.logged_at >= gap and not standing.review_due:
            self._log()
        self._call_back()

    def _can_review(self) -> bool:
        cap = self._spec.evaluation.max_episode_steps
        return self._standing.review_due and (not self._loan or self._loan.is_possible(cap))

    def _review(self) -> bool:
        try:
            with self._evaluating():
                evaluation, met = self._evaluator.review(weights_of(self._state))
        except Halted:
            return False
        if self._loan:
            self._loan.collector.restart_episodes(self._new_episodes_seed())
        self._log(evaluation)
        return met

    def _log(self, evaluation: Evaluation | None = None) -> None:
        self._standing.seconds, self._standing.review_due = time.perf_counter() - self._began, False
        row = self._standing.take_row()
        if evaluation:
            row["evaluation/mean_return"] = evaluation.mean_return
            row["evaluation/score"] = evaluation.score
            row |= {f"evaluation/info/{key}": value for key, value in evaluation.info.items()}
            row |= {f"evaluation/returns/{key}": x for key, x in evaluation.mean_returns.items()}
        self._standing.metrics_bytes = self._folder.log(row)

    def _call_back(self) -> None:
        spec, standing, best = self._spec, self._standing, self._evaluator.best
        spent = standing.env_steps / (spec.steps or math.inf)
        spent = max(spent, standing.seconds / (spec.seconds or math.inf))
        score = best.score if best and math.isfinite(best.score) else None
        score = score and (-score if spec.evaluation.minimize else score)
        counts = standing.env_steps, standing.updates, standing.seconds
        copies = self._loan or self._setup.envs, self._collector.worker_steps
        progress = Progress(*counts, min(1, spent), standing.recent_return, score, *copies)
        for callback in self._callbacks:
            callback(progress)

    def _save(self, episodes: bool = True) -> None:
        standing = self._standing
        standing.seconds = time.perf_counter() - self._began
        experience = self._collector.snapshot(episodes)
        notes, arrays = policy_file.pack(
            self._team, self._evaluator.untried(weights_of(self._state))
        )
        notes |= {"standing": dataclasses.asdict(standing), "experience": experience.notes}
        arrays |= checkpoint.flatten(self._learners() | {"experience": experience.arrays})
        arrays |= pack_replays(self._collector.replays)
        # A kill between the two must neither lose a new best, nor leave a best with no last.
        last = self._folder.checkpoint("last")
        if not last.exists():
            checkpoint.save(last, Snapshot(notes, arrays))
        self._save_best()
        checkpoint.save(last, Snapshot(notes, arrays))
        self._saved_at = standing.env_steps

    def _save_best(self) -> Candidate:
        best = self._evaluator.best or self._evaluator.untried(weights_of(self._state))
        checkpoint.save(self._folder.checkpoint("best"), policy_file.pack(self._team, best))
        return best

    def _has_a_head_start(self) -> bool:
        """Say whether the first weights are another run's, which later ones must beat."""
        return bool(self._spec.start_from and self._setup.player)

    def _learners(self) -> dict[str, object]:
        return {"learner": {group: state.learner for group, state in self._state.items()}}

    def _new_episodes_seed(self) -> np.random.SeedSequence:
        return spawn(
            self._spec.seed, Stream.ENVS, 1, self._standing.env_steps, self._standing.episodes
        )

    def _halt(self) -> bool:
        return self._interrupts.at is not None or time.perf_counter() >= self._deadline

    def _out_of_grace(self) -> bool:
        at = self._interrupts.at
        return at is not None and time.perf_counter() - at > _SECONDS_TO_EVALUATE_WHEN_INTERRUPTED
