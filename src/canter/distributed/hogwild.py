"""Workers that each act and learn, and add their changes to shared weights (Recht et al., 2011)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from canter.distributed.async_worker import AsyncWorker, WorkerPlan
from canter.distributed.collector import Asynchronous
from canter.distributed.shared import SharedState, changes, overwrite
from canter.distributed.supervisor import Supervisor
from canter.spaces.trees import Array, Tree
from canter.training.agent import AgentState, Weights
from canter.training.experience import Halt
from canter.training.runtime import as_key, compile_update
from canter.training.team import Lesson, Team, TeamState, weights_of

# A report takes a core from the workers for a moment, but a short run still needs a curve.
_MOST_STEPS_IN_A_REPORT, _LEAST_REPORTS = 1024, 200


class _Order(NamedTuple):
    progress: float
    env_steps: int
    """Whole rollouts are learnt from until they add up to this."""


class _Outcome(NamedTuple):
    metrics: dict[str, float]
    finite: bool


class Learner(AsyncWorker):
    def __init__(self, plan: WorkerPlan, allocate: Callable[[int], Any], progress: Any) -> None:
        super().__init__(plan, allocate, progress)
        team = self._team
        self._shared = SharedState(team.shapes(), plan.workers, allocate)
        self._live = team.algorithm.asynchrony() == "step"
        # PPO's ratio allows for weights that have moved since, and its many steps from the same
        # start would add up to too long a one.
        self._learns_afresh = self._live or team.algorithm.plan().epochs > 1
        self._update = compile_update(self._learn, team.largest_layer())
        self._fold = jax.jit(self._folded)
        self._weights: Any = None

    def _work(self, order: _Order, halt: Halt) -> _Outcome | None:
        shared, stepper = self._shared, self._stepper
        size = self._team.algorithm.plan().rollout_steps * stepper.envs.num_envs
        lesson = None
        for _ in range(-(-order.env_steps // size)):
            live, keys = weights_of(shared.live), self._keys()
            self._weights = live if self._live else self._weights or shared.copy(live)
            if not stepper.collect(self._weights, keys, halt):
                break
            lesson = self._learn_once(keys[-1], order.progress)
            if not lesson.finite:
                break
            shared.counts[self._number] += size, int(lesson.updates)
            self._rollouts, self._weights = self._rollouts + 1, None
        if lesson is None:
            return None
        return _Outcome({key: float(x) for key, x in lesson.metrics.items()}, bool(lesson.finite))

    def _learn_once(self, bits: np.ndarray, progress: float) -> Lesson:
        shared, numbers = self._shared, self._team.numbers
        before, after, rollouts = self._stepper.collected()
        live = {name: own.weights.statistics for name, own in shared.live.items()}
        if not self._rollouts:  # What is read before a compilation would be stale after it.
            self._fold(live, before, rollouts)
        state = shared.copy(shared.live)
        # Means and deviations don't add up, so the statistics are folded and written at once. A
        # clash loses one rollout's part in them.
        read = {name: own.weights.statistics for name, own in state.items()}
        folded = self._fold(read, before, rollouts)
        if all(np.isfinite(x).all() for x in map(np.asarray, jax.tree.leaves(folded))):
            overwrite(live, folded)
        if not self._learns_afresh:
            state = {
                name: AgentState(Weights(read[name], self._weights[name].policy), own.learner)
                for name, own in state.items()
            }
        lesson, found, memory = self._update(
            bits, numbers, state, {}, (before, after, rollouts, progress)
        )
        if lesson.finite:
            shared.add(found)
        self._stepper.go_on(memory)
        return lesson

    def _learn(self, bits: Array, numbers: Array, state: TeamState, replays: Any, rest: Any) -> Any:
        lesson, _, memory = self._team.update(as_key(bits), numbers, state, replays, *rest)
        return lesson._replace(state={}), changes(state, lesson.state), memory

    def _folded(self, statistics: Tree, before: Any, rollouts: Any) -> Tree:
        return {name: x[0] for name, x in self._process(statistics, before, rollouts).items()}


class Hogwild(Asynchronous):
    """The parent only watches: a lesson is a copy of the shared state, and all that led to it."""

    WORKER, REPLACES = Learner, False

    def __init__(self, team: Team, supervisor: Supervisor, horizon: int) -> None:
        super().__init__(team, supervisor)
        self._shared = SharedState(team.shapes(), supervisor.workers, supervisor.memory.map)
        self._report_steps = int(np.clip(horizon // _LEAST_REPORTS, 1, _MOST_STEPS_IN_A_REPORT))
        self._counted = np.zeros(2, np.int64)

    def _offer(self, state: TeamState) -> None:
        overwrite(self._shared.live, state)

    def _order(self, number: int, new: bool) -> _Order:
        return _Order(self._progress, self._report_steps)

    def _advance(self, state: TeamState, seed: np.random.SeedSequence) -> Lesson | None:
        if not (taken := self._take(wait=True)):
            return None
        number, outcome = taken
        counts = self._shared.counts.copy()
        steps, updates = counts.sum(0) - self._counted
        if outcome.finite and steps:
            state = jax.block_until_ready(self._shared.copy(self._shared.live))
        self._supervisor.make_room(number)
        if outcome.finite and not steps:  # The last copy took that work in already.
            return None
        self._counted, self.worker_steps = counts.sum(0), tuple(counts[:, 0].tolist())
        return Lesson(state, outcome.metrics, updates, outcome.finite, int(steps))
