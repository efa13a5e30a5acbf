"""A group's algorithm and transforms as pure functions of raw experience."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.algorithm import Algorithm, Metrics, State
from canter.algorithms.optimizer import Optimizer
from canter.nets.spaces import Spaces
from canter.replay.buffer import ReplayBuffer
from canter.replay.joint import Joint, joint
from canter.spaces.actions import Action, ActionCodec, infer_parameter_mask
from canter.spaces.group import Group
from canter.spaces.leaves import leaves
from canter.spaces.transition import Transition, View
from canter.spaces.trees import Array, Tree, tree_where
from canter.training.central import standardized
from canter.training.devices import split
from canter.training.updates import Replay, learn_from_replay, learn_from_rollout
from canter.transforms.chain import Chain
from canter.transforms.moments import fold, init_moments
from canter.transforms.normalize import NormalizeRewards
from canter.transforms.transform import Transform

_PRIVILEGED = "privileged"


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
    memory: Tree


class Agent:
    """What is fixed for one group. It holds no state.

    Its functions take `numbers`, the algorithm's float settings as one traced array, so that runs
    which differ only in those share a compilation.
    """

    def __init__(
        self,
        group: Group,
        algorithm: Algorithm,
        transforms: Sequence[Transform],
        privileged: int = 0,
    ) -> None:
        self.group, self.algorithm = group, algorithm
        self.chain = Chain(transforms, group.observation_space, group.action_space)
        actions = self.chain.action_space
        # A transform that changes the choices or the parameters outdates the environment's mask.
        same = ActionCodec(actions).layout == ActionCodec(group.action_space).layout
        declared = group.parameter_mask if same else None
        self.parameter_mask = algorithm.parameter_mask or infer_parameter_mask(actions) or declared
        codec = ActionCodec(actions, self.parameter_mask)
        raw = leaves(group.observation_space)
        raw_bytes = sum(x.size * min(4, x.space.dtype.itemsize) for x in raw) + 4 * privileged
        facts = privileged, len(group.agents), raw_bytes, group.time_limit, group.turn_based
        self.spaces = Spaces(self.chain.observation_space, codec, *facts)
        self.optimizer = Optimizer()

    def init(self, numbers: Array, key: Array) -> AgentState:
        policy, learner = self._traced(numbers).init(self.spaces, self.optimizer, key)
        statistics = self.chain.init_statistics()
        if self.spaces.privileged:
            statistics[_PRIVILEGED] = init_moments((self.spaces.privileged,))
        return AgentState(Weights(statistics, policy), learner)

    def init_memory(self, batch: tuple[int, ...]) -> Memory:
        own = self.algorithm.init_memory(self.spaces)
        own = jax.tree.map(lambda x: np.broadcast_to(x, batch + x.shape), own)
        return Memory(self.chain.init_memory(batch), own)

    def observe(
        self, weights: Weights, memory: Memory, view: View, first: Array
    ) -> tuple[Memory, View]:
        """Return the memory to decide with, and what the policy sees of a raw view."""
        seen, view = self.chain.observe(jnp, weights.statistics, memory.transforms, view, first)
        fresh = self.init_memory(()).policy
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
        before = memory.policy if self.algorithm.network.memory else None
        record = Record(decision.action, decision.extras, before)
        return action, Memory(memory.transforms, decision.memory), record

    def buffer(self, num_envs: int) -> ReplayBuffer:
        plan = self.algorithm.plan()
        assert plan.replay is not None
        buffer = ReplayBuffer(
            plan.replay.capacity,
            num_envs * (1 if plan.replay.joint else len(self.group.agents)),
            plan.replay.n_steps,
            plan.replay.exponents is not None,
            self.algorithm.network.sequence_steps,
            plan.replay.burn_in,
            self.chain.history(),
        )
        return replace(
            buffer, capacity=max(buffer.capacity, buffer.least_capacity(plan.rollout_steps))
        )

    def stored(self, raw: Transition) -> Transition:
        """Return a raw rollout as replay holds it."""
        replay = self.algorithm.plan().replay
        return joint(raw) if replay and replay.joint else raw

    def recall(self, statistics: Tree, views: View, first: Array) -> View:
        """Return what is learnt from of the last of some stored views `[time, ...]`."""
        together = isinstance(views.privileged, Joint)
        first = views.privileged.first if together else first
        view = self.chain.recall(jnp, statistics, views, first)
        if not together:
            return _scaled(statistics, view)
        state = standardized(statistics[_PRIVILEGED], view.privileged.state)
        return view._replace(privileged=view.privileged._replace(state=state))

    def update(
        self,
        numbers: Array,
        state: AgentState,
        replay: Replay | None,
        memory: Tree,
        raw: Transition,
        progress: Array,
        key: Array,
    ) -> tuple[AgentState, Replay | None, Tree, Metrics, Array]:
        """Learn from a raw rollout, and count the updates. The transforms' `memory` follows it."""
        algorithm, (rollout_key, replay_key) = self._traced(numbers), jax.random.split(key)
        statistics, memory, rollout = self._traced_chain(algorithm).process(
            jnp, state.weights.statistics, memory, raw, jax.lax.scan
        )
        if self.spaces.privileged:
            statistics[_PRIVILEGED] = fold(
                jnp, statistics[_PRIVILEGED], raw.view.privileged, raw.acted
            )
            view, next_view = (_scaled(statistics, x) for x in (rollout.view, rollout.next_view))
            rollout = rollout._replace(view=view, next_view=next_view)

        def learn(state: State, rows: Tree, key: Array) -> tuple[State, Metrics]:
            rows = split(rows, 1 if algorithm.network.memory else 0)
            state, metrics = algorithm.learn(state, rows, self.optimizer, progress, key)
            return split(state, None), metrics

        own, metrics, updates = State(state.weights.policy, state.learner), dict[str, Array](), 0
        if algorithm.plan().epochs:
            own, metrics, updates = learn_from_rollout(algorithm, learn, own, rollout, rollout_key)
        if replay is not None:
            see = functools.partial(self.recall, statistics)
            pay = functools.partial(self.chain.reward, jnp, statistics)
            experience = self.buffer(raw.reward.shape[1]), replay, self.stored(raw), see, pay
            own, replayed, more, replay = learn_from_replay(
                algorithm, learn, own, *experience, progress, replay_key
            )
            metrics, updates = replayed | metrics, updates + more
        state = AgentState(Weights(statistics, own.policy), own.learner)
        state, replay = split((state, replay), None)
        return state, replay, memory, metrics, updates

    def _traced_chain(self, algorithm: Algorithm) -> Chain:
        """The reward normaliser's discount is the algorithm's, so it is traced too."""
        own = NormalizeRewards(gamma=self.algorithm.discount)
        traced = own.model_copy(update={"gamma": algorithm.discount})
        transforms = [traced if one == own else one for one in self.chain.transforms]
        return Chain(transforms, self.group.observation_space, self.group.action_space)

    def _traced(self, numbers: Array) -> Algorithm:
        names = self.algorithm.numbers()
        return self.algorithm.model_copy(update=dict(zip(names, numbers, strict=True)))


def _scaled(statistics: Tree, view: View) -> View:
    if view.privileged is None:
        return view
    return view._replace(privileged=standardized(statistics[_PRIVILEGED], view.privileged))


def where(flag: Array, yes: Tree, no: Tree) -> Tree:
    """`tree_where`, for any of JAX's trees."""
    return jax.tree.map(functools.partial(tree_where, jnp, flag), yes, no)
