"""Training and judging against past selves, a random player, a script or a frozen run."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from canter.envs.contract import Envs, Snapshot
from canter.envs.naming import load_name
from canter.envs.spec import OPPONENTS, EnvSpec
from canter.errors import InputError
from canter.seeds import spawn
from canter.spaces.alike import require_same_spaces
from canter.training.checkpoint import flatten, section, unflatten
from canter.training.contest import Contest, Table, sides_of
from canter.training.experience import Halt, Played
from canter.training.folder import RunFolder
from canter.training.opponents import FrozenOpponent, Opponent, RandomOpponent, ScriptedOpponent
from canter.training.policy_file import read_policy
from canter.training.stepped import SteppedCollector, SteppedPlayer
from canter.training.team import Lesson, Team, TeamState, TeamWeights, weights_of

_POOL_SIZE = 16


class PastSelves:
    """Past weights, spread evenly over the run: when it is full, every other member leaves."""

    def __init__(self) -> None:
        self.members: list[TeamWeights] = []
        self.collections, self.every = 0, 1

    def offer(self, weights: TeamWeights) -> None:
        if self.collections % self.every == 0:
            self.members.append(weights)
        if len(self.members) > _POOL_SIZE:
            self.members, self.every = self.members[::2], 2 * self.every
        self.collections += 1

    def draw(self, seed: np.random.SeedSequence) -> TeamWeights:
        return self.members[int(np.random.default_rng(seed).random() * len(self.members))]


class Game:
    """What a spec says of opponents."""

    def __init__(self, team: Team, spec: EnvSpec, pool: PastSelves) -> None:
        self.team, self.kind, self.pool, agents = team, spec.opponent, pool, spec.opponent_agents
        everyone = [agent for group in team.groups.values() for agent in group.agents]
        self.sides = sides_of(team.groups)
        if len(everyone) < 2:
            raise InputError("An opponent needs an environment with several agents.")
        if agents is not None:
            if not set() < set(agents) < set(everyone):
                raise InputError(
                    f"opponent_agents must be some, not all, of: {', '.join(everyone)}."
                )
            own = tuple(agent for agent in everyone if agent not in agents)
            self.sides = {"+".join(own): own}

    def opponent(self, num_envs: int) -> Opponent:
        kind = self.kind
        if kind == "random":
            return RandomOpponent()
        if kind == "pool":
            blank = jax.tree.map(
                lambda x: np.zeros(x.shape, x.dtype), weights_of(self.team.shapes())
            )
            return FrozenOpponent("pool", self.team, blank, True, num_envs)
        if callable(kind):
            return ScriptedOpponent(kind)
        if Path(str(kind)).is_dir():
            team, best = read_policy(RunFolder(str(kind)).checkpoint("best"), self.team.parts())
            require_same_spaces(team.groups, self.team.groups, "The opponent's environment")
            return FrozenOpponent("frozen", team, best.weights, best.sample, num_envs)
        if ":" not in str(kind):
            raise InputError(
                f"env.opponent is {', '.join(OPPONENTS)}, a run's folder or 'file.py:function', "
                f"not {kind!r}."
            )
        return ScriptedOpponent(load_name(str(kind)))

    def tables(self, opponents: Sequence[Opponent]) -> list[Table]:
        return [Table(x, *side) for x, side in itertools.product(opponents, self.sides.items())]


class GameCollector(SteppedCollector):
    """In self-play, the learner meets itself, a past self and a random player alike often.

    Without the last, play narrows to a few lines, and a weak move leads where nothing was learnt.
    """

    def __init__(self, game: Game, envs: Envs, seed: np.random.SeedSequence) -> None:
        self._pool, self._opponent = game.pool, game.opponent(envs.num_envs)
        self._self_play, tables = game.kind == "pool", game.tables([self._opponent])
        if envs.num_envs < len(tables) and not self._self_play:
            raise InputError(
                f"Learning {len(tables)} sides against an opponent takes as many copies. "
                "Raise num_envs, or say which agents the opponent plays in opponent_agents."
            )
        if self._self_play:
            alone = [Table(None)] * len(tables)
            tables = [*tables, *alone, *game.tables([RandomOpponent()])]
        super().__init__(game.team, Contest(envs, tables, seed))

    def advance(
        self, state: TeamState, progress: float, seed: np.random.SeedSequence, halt: Halt
    ) -> Lesson | None:
        if self._self_play:
            assert isinstance(self._opponent, FrozenOpponent)
            if self._time == 0:
                self._pool.offer(weights_of(state))
            self._opponent.use(self._pool.draw(spawn(seed, 0)))
        return super().advance(state, progress, seed, halt)

    def snapshot(self, episodes: bool) -> Snapshot:
        (notes, arrays), pool = super().snapshot(episodes), self._pool
        notes = notes | {"pool": [len(pool.members), pool.collections, pool.every]}
        return Snapshot(notes, arrays | flatten({"pool": pool.members}))

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        size, self._pool.collections, self._pool.every = snapshot.notes["pool"]
        shapes = [weights_of(self._team.shapes())] * size
        self._pool.members = unflatten(shapes, section(snapshot.arrays, "pool"))
        return super().restore(snapshot, seed)


class GamePlayer(SteppedPlayer):
    """Plays each side in turn. In self-play, it meets a random player and the pool alike often."""

    most_periodic_episodes = 512

    def __init__(self, game: Game, envs: Envs) -> None:
        self._game, self._opponent = game, game.opponent(envs.num_envs)
        self.changes, self._begun = game.kind == "pool", 0
        self._contest = Contest(envs, [Table(None)], spawn(0))
        super().__init__(game.team, self._contest)

    def play(self, *args: Any, **kwargs: Any) -> list[Played]:
        self._begun = 0
        return super().play(*args, **kwargs)

    def wave(
        self,
        weights: TeamWeights,
        sample: bool,
        count: int,
        cap: int,
        seed: np.random.SeedSequence,
        halt: Halt,
    ) -> list[Played]:
        opponents = [RandomOpponent() if self.changes else self._opponent]
        if self.changes and self._game.pool.members:
            assert isinstance(self._opponent, FrozenOpponent)
            self._opponent.use(self._game.pool.draw(spawn(seed, 2)))
            opponents.append(self._opponent)
        tables = self._game.tables(opponents)
        start, self._begun = self._begun % len(tables), self._begun + count
        self._contest.seat(tables[start:] + tables[:start])
        return super().wave(weights, sample, count, cap, seed, halt)
