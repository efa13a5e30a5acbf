"""The one type that experience has, from every source and for every algorithm."""

from typing import NamedTuple

from canter.spaces.trees import Array, Tree

MASK_KEY = "action_mask"
"""Where an observation or an `info` holds the mask of legal actions."""


class View(NamedTuple):
    """What an agent has in front of it at one moment."""

    obs: Tree
    """Nested as the observation space is."""
    mask: Array | None = None
    """`bool[..., options]`: which options of the action's discrete choices are legal."""
    privileged: Tree = None
    """What only a critic may see."""


class Transition(NamedTuple):
    """Steps of one group of alike agents. Every array starts with `[time, env, agent]`."""

    view: View
    action: Tree
    reward: Array
    next_view: View
    """The view that truly followed: at an episode's end, its last one and not the reset's."""
    terminated: Array
    """Nothing follows, so `next_view` is worth zero."""
    truncated: Array
    """The episode was cut off: traces stop, but `next_view` keeps its worth."""
    first: Array
    """`view` is the first of this agent's life, so its memory starts afresh."""
    alive: Array
    """The agent was in the environment."""
    acted: Array
    """The agent was there and it was its turn. Other rows are never learnt from."""
    extras: Tree = None
    """What the algorithm noted as it acted, such as the action's log-probability."""
    memory: Tree = None
    """What a recurrent policy remembered as it came to `view`."""


class Replayed(NamedTuple):
    """Steps drawn from replay: `[row]`, or with memory `[time, row]`."""

    view: View
    action: Tree
    reward: Array
    """The discounted sum over up to n steps."""
    discount: Array
    """What `next_view`'s value is multiplied by: 0 after a termination."""
    next_view: View
    """The view after those steps."""
    counts: Array
    """The row is to be learnt from. The others hold finite numbers that mean nothing."""
    weight: Array
    """`[row]`: the importance weight, which undoes prioritising."""
    first: Array
    memory: Tree
    last: Array
    """In a sequence, the time of the last step that `reward` holds."""
