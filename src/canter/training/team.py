"""Every group's agent at once. Arguments and results are keyed by group."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.algorithm import Algorithm, Metrics
from canter.algorithms.names import parts_of
from canter.envs.contract import Envs
from canter.nets.features import count_features
from canter.spaces.describe import describe_group
from canter.spaces.group import SOLO, Group
from canter.spaces.leaves import choice_sizes, zeros
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Array, Tree
from canter.training.agent import Agent, AgentState, Memory, Record, Weights, where
from canter.training.central import count_privileged, with_privileged
from canter.training.runtime import as_key, configure, draw_keys
from canter.training.spec_file import to_values
from canter.training.updates import Replay
from canter.transforms.names import dump_transform
from canter.transforms.transform import Transform

TeamState = dict[str, AgentState]
TeamWeights = dict[str, Weights]
TeamMemory = dict[str, Memory]
Replays = dict[str, Replay]
Sights = Mapping[str, tuple[View, Array] | tuple[View, Array, Array]]
"""For the groups that are to act: the raw view, its `first` and, with turns, whose turn it is."""

kept_by_team = functools.lru_cache(maxsize=8)
"""Keeps a compiled function for equal teams, so another seed, load or evaluation traces nothing."""


class Lesson(NamedTuple):
    """The outcome of learning from one collection."""

    state: TeamState
    metrics: Metrics
    updates: Array
    finite: Array
    """No weight is NaN or infinite."""
    env_steps: int | None = None
    """The steps behind it, where those aren't one collection's."""


class Team:
    """Two are equal if they compute the same."""

    def __init__(
        self, groups: Mapping[str, Group], algorithm: Algorithm, transforms: Sequence[Transform]
    ) -> None:
        configure()
        self.groups, self.algorithm, self.transforms = dict(groups), algorithm, tuple(transforms)
        privileged = count_privileged(groups) if algorithm.privileged else 0
        self.agents = {
            name: Agent(groups[name], algorithm, transforms, privileged) for name in sorted(groups)
        }
        self.numbers = jax.device_put(np.array(list(algorithm.numbers().values()), np.float32))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Team) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def describe(self) -> dict[str, Any]:
        """Return, as JSON, what it takes to make this team again, given its `parts`."""
        return {
            "groups": {name: describe_group(group) for name, group in self.groups.items()},
            "algorithm": to_values(self.algorithm),
            "transforms": [dump_transform(one, lambda _: None) for one in self.transforms],
        }

    def init(self, seed: np.random.SeedSequence) -> TeamState:
        return _compiled_init(self)(self.numbers, draw_keys(seed, 1)[0])

    def parts(self) -> list[type]:
        return parts_of(self.algorithm, self.transforms)

    def shapes(self) -> TeamState:
        """Return what `init` would, as shapes alone."""
        return _compiled_init(self).eval_shape(self.numbers, np.zeros(2, np.uint32))

    def largest_layer(self) -> int:
        """Return the most activations that a minibatch has in one layer."""
        inputs = (count_features(agent.spaces.observation) for agent in self.agents.values())
        widest = max((*inputs, *(self.algorithm.network.hidden or ())))
        return self.algorithm.plan().minibatch_size * widest

    def rollout_shapes(self, num_envs: int) -> dict[str, Transition]:
        """Return one step of each group, as shapes alone."""

        def step(bits: Array) -> dict[str, Transition]:
            weights, memory = weights_of(self._init(self.numbers, bits)), self.init_memory(num_envs)
            rows = {name: _blank_step(group, num_envs) for name, group in self.groups.items()}
            sights = {name: (x.view._replace(privileged=None), x.first) for name, x in rows.items()}
            records = self.act(self.numbers, weights, memory, sights, as_key(bits), True)[2]
            rows = {name: row._replace(**records[name]._asdict()) for name, row in rows.items()}
            return jax.tree.map(lambda x: jnp.asarray(x)[None], rows)

        return jax.eval_shape(step, np.zeros(2, np.uint32))

    def init_memory(self, num_envs: int) -> TeamMemory:
        return {
            name: agent.init_memory((num_envs, len(agent.group.agents)))
            for name, agent in self.agents.items()
        }

    def act(
        self,
        numbers: Array,
        weights: TeamWeights,
        memory: TeamMemory,
        sights: Sights,
        key: Array,
        sample: bool,
    ) -> tuple[dict[str, Tree], TeamMemory, dict[str, Record]]:
        """Return the environment's own actions, the next memory, and what learning needs."""
        actions, memory, records = {}, dict(memory), {}
        for name, agent, own_key in self._each(key):
            if name in sights:
                view, first, *turn = sights[name]
                actions[name], after, records[name] = agent.act(
                    numbers, weights[name], memory[name], view, first, own_key, sample
                )
                memory[name] = where(turn[0], after, memory[name]) if turn else after
        return actions, memory, records

    def update(
        self,
        key: Array,
        numbers: Array,
        state: TeamState,
        replays: Replays,
        before: TeamMemory,
        after: TeamMemory,
        rollouts: Mapping[str, Transition],
        progress: Array,
    ) -> tuple[Lesson, Replays, TeamMemory]:
        """Learn from one collection, given the memory before and after it.

        Also return the replays and the memory to go on with.
        """
        rollouts = self.centralized(rollouts)
        state, kept, memory = dict(state), Replays(), TeamMemory()
        metrics, updates = dict[str, Array](), 0
        for name, agent, own_key in self._each(key):
            experience = replays.get(name), before[name].transforms, rollouts[name]
            state[name], replay, seen, own, count = agent.update(
                numbers, state[name], *experience, progress, own_key
            )
            kept |= {} if replay is None else {name: replay}
            memory[name], updates = after[name]._replace(transforms=seen), updates + count
            metrics |= {k if name == SOLO else f"{name}/{k}": value for k, value in own.items()}
        arrays = [x.ravel() for x in jax.tree.leaves(weights_of(state))]
        finite = jnp.isfinite(jnp.concatenate(arrays, dtype=float)).all()
        return Lesson(state, metrics, updates, finite), kept, memory

    def centralized(self, rollouts: Mapping[str, Transition]) -> Mapping[str, Transition]:
        """Return raw rollouts with what a central critic sees, if there is one."""
        return with_privileged(self.groups, rollouts) if self.algorithm.privileged else rollouts

    @functools.cached_property
    def _identity(self) -> object:
        # A user's own code may read something that has changed since it was last traced.
        built_in = all(part.__module__.startswith("canter.") for part in self.parts())
        return json.dumps(self.describe()) if built_in else object()

    def _init(self, numbers: Array, bits: Array) -> TeamState:
        return {name: agent.init(numbers, key) for name, agent, key in self._each(as_key(bits))}

    def _each(self, key: Array) -> Iterator[tuple[str, Agent, Array]]:
        keys = [key] if len(self.agents) == 1 else jax.random.split(key, len(self.agents))
        return zip(self.agents, self.agents.values(), keys, strict=True)


@kept_by_team
def _compiled_init(team: Team) -> Any:
    # It runs once, so optimising it would cost more than it saves.
    return jax.jit(team._init, compiler_options={"xla_backend_optimization_level": 0})


def _blank_step(group: Group, num_envs: int) -> Transition:
    batch, state = (num_envs, len(group.agents)), group.privileged_space
    mask = np.zeros((*batch, sum(choice_sizes(group.action_space))), bool) if group.masked else None
    view = View(
        zeros(group.observation_space, batch), mask, None if state is None else zeros(state, batch)
    )
    flag = np.zeros(batch, bool)
    return Transition(view, None, np.zeros(batch, np.float32), view, flag, flag, flag, flag, flag)


def sights_of(envs: Envs) -> Sights:
    """Return the arrays that `envs` keeps up to date."""
    sights: dict[str, Any] = {}
    for name, frame in envs.frames.items():
        turn = (frame.turn,) if envs.groups[name].turn_based else ()
        sights[name] = frame.view._replace(privileged=None), frame.first, *turn
    return sights


def weights_of(state: TeamState) -> TeamWeights:
    return {name: own.weights for name, own in state.items()}
