"""From a spec to the parts of a run. Bad input is refused here, before anything is written."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from canter.envs.atari import standard_transforms
from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.spec import EnvSpec
from canter.seeds import Stream, spawn
from canter.spaces.group import Group
from canter.tasks.task import Task
from canter.training.compiled import CompiledCollector
from canter.training.devices import placed
from canter.training.experience import Collector, Copies, Player, Spread
from canter.training.fitting import fit
from canter.training.games import Game, GameCollector, PastSelves
from canter.training.hindsight import HindsightCollector
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place, groups_in, with_names
from canter.training.random_play import RandomPlay, has_short_limit, without_limits
from canter.training.runtime import configure
from canter.training.sizes import require_memory
from canter.training.spec import Spec
from canter.training.stepped import SteppedCollector
from canter.training.team import Team, TeamState
from canter.transforms.names import parse_transform

_MOST_DEFAULT_MOVES = 500_000
"""A move of a PettingZoo game costs several ordinary steps."""
_TRIED_COPIES = 4
"""Those in which a JAX task is played at random."""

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
    home = Place(spec.env, env)
    budget, seed = spec.algorithm.budget(bool(home.task)), spawn(spec.seed, Stream.ENVS, 0)
    spread, privileged = elsewhere(stack, spec, home, seed), spec.algorithm.privileged
    if spread:
        world: Task | Copies = spread.envs
    else:
        world = home.open(stack, budget.num_envs, seed, spec.workers, privileged=privileged)
    envs = None if isinstance(world, Task) else world
    num_envs = envs.num_envs if envs else spec.env.num_envs or budget.num_envs

    spec = spec.replace(env=spec.env.replace(num_envs=num_envs))
    spec, groups = _after_random_play(with_standard_transforms(spec, home), home, world, seed)
    spec, team = with_team(spec, groups, envs is None, num_envs)
    stack.enter_context(placed(team.largest_layer(), stepped=envs is not None))
    pool = PastSelves()
    collector = _collector(team, spec.env, world, spread, pool, seed)

    away, borrowed = evaluation_place(spec, env, evaluation_env), None
    if home.source.borrowed and (spec.evaluation.env is None or evaluation_env is env):
        assert isinstance(collector, SteppedCollector) and isinstance(world, Envs)
        borrowed = collector
        others: Task | Envs = world
    else:
        copies, seed = min(num_envs, EVALUATION_COPIES), spawn(spec.seed, Stream.SELECTION)
        others = away.open(stack, copies, seed, None if spread else spec.workers, num_envs)

    turn_based = any(group.turn_based for group in groups.values())
    spec = with_steps(spec, min(budget.steps, _MOST_DEFAULT_MOVES) if turn_based else budget.steps)
    return Setup(
        with_names(spec, home, away, evaluation_env),
        team,
        collector,
        away.player(team, others, pool),
        envs,
        borrowed,
        team.algorithm.plan().rollout_steps * num_envs,
        news=spread.news if spread else [],
    )


def with_team(
    spec: Spec, groups: dict[str, Group], compiled: bool = False, num_envs: int = 1
) -> tuple[Spec, Team]:
    """Resolve the algorithm's settings, or refuse a run that it or this machine can't train."""
    algorithm = fit(spec.algorithm, groups, spec.all_transforms(), compiled, num_envs)
    spec = spec.replace(algorithm=algorithm)
    team = Team(groups, algorithm, spec.all_transforms())
    require_memory(team, num_envs)
    return spec, team


def with_steps(spec: Spec, usual: int) -> Spec:
    """Give a run that has no limit the `usual` steps, and fix the horizon of its schedules."""
    steps = spec.steps or (None if spec.seconds else usual)
    return spec.replace(steps=steps, schedule_steps=spec.schedule_steps or steps or usual)


def with_standard_transforms(spec: Spec, place: Place) -> Spec:
    """Put Atari's first, apart from any of a kind that the spec has."""
    standard = map(parse_transform, standard_transforms(place.source, place.spec))
    missing = [x for x in standard if type(x) not in map(type, spec.transforms)]
    return spec.replace(transforms=(*missing, *spec.transforms))


def _after_random_play(
    spec: Spec, home: Place, world: Task | Copies, seed: np.random.SeedSequence
) -> tuple[Spec, dict[str, Group]]:
    """Choose the opponent, and leave the groups their time limit only if it may set `gamma`."""
    groups = groups_in(world)
    short = spec.algorithm.gamma is None and has_short_limit(groups)
    if isinstance(world, Envs):
        with RandomPlay(world, spec.env, seed) as play:
            spec, short = spec.replace(env=play.with_opponent()), short and play.pays_as_it_goes()
    elif short and isinstance(world, Task):
        configure()
        with build_envs(home.source, home.spec, _TRIED_COPIES, seed, workers=0) as envs:
            short = RandomPlay(envs, spec.env, seed).pays_as_it_goes()
    return spec, groups if short else without_limits(groups)


def _collector(
    team: Team,
    spec: EnvSpec,
    world: Task | Copies,
    spread: Spread | None,
    pool: PastSelves,
    seed: np.random.SeedSequence,
) -> Collector:
    if retellings := getattr(team.algorithm, "hindsight", None):
        return HindsightCollector(team, world, retellings)
    if spread and spread.collector:
        return spread.collector(team)
    if not isinstance(world, Envs):
        assert isinstance(world, Task) and spec.num_envs
        return CompiledCollector(team, world, spec.num_envs, seed)
    if spec.has_opponent:
        return GameCollector(Game(team, spec, pool), world, seed)
    return SteppedCollector(team, world)
