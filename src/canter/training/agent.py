"""A group's algorithm and transforms as pure functions of raw experience."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.algorithm import Algorithm, Metrics, State
from canter.algorithms.optimizer import Optimizer
from canter.nets.spaces import Spaces
from canter.spaces.actions import Action, ActionCodec, infer_parameter_mask
from canter.spaces.group import Group
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Array, Tree
from canter.transforms.chain import Chain
from canter.transforms.normalize import NormalizeRewards
from canter.transforms.transform import Transform


class Weights(NamedTuple):
    """All that acting needs."""

    statistics: Tree
    """The transforms'."""
    policy: Any


class AgentState(NamedTuple):
    """All that learning changes."""

    weights: Weights
    learner: Any


class Memory(NamedTuple):
    """What each agent of each copy carries through its episode."""

    transforms: Tree
    policy: Tree


class Record(NamedTuple):
    """The fields of a `Transition` that acting fills in."""

    action: Action
    extras: Tree


class Agent:
    """What is fixed for one group. It holds no state.

    Its functions take `numbers`, the algorithm's float settings as one traced array, so that runs
    which differ only in those share a compilation.
    """

    def __init__(self, group: Group, algorithm: Algorithm, transforms: Sequence[Transform]) -> None:
        self.group, self.algorithm = group, algorithm
        self.chain = Chain(transforms, group.observation_space, group.action_space)
        actions = self.chain.action_space
        # A transform that changes the choices or the parameters outdates the environment's mask.
        same = ActionCodec(actions).layout == ActionCodec(group.action_space).layout
        declared = group.parameter_mask if same else None
        self.parameter_mask = algorithm.parameter_mask or infer_parameter_mask(actions) or declared
        codec = ActionCodec(actions, self.parameter_mask)
        self.spaces = Spaces(self.chain.observation_space, codec)
        self.optimizer = Optimizer()

    def init(self, numbers: Array, key: Array) -> AgentState:
        policy, learner = self._traced(numbers).init(self.spaces, self.optimizer, key)
        return AgentState(Weights(self.chain.init_statistics(), policy), learner)

    def init_memory(self, batch: tuple[int, ...]) -> Memory:
        own = self.algorithm.init_memory(self.spaces)
        own = jax.tree.map(lambda x: np.broadcast_to(x, batch + x.shape), own)
        return Memory(self.chain.init_memory(batch), own)

    def observe(
        self, weights: Weights, memory: Memory, view: View, first: Array
    ) -> tuple[Memory, View]:
        """Return the memory to decide with, and what the policy sees of a raw view."""
        seen, view = self.chain.observe(jnp, weights.statistics, memory.transforms, view, first)
        fresh = self.init_memory(first.shape).policy
        return Memory(seen, where(first, fresh, memory.policy)), view

    def act(
        self,
        numbers: Array,
        weights: Weights,
        memory: Memory,
        view: View,
        first: Array,
        key: Array,
        sample: bool,
    ) -> tuple[Tree, Memory, Record]:
        """Return the environment's own action, the next memory, and what learning needs."""
        memory, view = self.observe(weights, memory, view, first)
        decision = self._traced(numbers).act(weights.policy, view, memory.policy, key, sample)
        action = self.chain.act(jnp, self.spaces.action.decode(jnp, decision.action))
        memory = Memory(memory.transforms, decision.memory)
        return action, memory, Record(decision.action, decision.extras)

    def update(
        self,
        numbers: Array,
        state: AgentState,
        memory: Tree,
        rollout: Transition,
        progress: Array,
        key: Array,
    ) -> tuple[AgentState, Tree, Metrics]:
        """Learn from a raw rollout. The transforms' `memory` is taken through it."""
        algorithm, plan = self._traced(numbers), self.algorithm.plan()
        statistics, memory, rollout = self._traced_chain(algorithm).process(
            jnp, state.weights.statistics, memory, rollout, jax.lax.scan
        )
        start = State(state.weights.policy, state.learner)
        count = rollout.reward.size
        rows = algorithm.prepare(start, rollout)
        rows = jax.tree.map(lambda x: x.reshape(count, *x.shape[3:]), rows)

        def learn(state: State, step: tuple[Array, Array]) -> tuple[State, Metrics]:
            index, key = step
            batch = rows if index is None else jax.tree.map(lambda x: x[index], rows)
            return algorithm.learn(state, batch, self.optimizer, progress, key)

        order_key, learn_key = jax.random.split(key)
        minibatches = plan.minibatches(count)
        order = None if minibatches == 1 else _shuffle(order_key, count, minibatches, plan.epochs)
        keys = jax.random.split(learn_key, plan.epochs * minibatches)
        (policy, learner), metrics = jax.lax.scan(learn, start, (order, keys))
        metrics = jax.tree.map(jnp.mean, metrics)
        return AgentState(Weights(statistics, policy), learner), memory, metrics

    def _traced_chain(self, algorithm: Algorithm) -> Chain:
        """The reward normaliser's discount is the algorithm's, so it is traced too."""
        own = NormalizeRewards(gamma=self.algorithm.gamma)
        traced = own.model_copy(update={"gamma": algorithm.gamma})
        transforms = [traced if one == own else one for one in self.chain.transforms]
        return Chain(transforms, self.group.observation_space, self.group.action_space)

    def _traced(self, numbers: Array) -> Algorithm:
        names = self.algorithm.numbers()
        return self.algorithm.model_copy(update=dict(zip(names, numbers, strict=True)))


def where(flag: Array, yes: Tree, no: Tree) -> Tree:
    """Choose between two trees by a flag on their leading axes."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(flag, range(flag.ndim, b.ndim)), a, b)

    return jax.tree.map(choose, yes, no)


def _shuffle(key: Array, count: int, minibatches: int, epochs: int) -> Array:
    """Return the rows of each minibatch of each epoch. A few repeat if `count` doesn't divide."""
    # Sorting numbers with the row in their low bits is far faster than `jax.random.permutation`.
    low = np.uint32(2 ** (count - 1).bit_length() - 1)
    noise = jax.random.bits(key, (epochs, count), jnp.uint32)
    order = jnp.sort((noise & ~low) | jnp.arange(count, dtype=jnp.uint32), stable=False) & low
    spare = -count % minibatches
    return jnp.concatenate([order, order[:, :spare]], 1).reshape(epochs * minibatches, -1)
