"""Where a policy trains or is evaluated: a JAX task, or copies that are stepped."""

import contextlib
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from canter.envs.build import build_envs
from canter.envs.contract import Envs
from canter.envs.naming import absolute, name_of
from canter.envs.source import is_vector_class, resolve
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.spaces.alike import require_same_spaces
from canter.spaces.group import Group
from canter.tasks.find import as_gymnasium, find_task
from canter.tasks.task import Task
from canter.training.compiled import CompiledPlayer
from canter.training.experience import Copies, Player
from canter.training.games import Game, GamePlayer, PastSelves
from canter.training.spec import Spec
from canter.training.spec_file import stand_in
from canter.training.stepped import SteppedPlayer
from canter.training.task_batch import groups_of
from canter.training.team import Team

EVALUATION_COPIES = 16
# The settings of an environment that mean something to a JAX task. Any other has it stepped.
_COMPILED_SETTINGS = {"id", "kwargs", "num_envs", "replay_actions"}
# These define what an observation and an episode are, so a held-out environment has them too.
_INHERITED_SETTINGS = (
    "wrappers",
    "frame_skip",
    "drop_observations",
    "episode_ends",
    "atari",
    "max_items",
    "groups",
    "opponent",
    "opponent_agents",
    "replay_actions",
    "time_limit",
)
# It has these too, unless it is compiled, a vector or a live object.
_GUARDS = ("restart", "timeout_seconds", "process_per_copy")


class Place:
    """An environment as the user gave it, by name in `spec` or as the object `live`."""

    def __init__(self, spec: EnvSpec, live: Any = None) -> None:
        if live is None and spec.id is None:
            raise InputError("env: give an id, 'package.module:Name' or 'file.py:Name'.")
        given = spec.id if live is None else live
        if task := find_task(given, spec.kwargs):
            self.spec = spec.replace(kwargs={})
            self.source, name = resolve(as_gymnasium(task), self.spec), _task_name(given)
        else:
            self.spec, self.source = spec, resolve(live, spec)
            name = self.source.id
        plain = EnvSpec(opponent=None if spec.has_opponent else spec.opponent)
        compiled = all(key in _COMPILED_SETTINGS or x == getattr(plain, key) for key, x in spec)
        self.task = task if compiled else None
        self.id = name or stand_in(live)

    def open(
        self,
        stack: contextlib.ExitStack,
        num_envs: int,
        seed: np.random.SeedSequence,
        workers: int | None,
        first_index: int = 0,
        privileged: bool = False,
    ) -> Task | Envs:
        """Return the task, or copies that `stack` closes: `num_envs`, unless the user chose."""
        if self.task:
            return self.task
        count = self.spec.num_envs or self.source.num_envs or num_envs
        envs = build_envs(self.source, self.spec, count, seed, workers, first_index, (), privileged)
        return stack.enter_context(envs)

    def player(self, team: Team, world: Task | Envs, pool: PastSelves | None = None) -> Player:
        """Return what evaluates `team` in the `world` that `open` gave."""
        require_same_spaces(team.groups, groups_in(world), "The evaluation environment")
        if isinstance(world, Envs) and self.spec.has_opponent:
            return GamePlayer(Game(team, self.spec, pool or PastSelves()), world)
        if isinstance(world, Envs):
            return SteppedPlayer(team, world, copies_differ=self.source.num_envs is not None)
        return CompiledPlayer(team, world)


def evaluation_place(spec: Spec, env: Any = None, evaluation_env: Any = None) -> Place:
    """Return where a run is evaluated: the run's own environment, changed or not, or another."""
    own = spec.evaluation.env or EnvSpec()
    changes = own.given()
    if is_held_out(spec, evaluation_env):
        inherited = {name: getattr(spec.env, name) for name in _INHERITED_SETTINGS}
        place = Place(EnvSpec.parse(inherited | changes), evaluation_env)
        source = place.source
        if isinstance(source.instance, VectorEnv) or any(map(is_vector_class, source.factories)):
            place.spec = place.spec.replace(time_limit=own.time_limit)
        elif not (place.task or source.borrowed):
            guards = {name: changes.get(name, getattr(spec.env, name)) for name in _GUARDS}
            place.spec = place.spec.replace(**guards)
        return place
    changes = {"num_envs": None} | changes | {"id": spec.env.id}
    changes["kwargs"] = spec.env.kwargs | own.kwargs
    place = Place(spec.env.replace(**changes), env)
    if place.source.borrowed and spec.evaluation.env:
        raise InputError(
            "evaluation.env changes the settings of a live environment, which is never copied. "
            "Give its class or a factory, or give evaluation an environment of its own."
        )
    return place


def is_held_out(spec: Spec, evaluation_env: Any) -> bool:
    """Say whether evaluation has an environment of its own, and not the run's with changes."""
    own = spec.evaluation.env
    return bool(own and own.id) or evaluation_env is not None


def with_names(spec: Spec, home: Place, away: Place, evaluation_env: Any) -> Spec:
    """Return `spec` with the names by which another process finds where it trains and is judged."""
    evaluation = spec.evaluation
    if evaluation.env and is_held_out(spec, evaluation_env):
        evaluation = evaluation.replace(env=evaluation.env.replace(id=away.id))
    return spec.replace(env=spec.env.replace(id=home.id), evaluation=evaluation)


def groups_in(world: Task | Copies) -> dict[str, Group]:
    return groups_of(world) if isinstance(world, Task) else world.groups


def _task_name(given: Any) -> str | None:
    return absolute(given) if isinstance(given, str) else name_of(given)
