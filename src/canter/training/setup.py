"""From a spec to the parts of a run. Bad input is refused here, before anything is written."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from canter.envs.atari import standard_transforms
from canter.envs.contract import Envs
from canter.seeds import Stream, spawn
from canter.tasks.task import Task
from canter.training.compiled import CompiledCollector
from canter.training.devices import placed
from canter.training.experience import Collector, Copies, Player, Spread
from canter.training.fitting import fit, with_true_limits
from canter.training.games import Game, GameCollector, PastSelves, with_opponent
from canter.training.hindsight import HindsightCollector
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place, groups_in
from canter.training.sizes import require_memory
from canter.training.spec import Spec
from canter.training.stepped import SteppedCollector
from canter.training.team import Team, TeamState
from canter.transforms.names import parse_transform

_MOST_DEFAULT_MOVES = 500_000
"""A move of a PettingZoo game costs several ordinary steps."""

Elsewhere = Callable[[contextlib.ExitStack, Spec, Place, np.random.SeedSequence], Spread | None]


@dataclass(frozen=True)
class Setup:
    spec: Spec
    """With every default resolved."""
    team: Team
    collector: Collector
    player: Player | None
    """A run on a data set may have no environment."""
    envs: Copies | None
    borrowed: SteppedCollector | None
    """The collector, where evaluation must borrow its environments."""
    collection_steps: int
    begin: Callable[[TeamState], TeamState] = lambda state: state
    """What a new run, and not a resumed one, does with its first state."""
    news: list[str] = field(default_factory=list)
    """What the user has yet to be told of workers."""
    longest_episode: int = 0
    """That of a data set, which stands in for training's in capping evaluations."""


def set_up(
    stack: contextlib.ExitStack,
    spec: Spec,
    env: Any = None,
    evaluation_env: Any = None,
    elsewhere: Elsewhere = lambda *_: None,
) -> Setup:
    """Build a run's parts. `env` and `evaluation_env` are objects that the spec can't name."""
    place = Place(spec.env, env)
    budget, seed = spec.algorithm.budget(bool(place.task)), spawn(spec.seed, Stream.ENVS, 0)
    spread, privileged = elsewhere(stack, spec, place, seed), spec.algorithm.privileged
    world = (
        spread.envs
        if spread
        else place.open(stack, budget.num_envs, seed, spec.workers, 0, privileged)
    )
    envs = None if isinstance(world, Task) else world
    num_envs = envs.num_envs if envs else spec.env.num_envs or budget.num_envs
    groups, pool, spec = groups_in(world), PastSelves(), with_standard_transforms(spec, place)
    if isinstance(world, Envs):
        groups = with_true_limits(world, seed, spec.env.replay_actions and not spec.algorithm.gamma)
    algorithm = fit(spec.algorithm, groups, spec.all_transforms(), envs is None, num_envs)
    spec = spec.replace(algorithm=algorithm)
    team = Team(groups, algorithm, spec.all_transforms())
    require_memory(team, num_envs)
    stack.enter_context(placed(team.largest_layer(), stepped=envs is not None))
    collector: Collector
    if retellings := getattr(algorithm, "hindsight", None):
        collector = HindsightCollector(team, world, retellings)
    elif spread and spread.collector:
        collector = spread.collector(team)
    elif not isinstance(world, Envs):
        assert isinstance(world, Task)
        collector = CompiledCollector(team, world, num_envs, seed)
    elif (spec := spec.replace(env=with_opponent(spec.env, world, seed))).env.has_opponent:
        collector = GameCollector(Game(team, spec.env, pool), world, seed)
    else:
        collector = SteppedCollector(team, world)

    evaluation, borrowed = spec.evaluation, None
    held_out = evaluation_place(spec, env, evaluation_env)
    if place.source.borrowed and (evaluation.env is None or evaluation_env is env):
        assert isinstance(collector, SteppedCollector)
        assert isinstance(world, Envs)
        borrowed, player = collector, held_out.player(team, world, pool)
    else:
        copies, seed = min(num_envs, EVALUATION_COPIES), spawn(spec.seed, Stream.SELECTION)
        others = held_out.open(stack, copies, seed, None if spread else spec.workers, num_envs)
        player = held_out.player(team, others, pool)
    if evaluation.env and (evaluation.env.id or evaluation_env is not None):
        evaluation = evaluation.replace(env=evaluation.env.replace(id=held_out.id))

    turn_based = any(group.turn_based for group in groups.values())
    usual = min(budget.steps, _MOST_DEFAULT_MOVES) if turn_based else budget.steps
    steps = spec.steps or (None if spec.seconds else usual)
    resolved = spec.replace(
        env=spec.env.replace(id=place.id, num_envs=num_envs),
        steps=steps,
        schedule_steps=spec.schedule_steps or steps or usual,
        evaluation=evaluation,
    )
    size = algorithm.plan().rollout_steps * num_envs
    news = spread.news if spread else []
    return Setup(resolved, team, collector, player, envs, borrowed, size, news=news)


def with_standard_transforms(spec: Spec, place: Place) -> Spec:
    """Put Atari's first, apart from any of a kind that the spec has."""
    standard = map(parse_transform, standard_transforms(place.source, place.spec))
    missing = [x for x in standard if type(x) not in map(type, spec.transforms)]
    return spec.replace(transforms=(*missing, *spec.transforms))
