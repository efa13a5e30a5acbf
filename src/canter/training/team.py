"""Every group's agent at once. Arguments and results are keyed by group."""

from collections.abc import Iterator, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.algorithm import Algorithm, Metrics
from canter.nets.features import count_features
from canter.spaces.group import SOLO, Group
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Array, Tree
from canter.training.agent import Agent, AgentState, Memory, Record, Weights
from canter.training.runtime import as_key, configure, draw_keys
from canter.transforms.transform import Transform

TeamState = dict[str, AgentState]
TeamWeights = dict[str, Weights]
TeamMemory = dict[str, Memory]
Sights = Mapping[str, tuple[View, Array]]
"""Each group's raw view, and its `first`."""


class Team:
    def __init__(
        self, groups: Mapping[str, Group], algorithm: Algorithm, transforms: Sequence[Transform]
    ) -> None:
        configure()
        self.groups, self.algorithm, self.transforms = dict(groups), algorithm, tuple(transforms)
        self.agents = {name: Agent(groups[name], algorithm, transforms) for name in sorted(groups)}
        self.numbers = jax.device_put(np.array(list(algorithm.numbers().values()), np.float32))

    def init(self, seed: np.random.SeedSequence) -> TeamState:
        return jax.jit(self._init)(self.numbers, draw_keys(seed, 1)[0])

    def shapes(self) -> TeamState:
        """Return what `init` would, as shapes alone."""
        return jax.eval_shape(self._init, self.numbers, np.zeros(2, np.uint32))

    def largest_layer(self) -> int:
        """Return the most activations that a minibatch has in one layer."""
        inputs = (count_features(agent.spaces.observation) for agent in self.agents.values())
        return self.algorithm.plan().minibatch_size * max((*inputs, *self.algorithm.network.hidden))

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
            actions[name], memory[name], records[name] = agent.act(
                numbers, weights[name], memory[name], *sights[name], own_key, sample
            )
        return actions, memory, records

    def update(
        self,
        key: Array,
        numbers: Array,
        state: TeamState,
        before: TeamMemory,
        after: TeamMemory,
        rollouts: Mapping[str, Transition],
        progress: Array,
    ) -> tuple[TeamState, TeamMemory, Metrics, Array]:
        """Learn from one collection, given the memory before and after it.

        Return the state, the memory to go on with, metrics, and whether all weights are finite.
        """
        state, memory, metrics = dict(state), {}, dict[str, Array]()
        for name, agent, own_key in self._each(key):
            state[name], seen, own = agent.update(
                numbers, state[name], before[name].transforms, rollouts[name], progress, own_key
            )
            memory[name] = after[name]._replace(transforms=seen)
            metrics |= {k if name == SOLO else f"{name}/{k}": value for k, value in own.items()}
        arrays = [x.ravel() for x in jax.tree.leaves(weights_of(state))]
        return state, memory, metrics, jnp.isfinite(jnp.concatenate(arrays, dtype=float)).all()

    def _init(self, numbers: Array, bits: Array) -> TeamState:
        return {name: agent.init(numbers, key) for name, agent, key in self._each(as_key(bits))}

    def _each(self, key: Array) -> Iterator[tuple[str, Agent, Array]]:
        keys = [key] if len(self.agents) == 1 else jax.random.split(key, len(self.agents))
        return zip(self.agents, self.agents.values(), keys, strict=True)


def weights_of(state: TeamState) -> TeamWeights:
    return {name: own.weights for name, own in state.items()}
