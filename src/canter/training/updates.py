"""The two ways to turn experience into calls of `learn`: passes over a rollout, and replay."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from canter.algorithms.algorithm import ERRORS, UNMEASURED, Algorithm, Metrics, State
from canter.errors import InputError
from canter.replay.buffer import ReplayBuffer, See, Store
from canter.spaces.transition import Transition
from canter.spaces.trees import Array, Tree

Learn = Callable[[State, Tree, Array], tuple[State, Metrics]]


class Replay(NamedTuple):
    """A group's replay, and its account of updates."""

    store: Store
    steps: Array
    """Steps of the environments so far, counted up to the end of the warm-up."""
    owed: Array
    """Updates that are due and haven't been made."""


def learn_from_rollout(
    algorithm: Algorithm, learn: Learn, state: State, rollout: Transition, key: Array
) -> tuple[State, Metrics, int]:
    """Make the plan's passes over a transformed rollout. Also return the number of updates."""
    plan, steps = algorithm.plan(), len(rollout.reward)
    length = min(algorithm.network.sequence_steps or 0, steps)
    count = rollout.reward.size // (length or 1)

    def split(x: Array) -> Array:
        if not length:
            return x.reshape(count, *x.shape[3:])
        x = x.reshape(steps // length, length, count * length // steps, *x.shape[3:])
        return x.swapaxes(0, 1).reshape(length, count, *x.shape[3:])

    rows = jax.tree.map(split, algorithm.prepare(state, rollout))

    def step(state: State, inputs: tuple[Array, Array]) -> tuple[State, Metrics]:
        index, key = inputs
        place = (slice(None), index) if length else index
        return learn(state, rows if index is None else jax.tree.map(lambda x: x[place], rows), key)

    order_key, learn_key = jax.random.split(key)
    minibatches = min(plan.minibatches(rollout.reward.size), count)
    order = None if minibatches == 1 else _shuffle(order_key, count, minibatches, plan.epochs)
    keys = jax.random.split(learn_key, plan.epochs * minibatches)
    state, metrics = jax.lax.scan(step, state, (order, keys))
    return state, jax.tree.map(jnp.mean, metrics), len(keys)


def learn_from_replay(
    algorithm: Algorithm,
    learn: Learn,
    state: State,
    buffer: ReplayBuffer,
    replay: Replay,
    rollout: Transition,
    see: See,
    pay: Callable[[Array], Array],
    progress: Array,
    key: Array,
) -> tuple[State, Metrics, Array, Replay]:
    """Store a raw rollout, and make the updates that are due."""
    plan = algorithm.plan()
    assert plan.replay is not None
    rules, store = plan.replay, buffer.add(replay.store, rollout)
    new = len(rollout.reward) * rollout.reward.shape[1]
    warm = jnp.clip(new - (rules.warm_up_steps - replay.steps), 0, new)
    owed = replay.owed + warm * rules.updates_per_step
    # A rate such as 0.1 isn't exact in binary, and ten of them must still make one update.
    updates = jnp.floor(owed + 1e-3).astype(jnp.int32)
    if rules.between_episodes:
        updates *= (rollout.terminated | rollout.truncated).any()
    size = max(1, plan.minibatch_size // (buffer.sequence_steps or 1))
    exponent, start = rules.exponents or (0.0, 1.0)

    @jax.jit  # So that it is traced once, though its shapes are asked for first.
    def update(i: Array, state: State, store: Store) -> tuple[State, Store, Metrics]:
        sample_key, learn_key = jax.random.split(jax.random.fold_in(key, i))
        importance = start + (1 - start) * progress
        rows, places = buffer.sample(
            store, sample_key, size, algorithm.discount, importance, see, pay
        )
        state, metrics = learn(state, rows, learn_key)
        if buffer.prioritized:
            if ERRORS not in metrics:
                raise InputError("To be prioritized, `learn` must give each row's `parts.ERRORS`.")
            errors = jnp.where(rows.counts, metrics[ERRORS], 0)
            store = buffer.prioritize(store, places, errors, exponent)
        return state, store, {name: x for name, x in metrics.items() if name != ERRORS}

    def step(i: Array, carry: Tree) -> Tree:
        state, priorities, sums, counts = carry
        state, after, metrics = update(i, state, store._replace(priorities=priorities))
        values = jnp.float32([metrics[name] for name in names])
        given = values != UNMEASURED
        return state, after.priorities, sums + jnp.where(given, values, 0), counts + given

    first = jnp.zeros((), jnp.int32)
    names = list(update.eval_shape(first, state, store)[2])
    carry = state, store.priorities, *jnp.zeros((2, len(names)))
    state, priorities, sums, counts = jax.lax.fori_loop(first, updates, step, carry)
    means = jnp.where(counts > 0, sums / jnp.maximum(counts, 1), UNMEASURED)
    steps = jnp.minimum(replay.steps, rules.warm_up_steps - new) + new
    replay = Replay(store._replace(priorities=priorities), steps, owed - updates)
    return state, dict(zip(names, means, strict=True)), updates, replay


def _shuffle(key: Array, count: int, minibatches: int, epochs: int) -> Array:
    """Return the rows of each minibatch of each epoch. A few repeat if `count` doesn't divide."""
    # Sorting numbers with the row in their low bits is far faster than `jax.random.permutation`.
    low = np.uint32(2 ** (count - 1).bit_length() - 1)
    noise = jax.random.bits(key, (epochs, count), jnp.uint32)
    order = jnp.sort((noise & ~low) | jnp.arange(count, dtype=jnp.uint32), stable=False) & low
    spare = -count % minibatches
    return jnp.concatenate([order, order[:, :spare]], 1).reshape(epochs * minibatches, -1)
