"""What an asynchronous worker holds: its own copies, and a team that acts in them."""

import abc
import dataclasses
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.algorithm import Algorithm
from canter.envs.build import build_envs
from canter.envs.contract import Envs, Episode
from canter.envs.source import Source
from canter.envs.spec import EnvSpec
from canter.seeds import spawn
from canter.spaces.group import Group
from canter.spaces.trees import Tree
from canter.training.experience import Halt
from canter.training.stepped import Stepper
from canter.training.team import Team, TeamMemory
from canter.transforms.transform import Transform

# A worker answers this often even in a slow rollout, so that a long silence means a hang.
_SECONDS_BETWEEN_REPORTS = 0.5


class WorkerPlan(NamedTuple):
    """What every worker of a run is told."""

    source: Source
    spec: EnvSpec
    groups: dict[str, Group]
    algorithm: Algorithm
    transforms: tuple[Transform, ...]
    workers: int


class Report(NamedTuple):
    episodes: list[Episode]
    step_seconds: float
    outcome: Any
    """`None` in the middle of a rollout."""


class AsyncWorker(abc.ABC):
    """Its public methods are the commands of a `Worker`."""

    def __init__(self, plan: WorkerPlan, allocate: Callable[[int], Any], progress: Any) -> None:
        self._plan, self._allocate = plan, allocate
        self._team = Team(plan.groups, plan.algorithm, plan.transforms)
        self._envs: Envs | None = None
        self._rollouts = 0

    def build(
        self, number: int, copies: range, seed: np.random.SeedSequence, attributes: dict[str, Any]
    ) -> None:
        self._number, self._seed = number, spawn(seed, 1)
        self._envs = open_share(self._plan.source, self._plan.spec, copies, spawn(seed, 0))
        for name, value in attributes.items():
            self._envs.set_attr(name, value)
        if attributes:  # They hold from the first episode on.
            self._envs.reset()
        self._stepper = Stepper(self._team, self._envs)

    def work(self, order: Any) -> Report:
        deadline = time.perf_counter() + _SECONDS_BETWEEN_REPORTS
        outcome = self._work(order, lambda: time.perf_counter() > deadline)
        return Report(self._stepper.take_episodes(), self._stepper.step_seconds, outcome)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        return self._stepper.envs.call(name, *args, **kwargs)

    def set_attr(self, name: str, value: Any) -> list[Any]:
        self._stepper.envs.set_attr(name, value)
        return []

    def close(self) -> None:
        if self._envs:
            self._envs.close()

    @abc.abstractmethod
    def _work(self, order: Any, halt: Halt) -> Any:
        """Work until `halt`, and return what the parent needs, if anything is finished."""

    def _process(self, statistics: Tree, before: TeamMemory, rollouts: Any) -> dict[str, Any]:
        """Return each group's `Chain.process`. Compiled, only the part that is used costs time."""
        return {
            name: agent.chain.process(
                jnp, statistics[name], before[name].transforms, rollouts[name], jax.lax.scan
            )
            for name, agent in self._team.agents.items()
        }

    def _keys(self) -> np.ndarray:
        return self._stepper.keys(spawn(self._seed, self._rollouts))


def open_share(
    source: Source,
    spec: EnvSpec,
    copies: range,
    seed: np.random.SeedSequence,
    privileged: bool = False,
) -> Envs:
    """Build some of a run's copies in this process, unless the spec asks to guard them."""
    if source.num_envs:
        own = source.factories[copies.start :]
        source = dataclasses.replace(source, num_envs=len(copies), factories=own)
    # No share replays an episode, and the first one's spare copy answers for them all.
    spec = spec.replace(num_envs=len(copies), replay_actions=spec.replay_actions and 0 in copies)
    guarded = spec.restart or spec.timeout_seconds
    return build_envs(
        source, spec, len(copies), seed, int(bool(guarded)), copies.start, (), privileged
    )
