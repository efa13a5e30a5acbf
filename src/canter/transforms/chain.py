"""Transforms in a row, between an environment and a policy."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import Space

from canter.spaces.transition import Transition, View
from canter.spaces.trees import Array, Tree, tree_leaves, tree_map, tree_where
from canter.transforms.per_array import refusal
from canter.transforms.transform import Context, Transform, snake_name

Scan: TypeAlias = Callable[[Callable[[Any, Any], tuple[Any, Any]], Any, Any], tuple[Any, Any]]
State: TypeAlias = dict[str, Tree]


def numpy_scan(
    step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Tree
) -> tuple[Any, Any]:
    """Do what `jax.lax.scan` does, in NumPy."""
    ys = []
    for t in range(len(next(tree_leaves(xs)))):
        carry, y = step(carry, tree_map(itemgetter(t), xs))
        ys.append(y)
    return carry, tree_map(lambda *rows: np.stack(rows), *ys)


class _Link(NamedTuple):
    """A transform in its place, with one agent's state at an episode's start."""

    transform: Transform
    key: str
    observation_space: Space
    action_space: Space
    output_space: Space
    memory: Tree
    tally: Tree

    @property
    def tally_key(self) -> str:
        return f"{self.key}_tally"

    def context(self, xp: Any, statistics: State) -> Context:
        own = statistics.get(self.key)
        return Context(xp, self.observation_space, self.action_space, own, self.output_space)

    def show(self, context: Context, view: View, obs: Tree) -> View:
        mask = None if view.mask is None else self.transform.mask(context, view.mask)
        return View(obs, mask, view.privileged)


class Chain:
    """Transforms in order from the environment to the policy. Actions pass through in reverse.

    It holds no state: statistics and memory are values, under each transform's name.
    """

    def __init__(
        self, transforms: Sequence[Transform], observation_space: Space, action_space: Space
    ) -> None:
        self.transforms = tuple(transforms)
        self._links: list[_Link] = []
        seen: Counter[str] = Counter()
        for transform in self.transforms:
            name = snake_name(type(transform))
            seen[name] += 1
            key = name if seen[name] == 1 else f"{name}_{seen[name]}"
            given = observation_space, action_space
            observation_space = transform.observation_space(observation_space)
            action_space = transform.action_space(action_space)
            fresh = transform.init_memory(given[0]), transform.init_tally()
            self._links.append(_Link(transform, key, *given, observation_space, *fresh))
        self.observation_space = observation_space
        self.action_space = action_space

    def init_statistics(self) -> State:
        """Return the statistics before any data."""
        found = {x.key: x.transform.init_statistics(x.observation_space) for x in self._links}
        return {key: value for key, value in found.items() if value is not None}

    def init_memory(self, batch: tuple[int, ...]) -> State:
        """Return the memory, tallies included, of a batch of agents."""
        found = {x.key: x.memory for x in self._links} | {x.tally_key: x.tally for x in self._links}
        fresh = {key: value for key, value in found.items() if value is not None}
        return tree_map(lambda x: np.broadcast_to(x, batch + x.shape).copy(), fresh)

    def observe(
        self, xp: Any, statistics: State, memory: State, view: View, first: Array
    ) -> tuple[State, View]:
        """Return the next memory and what the policy sees of one moment."""
        memory = dict(memory)
        for link in self._links:
            context = link.context(xp, statistics)
            if link.memory is None:
                obs = link.transform.observe(context, view.obs)
            else:
                before = tree_where(xp, first, link.memory, memory[link.key])
                memory[link.key], obs = link.transform.remember(context, before, view.obs)
            view = link.show(context, view, obs)
        return memory, view

    def history(self) -> int:
        """Return how many earlier observations decide what the policy sees."""
        steps = 0
        for link in (link for link in self._links if link.memory is not None):
            if (own := link.transform.history()) is None:
                raise refusal(
                    link.transform,
                    "replay rebuilds what is seen from a few raw observations, so its memory "
                    "needs a limit, which `history` returns. Or make it a wrapper.",
                )
            steps += own
        return steps

    def recall(self, xp: Any, statistics: State, views: View, first: Array) -> View:
        """Return what the policy sees of the last of `views[history + 1, ...]`."""
        memory = self.init_memory(())
        memory = tree_map(lambda x: xp.broadcast_to(x, first.shape[1:] + x.shape), memory)
        for t in range(len(first)):
            now = tree_map(itemgetter(t), views)
            memory, view = self.observe(xp, statistics, memory, now, first[t])
        return view

    def reward(self, xp: Any, statistics: State, reward: Array) -> Array:
        """Return the reward that is learnt from."""
        for link in self._links:
            reward = link.transform.reward(link.context(xp, statistics), reward)
        return reward

    def act(self, xp: Any, action: Tree) -> Tree:
        """Return the environment's action for the policy's."""
        for link in reversed(self._links):
            action = link.transform.act(link.context(xp, {}), action)
        return action

    def process(
        self, xp: Any, statistics: State, memory: State, rollout: Transition, scan: Scan
    ) -> tuple[State, State, Transition]:
        """Fold a raw rollout into the statistics, then transform it under the new ones.

        `memory` is that from before the rollout. Rows that aren't `acted` leave it as it was.
        """
        return self.process_with_fields(xp, statistics, memory, rollout, scan)[:3]

    def process_with_fields(
        self, xp: Any, statistics: State, memory: State, rollout: Transition, scan: Scan
    ) -> tuple[State, State, Transition, dict[str, Array]]:
        """Do what `process` does, and also return the fields that the transforms add."""
        statistics, memory, raw = dict(statistics), dict(memory), rollout
        fields: dict[str, Array] = {}
        for link in self._links:
            transform, context, tallies = link.transform, link.context(xp, statistics), None
            if link.tally is not None:
                paid, key = raw if transform.tallies_raw_rewards else rollout, link.tally_key
                memory[key], tallies = _tallies(link, context, memory[key], paid, scan)
            if link.key in statistics:
                statistics[link.key] = transform.update(context, rollout, tallies)
                context = link.context(xp, statistics)
            fields |= transform.fields(context, rollout, tallies)
            views = rollout.view, rollout.next_view
            if link.memory is None:
                seen = tuple(transform.observe(context, view.obs) for view in views)
            else:
                memory[link.key], seen = _remembered(link, context, memory[link.key], rollout, scan)
            view, next_view = (link.show(context, *pair) for pair in zip(views, seen, strict=True))
            reward = transform.reward(context, rollout.reward)
            rollout = rollout._replace(view=view, next_view=next_view, reward=reward)
        return statistics, memory, rollout, fields


def _tallies(
    link: _Link, context: Context, tally: Tree, rollout: Transition, scan: Scan
) -> tuple[Tree, Tree]:
    """Return the last tally, and the tally after each step."""

    def step(tally: Tree, row: Tree) -> tuple[Tree, Tree]:
        reward, first, acted = row
        before = tree_where(context.xp, first, link.tally, tally)
        after = tree_where(context.xp, acted, link.transform.tally(context, before, reward), before)
        return after, after

    return scan(step, tally, (rollout.reward, rollout.first, rollout.acted))


def _remembered(
    link: _Link, context: Context, memory: Tree, rollout: Transition, scan: Scan
) -> tuple[Tree, Tree]:
    """Return the last memory, and what is seen of each step's observation and of its next."""

    def step(memory: Tree, row: Tree) -> tuple[Tree, Tree]:
        obs, next_obs, first, acted = row
        before = tree_where(context.xp, first, link.memory, memory)
        after, obs = link.transform.remember(context, before, obs)
        _, next_obs = link.transform.remember(context, after, next_obs)
        return tree_where(context.xp, acted, after, before), (obs, next_obs)

    rows = rollout.view.obs, rollout.next_view.obs, rollout.first, rollout.acted
    return scan(step, memory, rows)
