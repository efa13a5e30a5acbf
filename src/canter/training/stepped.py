"""Experience from environments that are stepped from Python."""

import time
import zlib
from typing import Any

import jax
import numpy as np

from canter.envs.contract import Envs, Episode, Snapshot
from canter.envs.recorder import Recorder
from canter.envs.wave import Wave
from canter.seeds import spawn
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, tree_leaves
from canter.training.actor import Actor
from canter.training.agent import Record
from canter.training.checkpoint import flatten, section, unflatten
from canter.training.experience import Collector, Halt, Played, Player, with_groups
from canter.training.replays import make_replays
from canter.training.runtime import as_key, compile_update, draw_keys
from canter.training.team import (
    Lesson,
    Team,
    TeamMemory,
    TeamState,
    TeamWeights,
    kept_by_team,
    sights_of,
    weights_of,
)
from canter.training.turns import join_turns


class Stepper:
    """Acts in a batch, and holds one rollout of what it did."""

    def __init__(self, team: Team, envs: Envs) -> None:
        self.envs, self._team = envs, team
        self._steps = team.algorithm.plan().rollout_steps
        self._recorder = Recorder(envs, self._steps)
        self._actor = Actor(team, records=True)
        self._sights = sights_of(envs)
        self._before = self._memory = jax.device_put(team.init_memory(envs.num_envs))
        self._records: Any = None
        self._turns = {name: x[2] for name, x in self._sights.items() if len(x) > 2}
        self._time = 0
        self._episodes: list[Episode] = []
        self.step_seconds = 0.0

    def keys(self, seed: np.random.SeedSequence) -> np.ndarray:
        """Return the bits of a key for each step of a rollout, and of one to learn with."""
        return draw_keys(seed, self._steps + 1)

    def collect(self, weights: TeamWeights, keys: np.ndarray, halt: Halt) -> bool:
        """Fill the rest of the rollout and say True, unless halted."""
        envs, recorder, actor = self.envs, self._recorder, self._actor
        actor.use(weights)
        buffers = jax.tree.leaves(self._records)
        begun, stepping = self._time, 0.0
        for t in range(begun, self._steps):
            recorder.before(t)
            actions, self._memory, records = actor(self._memory, self._sights, keys[t], True)
            if not buffers:
                buffers = self._allocate(records)
            for buffer, array in zip(buffers, jax.tree_util.tree_leaves(records), strict=True):
                if buffer.size:
                    buffer[t] = array
            start = time.perf_counter()
            self._episodes += envs.step(actions)
            stepping += time.perf_counter() - start
            recorder.after(t, actions)
            self._time = t + 1
            self.step_seconds = stepping / ((t + 1 - begun) * envs.num_envs)
            if halt():
                return False
        return True

    def collected(self) -> tuple[TeamMemory, TeamMemory, dict[str, Transition]]:
        """Return the memory before and after the rollout, and arrays that the next overwrites."""
        return self._before, self._memory, self._rollouts()

    def go_on(self, memory: TeamMemory) -> None:
        """Begin the next rollout."""
        # A move that waits is in the memory that acts already, and not yet in the one that learns.
        self._before, self._memory = memory, self._memory if self._turns else memory
        self._time = 0

    def take_episodes(self) -> list[Episode]:
        episodes, self._episodes = self._episodes, []
        return [with_groups(episode, self.envs.groups) for episode in episodes]

    def _allocate(self, records: Any) -> list[Array]:
        self._records = jax.tree.map(lambda x: np.zeros((self._steps, *x.shape), x.dtype), records)
        return jax.tree.leaves(self._records)

    def _rollouts(self) -> dict[str, Transition]:
        rollouts = self._recorder.transitions
        return {name: rollouts[name]._replace(**self._records[name]._asdict()) for name in rollouts}


class SteppedCollector(Stepper, Collector):
    def __init__(self, team: Team, envs: Envs) -> None:
        if envs.workers:  # This compiles while they start, which the next line waits for.
            team.init(np.random.SeedSequence(0))
        super().__init__(team, envs)
        self.update = _compiled_update(team)
        self.replays = make_replays(team, envs.num_envs)
        self._waiting = self._blank_step() if self._turns else {}
        """With turns, each agent's last move until its outcome is known."""

    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        keys = self.keys(seed)
        if not self.collect(weights_of(state), keys, halt):
            return None
        rest = self._waiting, self._turns, *self.collected(), progress
        (lesson, self.replays, memory), self._waiting = self.update(
            keys[-1], self._team.numbers, state, self.replays, rest
        )
        self.go_on(memory)
        # Waiting for the result also keeps the next collection from overwriting what is being read.
        return lesson._replace(finite=bool(lesson.finite))

    def between_episodes(self) -> bool:
        """Say whether the first copy has just ended an episode."""
        return self._time > 0 and all(
            (frame.first[0] == frame.alive[0]).all() for frame in self.envs.frames.values()
        )

    def restart_episodes(self, seed: np.random.SeedSequence) -> None:
        """Cut off the running episodes and start new ones, after evaluation borrowed the copies."""
        for rollout in self._recorder.transitions.values():
            rollout.truncated[self._time - 1] |= ~rollout.terminated[self._time - 1]
        self.envs.reset(seed)

    def snapshot(self, episodes: bool) -> Snapshot:
        notes, arrays = self.envs.snapshot(episodes)
        if not episodes:
            return Snapshot({"envs": notes}, flatten({"envs": arrays}))
        own = {"before": self._before, "memory": self._memory, "waiting": self._waiting}
        own["envs"] = arrays
        if self._time:
            own["rollouts"] = jax.tree.map(lambda x: x[: self._time], self._rollouts())
        return Snapshot({"time": self._time, "envs": notes}, flatten(own))

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        if "envs" not in snapshot.notes:
            self.envs.reset(seed)
            return False
        notes, arrays = snapshot
        if not self.envs.restore(Snapshot(notes["envs"], section(arrays, "envs")), seed):
            return False
        self._before = unflatten(self._before, section(arrays, "before"))
        self._memory = unflatten(self._memory, section(arrays, "memory"))
        self._waiting = unflatten(self._waiting, section(arrays, "waiting"))
        self._time = notes["time"]
        if self._time:
            steps = self._blank_step()
            self._allocate(
                {name: Record(x.action, x.extras, x.memory) for name, x in steps.items()}
            )
            for name, buffer in flatten(self._rollouts()).items():
                buffer[: self._time] = arrays[f"rollouts/{name}"]
        return True

    def _blank_step(self) -> dict[str, Transition]:
        shapes = self._team.rollout_shapes(self.envs.num_envs)
        return jax.device_put(jax.tree.map(lambda x: np.zeros(x.shape[1:], x.dtype), shapes))


@kept_by_team
def _compiled_update(team: Team) -> Any:
    def learn(bits: Array, numbers: Array, state: TeamState, replays: Any, rest: Any) -> Any:
        waiting, turns, before, after, rollouts, progress = rest
        for name in turns:
            waiting[name], rollouts[name] = join_turns(waiting[name], rollouts[name], turns[name])
        experience = replays, before, after, rollouts
        return team.update(as_key(bits), numbers, state, *experience, progress), waiting

    return compile_update(learn, team.largest_layer())


class SteppedPlayer(Player):
    def __init__(self, team: Team, envs: Envs, copies_differ: bool = False) -> None:
        self._team, self._envs, self.copies_differ = team, envs, copies_differ
        self._actor = Actor(team, records=False)
        self.width = envs.num_envs

    def wave(
        self,
        weights: TeamWeights,
        sample: bool,
        count: int,
        cap: int,
        seed: np.random.SeedSequence,
        halt: Halt,
    ) -> list[Played]:
        envs, sights = self._envs, sights_of(self._envs)
        self._actor.use(weights)
        envs.reset(spawn(seed, 0))
        keys = draw_keys(spawn(seed, 1), cap if sample else 1)
        memory = self._team.init_memory(self.width)
        starts = [self._checksum("view", copy, 0) for copy in range(count)]
        wave, played = Wave(envs, count), {}

        def finish(episodes: list[Episode], capped: bool) -> None:
            for episode in episodes:
                checksum = self._checksum("next_view", episode.copy, starts[episode.copy])
                played[episode.copy] = Played(with_groups(episode, envs.groups), capped, checksum)

        for t in range(cap):
            actions, memory, _ = self._actor(memory, sights, keys[t if sample else 0], sample)
            finish(wave.step(actions), capped=False)
            if len(played) == count:
                break
            if halt():
                return []
        else:
            finish(wave.unfinished(), capped=True)
        return [played[copy] for copy in range(count) if not played[copy].episode.restarted]

    def _checksum(self, field: str, copy: int, checksum: int) -> int:
        for frame in self._envs.frames.values():
            for array in tree_leaves(getattr(frame, field).obs):
                checksum = zlib.crc32(array[copy].tobytes(), checksum)
        return checksum
