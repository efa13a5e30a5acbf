"""From a spec to the parts of a run. Bad input is refused here, before anything is written."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from canter.algorithms.algorithm import Algorithm
from canter.algorithms.names import ALGORITHMS, parse_algorithm
from canter.envs.contract import Envs
from canter.errors import InputError
from canter.seeds import Stream, spawn
from canter.spaces.group import SOLO, Group, is_solo
from canter.training.agent import Agent
from canter.training.compiled import CompiledCollector
from canter.training.experience import Collector, Player
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place, groups_in
from canter.training.spec import Spec
from canter.training.stepped import SteppedCollector
from canter.training.team import Team
from canter.transforms.transform import Transform


@dataclass(frozen=True)
class Setup:
    spec: Spec
    """With every default resolved."""
    team: Team
    collector: Collector
    player: Player
    envs: Envs | None
    borrowed: SteppedCollector | None
    """The collector, where evaluation must borrow its environments."""
    collection_steps: int


def set_up(
    stack: contextlib.ExitStack, spec: Spec, env: Any = None, evaluation_env: Any = None
) -> Setup:
    """Build a run's parts. `env` and `evaluation_env` are objects that the spec can't name."""
    place = Place(spec.env, env)
    budget, seed = spec.algorithm.budget(bool(place.task)), spawn(spec.seed, Stream.ENVS, 0)
    world = place.open(stack, budget.num_envs, seed, spec.workers)
    envs = world if isinstance(world, Envs) else None
    num_envs = envs.num_envs if envs else spec.env.num_envs or budget.num_envs
    groups = groups_in(world)
    try:
        algorithm = fit(spec.algorithm, groups, spec.all_transforms(), envs is None, num_envs)
    except InputError as error:
        names = algorithms_for(groups, spec.all_transforms())
        if names and spec.algorithm.name not in names:
            raise InputError(f"{error} These can train it: {', '.join(names)}.") from None
        raise
    team = Team(groups, algorithm, spec.all_transforms())
    collector: Collector
    if isinstance(world, Envs):
        collector = SteppedCollector(team, world)
    else:
        collector = CompiledCollector(team, world, num_envs, seed)

    evaluation, borrowed = spec.evaluation, None
    held_out = evaluation_place(spec, env, evaluation_env)
    if place.source.borrowed and (evaluation.env is None or evaluation_env is env):
        assert isinstance(collector, SteppedCollector)
        borrowed, player = collector, place.player(team, world)
    else:
        copies, seed = min(num_envs, EVALUATION_COPIES), spawn(spec.seed, Stream.SELECTION)
        player = held_out.player(team, held_out.open(stack, copies, seed, spec.workers, num_envs))
    if evaluation.env and (evaluation.env.id or evaluation_env is not None):
        evaluation = evaluation.replace(env=evaluation.env.replace(id=held_out.id))

    steps = spec.steps or (None if spec.seconds else budget.steps)
    resolved = spec.replace(
        env=spec.env.replace(id=place.id, num_envs=num_envs),
        algorithm=algorithm,
        steps=steps,
        schedule_steps=spec.schedule_steps or steps or budget.steps,
        evaluation=evaluation,
    )
    size = algorithm.plan().rollout_steps * num_envs
    return Setup(resolved, team, collector, player, envs, borrowed, size)


def fit(
    algorithm: Algorithm,
    groups: Mapping[str, Group],
    transforms: Sequence[Transform] = (),
    compiled: bool = False,
    num_envs: int = 1,
) -> Algorithm:
    """Return `algorithm` with every setting resolved for `groups`, or refuse them."""
    if not is_solo(groups):
        raise InputError(
            "Canter can't train several agents yet. `canter.make_envs` and `canter check` run them."
        )
    agent = Agent(groups[SOLO], algorithm, transforms)
    resolved = algorithm.resolve(agent.spaces, compiled, num_envs)
    if resolved.plan().replay:
        agent.chain.history()
    return resolved.replace(parameter_mask=agent.parameter_mask)


def algorithms_for(groups: Mapping[str, Group], transforms: Sequence[Transform] = ()) -> list[str]:
    """Return the names of the algorithms that can train `groups`."""
    names = []
    for name in ALGORITHMS:
        with contextlib.suppress(InputError):
            names.append(fit(parse_algorithm(name), groups, transforms).name)
    return names
