"""One replay buffer for every space, as pure functions of its `Store`.

Each agent of each copy has a *lane*, a ring of rows. A row holds a view and the step taken from
it, so the next view is simply the next row's. The last view of an episode, and the newest of a
lane, has a row with no step. That one mark stops every window, at an end and at the write position.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from canter.replay.priorities import Priorities
from canter.spaces.transition import Replayed, Transition, View
from canter.spaces.trees import Tree

_TRIES = 4
_LEAST_ERROR = 1e-4


class Slots(NamedTuple):
    """Arrays `[slot * lanes + lane, ...]`."""

    view: View
    first: Array
    stepped: Array
    """The fields below are filled in, and the next row holds the view that followed."""
    action: Tree
    reward: Array
    terminated: Array
    memory: Tree


class Store(NamedTuple):
    rows: Slots
    cursor: Array
    """The slot of each lane's newest view."""
    filled: Array
    """How many slots any lane has written to."""
    priorities: Priorities | None


See = Callable[[View, Array], View]
"""From a run of views `[time, ...]` and their `first`, what the policy sees of the last."""


def _last(views: View, first: Array) -> View:
    return jax.tree.map(lambda x: x[-1], views)


@dataclass(frozen=True)
class ReplayBuffer:
    """Inside `jax.jit`, with the store donated, `add` and `prioritize` work in place."""

    capacity: int
    """Rows over all lanes. An episode of T steps takes T + 1."""
    lanes: int
    n_steps: int = 1
    prioritized: bool = False
    sequence_steps: int | None = None
    """Draw sequences with this many steps to learn from, rather than single steps."""
    burn_in: int = 0
    """Steps that go before a sequence, to warm a memory up."""
    history: int = 0
    """How many earlier views it takes to show one, as for a stack of frames."""

    @property
    def slots(self) -> int:
        return self.capacity // self.lanes

    def least_capacity(self, rollout_steps: int) -> int:
        """Return the capacity below which one rollout could overwrite itself."""
        return self.lanes * (2 * rollout_steps + self.burn_in + self.history + 2)

    def init(self, example: Transition) -> Store:
        """Return an empty store for rollouts like `example`, which may hold shapes alone."""
        size, narrow = self.slots * self.lanes, jax.dtypes.canonicalize_dtype
        rows = jax.tree.map(
            lambda x: jnp.zeros((size, *x.shape[3:]), narrow(x.dtype)), _rows(example)
        )
        cursor, priorities = jnp.zeros(self.lanes, jnp.int32), None
        if self.prioritized:
            priorities = Priorities.of(size)
        return Store(rows, cursor, jnp.ones((), jnp.int32), priorities)

    def add(self, store: Store, rollout: Transition) -> Store:
        """Write the rows of `rollout` where the agent acted."""
        acted, first = (x.reshape(len(x), self.lanes) for x in (rollout.acted, rollout.first))
        # A new episode leaves the last one's final view where it is.
        after = store.cursor + jnp.cumsum(acted * (1 + first), 0)
        nowhere = jnp.iinfo(jnp.int32).max
        steps, views = (
            jnp.where(acted, self._index(x), nowhere).ravel() for x in (after - 1, after)
        )
        # The oldest rows have lost the ones before them, so they are only history now.
        old = self._index(after[-1] + 1 + jnp.arange(self.burn_in + self.history)[:, None])
        unstepped = jnp.concatenate([views, old.ravel()])

        def write(index: Array, stored: Tree, new: Tree) -> Tree:
            def one(into: Array, x: Array) -> Array:
                return into.at[index].set(x.reshape(len(index), *into.shape[1:]), mode="drop")

            return jax.tree.map(one, stored, new)

        rows = store.rows._replace(
            view=write(views, store.rows.view, rollout.next_view),
            first=store.rows.first.at[views].set(False, mode="drop"),
            stepped=store.rows.stepped.at[unstepped].set(False, mode="drop"),
        )
        rows, priorities = write(steps, rows, _rows(rollout)), store.priorities
        if priorities is not None:
            changed = jnp.concatenate([unstepped, steps])
            priorities = priorities.set(changed, priorities.highest * _drawable(rows, changed))
        filled = jnp.clip(after.max() + 1, store.filled, self.slots)
        return Store(rows, after[-1] % self.slots, filled, priorities)

    def sample(
        self,
        store: Store,
        key: Array,
        size: int,
        gamma: Array | float,
        importance: Array | float = 1.0,
        see: See = _last,
        pay: Callable[[Array], Array] = lambda reward: reward,
    ) -> tuple[Replayed, Array]:
        """Return `size` steps or sequences, and their places for `prioritize`.

        `importance` is the exponent of the weights that undo prioritising, and `pay` transforms
        each step's reward.
        """
        rows = store.rows
        places, weight = self._draw(store, key, size, importance)
        slot, lane = jnp.divmod(places, self.lanes)
        counts, last = rows.stepped[places], jnp.zeros((), jnp.int32)
        if self.sequence_steps:
            offset = jnp.arange(-self.burn_in, self.sequence_steps + self.n_steps - 1)[:, None]
            written = offset < (store.cursor[lane] - slot) % self.slots
            counts &= written & (offset >= 0) & (offset < self.sequence_steps)
            slot, last = slot + offset, offset + self.burn_in

        def window(start: Array, length: int) -> Array:
            return self._index(start + jnp.arange(length).reshape(-1, *(1,) * slot.ndim), lane)

        def view_at(slot: Array) -> View:
            past = window(slot - self.history, self.history + 1)
            return see(jax.tree.map(lambda x: x[past], rows.view), rows.first[past])

        ahead = window(slot, self.n_steps)
        summed = jnp.cumsum(~rows.stepped[ahead], 0) == 0
        steps, here = summed.sum(0), ahead[0]
        discounts = gamma ** jnp.arange(self.n_steps).reshape(-1, *(1,) * slot.ndim)
        replayed = Replayed(
            view=view_at(slot),
            action=jax.tree.map(lambda x: x[here], rows.action),
            reward=jnp.where(summed, discounts * pay(rows.reward[ahead]), 0).sum(0),
            discount=jnp.where((summed & rows.terminated[ahead]).any(0), 0, gamma**steps),
            next_view=view_at(slot + steps),
            counts=counts & summed[0],
            weight=weight,
            first=rows.first[here],
            memory=jax.tree.map(lambda x: x[here], rows.memory),
            last=jnp.clip(last + steps - 1, 0, len(slot) - 1),
        )
        return replayed, places

    def prioritize(
        self, store: Store, places: Array, errors: Array, exponent: Array | float
    ) -> Store:
        """Set the priorities of what `sample` gave. `errors` is 0 in rows that don't count."""
        assert store.priorities is not None
        errors = jnp.nan_to_num(jnp.abs(errors), nan=0, posinf=0)
        if self.sequence_steps:
            # Mostly the worst step, so that a long sequence doesn't hide it (R2D2).
            errors = 0.9 * errors.max(0) + 0.1 * errors.sum(0) / self.sequence_steps
        values = (errors + _LEAST_ERROR) ** exponent * _drawable(store.rows, places)
        return store._replace(priorities=store.priorities.set(places, values))

    def _draw(
        self, store: Store, key: Array, size: int, importance: Array | float
    ) -> tuple[Array, Array]:
        if store.priorities is None:
            # A draw that finds no step is tried again, and at last doesn't count. Neither biases.
            tries = jax.random.randint(key, (_TRIES, size), 0, store.filled * self.lanes)
            found = store.rows.stepped[tries].argmax(0)
            return jnp.take_along_axis(tries, found[None], 0)[0], jnp.ones(size)
        places = store.priorities.draw(key, size)
        priority = store.priorities.levels[0][places]
        least = jnp.where(priority > 0, priority, jnp.inf).min()
        return places, jnp.where(priority > 0, (least / priority) ** importance, 0)

    def _index(self, slot: Array, lane: Array | None = None) -> Array:
        return slot % self.slots * self.lanes + (jnp.arange(self.lanes) if lane is None else lane)


def _rows(rollout: Transition) -> Slots:
    step = rollout.action, rollout.reward, rollout.terminated, rollout.memory
    return Slots(rollout.view, rollout.first, rollout.acted, *step)


def _drawable(rows: Slots, index: Array) -> Array:
    return rows.stepped.at[index].get(mode="fill", fill_value=False)
