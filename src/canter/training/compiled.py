"""Experience from JAX tasks, which are stepped inside compiled code."""

import zlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from canter.envs.contract import Episode, Snapshot
from canter.errors import InputError
from canter.spaces.transition import Transition
from canter.spaces.trees import Array
from canter.tasks.task import Task
from canter.training.agent import where
from canter.training.checkpoint import flatten, unflatten
from canter.training.devices import split
from canter.training.experience import Collector, Halt, Played, Player, with_groups
from canter.training.replays import make_replays
from canter.training.runtime import as_key, compile_update, draw_keys
from canter.training.task_batch import Tally, TaskBatch, TaskCopies
from canter.training.team import (
    Lesson,
    Replays,
    Team,
    TeamMemory,
    TeamState,
    TeamWeights,
    weights_of,
)

Carry = tuple[TaskCopies, TeamMemory]


def _step(
    team: Team,
    batch: TaskBatch,
    numbers: Array,
    weights: TeamWeights,
    carry: Carry,
    key: Array,
    sample: bool,
) -> tuple[Carry, tuple[Transition, Tally]]:
    (copies, memory), (act_key, step_key) = carry, jax.random.split(key)
    sights = {batch.name: (copies.view, copies.first)}
    actions, memory, records = team.act(numbers, weights, memory, sights, act_key, sample)
    copies, transition, tally = batch.step(copies, actions[batch.name], step_key)
    return (copies, memory), (transition._replace(**records[batch.name]._asdict()), tally)


def _ended(transition: Transition) -> Array:
    return (transition.terminated | transition.truncated)[..., 0]


class CompiledCollector(Collector):
    """One call collects and learns."""

    _carry: Carry

    def __init__(self, team: Team, task: Task, num_envs: int, seed: np.random.SeedSequence) -> None:
        self._team, self._batch = team, TaskBatch(task, num_envs)
        self._reset = jax.jit(lambda bits: self._batch.reset(as_key(bits)))
        self.update = compile_update(self._collect_and_learn, team.largest_layer())
        self._episodes: list[Episode] = []
        self.replays = make_replays(team, num_envs)
        self._start(seed)

    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        lesson, self.replays, self._carry, report = self.update(
            self._team.numbers, state, self.replays, self._carry, progress, draw_keys(seed, 1)[0]
        )
        ended, tallies, faults = jax.tree.map(np.asarray, report)
        self._batch.raise_faults(faults)
        self._episodes += tallies.episodes(ended, self._batch.task.agents)
        return lesson

    def take_episodes(self) -> list[Episode]:
        episodes, self._episodes = self._episodes, []
        return [with_groups(episode, self._team.groups) for episode in episodes]

    def snapshot(self, episodes: bool) -> Snapshot:
        return Snapshot({}, flatten(self._named()) if episodes else {})

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        self._start(seed)
        try:
            saved = unflatten(self._named(), snapshot.arrays)
        except InputError:
            return False
        self._carry = saved["copies"], saved["memory"]
        return True

    def _start(self, seed: np.random.SeedSequence) -> None:
        memory = jax.device_put(self._team.init_memory(self._batch.num_envs))
        self._carry = self._reset(draw_keys(seed, 1)[0]), memory

    def _named(self) -> dict[str, Any]:
        return dict(zip(("copies", "memory"), self._carry, strict=True))

    def _collect_and_learn(
        self,
        numbers: Array,
        state: TeamState,
        replays: Replays,
        carry: Carry,
        progress: Array,
        bits: Array,
    ) -> tuple[Lesson, Replays, Carry, Any]:
        team, weights = self._team, weights_of(state)
        keys = jax.random.split(as_key(bits), team.algorithm.plan().rollout_steps + 1)
        (copies, memory), (rollout, tallies) = jax.lax.scan(
            lambda carry, key: _step(team, self._batch, numbers, weights, carry, key, True),
            split(carry, 0),
            keys[1:],
        )
        faults = self._batch.faults(rollout)
        if replays:
            # The error that follows still saves replay, so this rollout must stay out of it.
            rollout = rollout._replace(acted=rollout.acted & ~faults.any())
        lesson, replays, memory = team.update(
            keys[0],
            numbers,
            state,
            replays,
            carry[1],
            memory,
            {self._batch.name: rollout},
            progress,
        )
        report = _ended(rollout), tallies, faults
        return lesson, replays, (copies, memory), report


class CompiledPlayer(Player):
    """One call plays a whole wave."""

    width = 128
    speedup = 16

    def __init__(self, team: Team, task: Task) -> None:
        self._team, self._batch = team, TaskBatch(task, self.width)
        self._play = jax.jit(self._play_all, static_argnames="sample")

    def wave(
        self,
        weights: TeamWeights,
        sample: bool,
        count: int,
        cap: int,
        seed: np.random.SeedSequence,
        halt: Halt,
    ) -> list[Played]:
        if halt():
            return []
        outcome = self._play(self._team.numbers, weights, cap, draw_keys(seed, 1)[0], sample)
        ended, tally, seen, faults = jax.tree.map(np.asarray, outcome)
        self._batch.raise_faults(faults)
        arrays = jax.tree.leaves(seen)
        episodes = tally.episodes(np.arange(self.width) < count, self._batch.task.agents)
        return [
            Played(episode, not ended[i], zlib.crc32(b"".join(x[i].tobytes() for x in arrays)))
            for i, episode in enumerate(with_groups(x, self._team.groups) for x in episodes)
        ]

    def steps_behind(self, played: Sequence[Played]) -> int:
        """Every copy is stepped until the last episode of its wave has ended."""
        return max(len(played), self.width) * max(one.episode.length for one in played)

    def _play_all(
        self, numbers: Array, weights: TeamWeights, cap: Array, bits: Array, sample: bool
    ) -> Any:
        reset_key, key = jax.random.split(as_key(bits))
        start = self._batch.reset(reset_key)

        def step(loop: Any) -> Any:
            t, carry, kept = loop
            carry, (row, tally) = _step(
                self._team, self._batch, numbers, weights, carry, jax.random.fold_in(key, t), sample
            )
            # A copy's record stops at its first end, or at its first fault.
            faults = self._batch.faults(row)
            over = _ended(row) | faults.any(-1)
            return t + 1, carry, where(kept[0], kept, (over, tally, row.next_view.obs, faults))

        nothing = jnp.zeros(self.width, bool)
        faults = jnp.zeros((self.width, len(self._batch.fault_texts)), bool)
        carry = start, self._team.init_memory(self.width)
        _, _, (ended, tally, last, faults) = jax.lax.while_loop(
            lambda loop: (loop[0] < cap) & ~loop[2][0].all(),
            step,
            (0, carry, (nothing, start.tally, start.view.obs, faults)),
        )
        return ended, tally, (start.view.obs, last), faults
