"""From single moves to transitions that run from an agent's move to its own next turn."""

import jax
import jax.numpy as jnp

from canter.spaces.transition import Transition
from canter.spaces.trees import Array
from canter.training.agent import where


def join_turns(
    waiting: Transition, moves: Transition, upcoming: Array
) -> tuple[Transition, Transition]:
    """Return each agent's move that still waits for its outcome, and the completed ones.

    `waiting` has no axis of time, and is `acted` where there is such a move. `upcoming` says whose
    turn follows `moves`. Each agent's completed rows are moved to the front, so none has gaps.
    """

    def step(held: Transition, row: tuple[Transition, Array]) -> tuple[Transition, Transition]:
        now, turn = row
        held = where(now.acted, now._replace(reward=jnp.zeros_like(now.reward)), held)
        held = held._replace(reward=held.reward + now.reward)
        done = held.acted & (turn | now.terminated | now.truncated)
        outcome = {key: getattr(now, key) for key in ("next_view", "terminated", "truncated")}
        complete = held._replace(**outcome, acted=done, alive=done, first=held.first & done)
        return held._replace(acted=held.acted & ~done), complete

    turns = jnp.concatenate([moves.acted[1:], upcoming[None]])
    waiting, rows = jax.lax.scan(step, waiting, (moves, turns))
    order = jnp.argsort(~rows.acted, 0, stable=True)
    lanes = jnp.indices(order.shape[1:], sparse=True)
    return waiting, jax.tree.map(lambda x: x[(order, *lanes)], rows)
