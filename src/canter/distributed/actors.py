"""Workers that only act, with the newest weights that they were sent, and one learner."""

import collections
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from canter.distributed.async_worker import AsyncWorker, WorkerPlan
from canter.distributed.collector import Asynchronous
from canter.distributed.supervisor import Supervisor
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, Tree
from canter.training.agent import Memory
from canter.training.experience import Halt
from canter.training.replays import make_replays
from canter.training.runtime import as_key, compile_update, draw_keys
from canter.training.team import Lesson, Team, TeamMemory, TeamState, TeamWeights, weights_of


class _Weights(NamedTuple):
    updates: int
    weights: list[np.ndarray]


class _Segment(NamedTuple):
    """A rollout on its way. The second axis of every array is the copy's."""

    rollouts: dict[str, Transition]
    memory: dict[str, Tree]
    """The transforms', from before it."""
    updates: np.ndarray
    """Those behind the weights that began it."""

    @property
    def copies(self) -> int:
        return self.updates.shape[1]


class Actor(AsyncWorker):
    def __init__(self, plan: WorkerPlan, allocate: Callable[[int], Any], progress: Any) -> None:
        super().__init__(plan, allocate, progress)
        self._structure = jax.tree.structure(weights_of(self._team.shapes()))
        self._follow, self._adopt = jax.jit(self._followed), jax.jit(self._adopted)
        self._began_at: int | None = None

    def _work(self, order: _Weights | None, halt: Halt) -> _Segment | None:
        if order:
            place = self._number / max(1, self._plan.workers - 1)
            self._updates, self._weights = order.updates, self._adopt(order.weights, place)
        self._began_at = self._updates if self._began_at is None else self._began_at
        if not self._stepper.collect(self._weights, self._keys(), halt):
            return None
        before, after, rollouts = self._stepper.collected()
        self._stepper.go_on(self._follow(self._weights, before, after, rollouts))
        seen = {name: own.transforms for name, own in before.items()}
        updates = np.full((1, self._stepper.envs.num_envs), self._began_at)
        self._rollouts, self._began_at = self._rollouts + 1, None
        return _Segment(rollouts, jax.tree.map(lambda x: np.asarray(x)[None], seen), updates)

    def _adopted(self, arrays: list[Array], place: Array) -> TeamWeights:
        algorithm, weights = self._team.algorithm, jax.tree.unflatten(self._structure, arrays)
        return {
            name: own._replace(policy=algorithm.for_actor(own.policy, place))
            for name, own in weights.items()
        }

    def _followed(
        self, weights: TeamWeights, before: TeamMemory, after: TeamMemory, rollouts: Any
    ) -> TeamMemory:
        """Move the tallies of rewards on, which elsewhere is a part of learning."""
        statistics = {name: own.statistics for name, own in weights.items()}
        processed = self._process(statistics, before, rollouts)
        return {name: own._replace(transforms=processed[name][1]) for name, own in after.items()}


class Actors(Asynchronous):
    """A collection is the first rollouts to come, or with replay the next of each actor.

    Replay keeps each copy's steps in order in a lane of its own, so none can stand in for another.
    """

    WORKER, REPLACES = Actor, True

    def __init__(self, team: Team, supervisor: Supervisor) -> None:
        super().__init__(team, supervisor)
        self._update = compile_update(self._learn, team.largest_layer())
        self.replays = make_replays(team, supervisor.num_envs)
        self._lanes = [collections.deque[_Segment]() for _ in range(supervisor.workers)]
        self._gathered: list[_Segment] = []
        self._sent: dict[int, _Weights] = {}
        self._updates = 0

    def _offer(self, state: TeamState) -> None:
        weights = [np.asarray(x) for x in jax.tree.leaves(weights_of(state))]
        self._offered = _Weights(self._updates, weights)

    def _order(self, number: int, new: bool) -> _Weights | None:
        last, self._sent[number] = self._sent.get(number), self._offered
        return self._sent[number] if new or self._sent[number] is not last else None

    def _advance(self, state: TeamState, seed: np.random.SeedSequence) -> Lesson | None:
        count = self._supervisor.num_envs
        while sum(segment.copies for segment in self._gathered) < count:
            if not (taken := self._take(wait=True)):
                return None
            self._gather(*taken)
        whole = jax.tree.map(lambda *parts: np.concatenate(parts, 1), *self._gathered)
        self._gathered = []
        if whole.copies > count:  # Where the actors have unequal numbers of copies.
            self._gathered = [jax.tree.map(lambda x: x[:, count:], whole)]
            whole = jax.tree.map(lambda x: x[:, :count], whole)
        rest = whole.memory, whole.rollouts, self._progress
        lesson, self.replays = self._update(
            draw_keys(seed, 1)[0], self._team.numbers, state, self.replays, rest
        )
        metrics = lesson.metrics | {"policy_lag": self._updates - whole.updates.mean()}
        if finite := bool(lesson.finite):
            self._updates += int(lesson.updates)
            self._offer(lesson.state)
        return lesson._replace(metrics=metrics, finite=finite)

    def _gather(self, number: int, segment: _Segment) -> None:
        steps = list(self.worker_steps)
        steps[number] += segment.copies * self._team.algorithm.plan().rollout_steps
        self.worker_steps = tuple(steps)
        self._lanes[number].append(segment)
        ready = range(len(self._lanes)) if all(self._lanes) else []
        for one in ready if self.replays else [number]:
            self._gathered.append(self._lanes[one].popleft())
            self._supervisor.make_room(one)

    def _learn(self, bits: Array, numbers: Array, state: TeamState, replays: Any, rest: Any) -> Any:
        seen, *rest = rest
        memory = {k: Memory(jax.tree.map(lambda x: x[0], own), None) for k, own in seen.items()}
        return self._team.update(as_key(bits), numbers, state, replays, memory, memory, *rest)[:2]
