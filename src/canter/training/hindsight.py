"""A stepped collector whose replay gets whole episodes, each with its relabelled copies.

The environment's `compute_reward` runs on the host, once as an episode ends. So the compiled update
is the usual one, and n-step returns, priorities, frame stacks and memory know nothing of goals.
"""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from canter.envs.contract import Envs, Snapshot
from canter.errors import InputError
from canter.recorded.hindsight import Call, relabel, require_goals
from canter.seeds import spawn
from canter.spaces.group import SOLO, Group, is_solo
from canter.spaces.transition import Transition
from canter.spaces.trees import tree_map
from canter.training.checkpoint import flatten, section
from canter.training.episode_replay import EpisodeWriter, ReplayLearner
from canter.training.experience import Halt
from canter.training.replays import make_replays
from canter.training.stepped import SteppedCollector
from canter.training.team import Lesson, Team, TeamState, weights_of

_LONGEST_WAIT = 2_000
"""Steps after which an episode is written as far as it has got."""


def caller(groups: Mapping[str, Group], world: object) -> Call:
    """Return what calls a method of the first copy, or refuse a `world` that has no goals."""
    if not is_solo(groups):
        raise InputError("hindsight is for one agent, and this environment has several.")
    call = functools.partial(world.call_one, 0) if isinstance(world, Envs) else None
    require_goals(groups[SOLO].observation_space, call)
    assert call
    return call


class HindsightCollector(SteppedCollector):
    """Replay has one lane, since no episode in it is still running."""

    def __init__(self, team: Team, envs: Any, copies: int) -> None:
        caller(team.groups, envs)
        super().__init__(team, envs)
        self.replays = {}  # So that two are never in memory at once.
        self.replays, self._writer = make_replays(team, 1), EpisodeWriter(team, lanes=1, chunk=512)
        self._copies = copies
        self._learner = ReplayLearner(team, self._writer.blank(self._steps * envs.num_envs))
        self._running: dict[str, np.ndarray] = {}
        """The latest steps, back to the start of the oldest running episode."""
        self._starts = [0] * envs.num_envs

    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        keys = self.keys(seed)
        if not self.collect(weights_of(state), keys, halt):
            return None
        _, memory, rollouts = self.collected()
        rng, episodes = np.random.default_rng(spawn(seed, 0)), []
        for copy, episode in self._take_ended(rollouts[SOLO]):
            call = functools.partial(self.envs.call_one, copy)
            episodes += [episode, *relabel(episode, self._copies, call, rng)]
        if episodes:
            state, self.replays = self._writer.write(state, self.replays, episodes)
        lesson, self.replays = self._learner.learn(
            keys[-1], state, self.replays, progress, bool(episodes)
        )
        self.go_on(memory)
        return lesson

    def snapshot(self, episodes: bool) -> Snapshot:
        notes, arrays = super().snapshot(episodes)
        if not episodes:
            return Snapshot(notes, arrays)
        return Snapshot(
            notes | {"starts": self._starts}, arrays | flatten({"running": self._running})
        )

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        if restored := super().restore(snapshot, seed):
            self._starts = snapshot.notes["starts"]
            self._running = section(snapshot.arrays, "running")
        return restored

    def _take_ended(self, rollout: Transition) -> list[tuple[int, Transition]]:
        """Add `rollout` to the running episodes, and return each that ended, with its copy."""
        named = {
            name: np.concatenate([self._running.get(name, x[:0]), x])
            for name, x in flatten(rollout).items()
        }
        steps = jax.tree.unflatten(jax.tree.structure(rollout), named.values())
        ended, found = (steps.terminated | steps.truncated)[..., 0], []
        ended[-1] |= len(ended) - np.array(self._starts) >= _LONGEST_WAIT
        for t, copy in np.argwhere(ended).tolist():
            if t >= (start := self._starts[copy]):
                rows = start + np.flatnonzero(steps.acted[start : t + 1, copy, 0])
                episode = tree_map(lambda x, at=(rows, copy, 0): x[at], steps)
                episode.first[:1], self._starts[copy] = True, t + 1
                found += [(copy, episode)] if len(rows) else []
        oldest = min(self._starts)
        self._starts = [start - oldest for start in self._starts]
        self._running = {name: x[oldest:] for name, x in named.items()}
        return found
