"""What every back end gives: copies of an environment, stepped together and reset as they end."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from canter.spaces.group import Group
from canter.spaces.transition import View
from canter.spaces.trees import Array, Tree

ROOT = "__all__"
"""The key of the flag that speaks for a whole copy with several agents."""


class Frame(NamedTuple):
    """One group's present, in arrays `[env, agent, ...]` that each step overwrites in place."""

    view: View
    """What to act on now, after any reset. Off turn, `obs` and `mask` are old or blank."""
    first: Array
    """The agent has yet to make the first move of its life."""
    alive: Array
    """The agent is there."""
    reward: Array
    """`float32`. This and the rest are the last step's outcome, as `Transition` defines them."""
    next_view: View
    terminated: Array
    truncated: Array
    acted: Array
    """With turns, only the mover acts, but any agent may be paid, or end with a `next_view`."""
    turn: Array
    """The next step reads this agent's action. Unless agents take turns, it is `alive` itself."""


class Episode(NamedTuple):
    """An episode, in the environment's own terms and plain Python numbers."""

    copy: int
    total_reward: float
    """With several agents, the mean of theirs."""
    length: int
    info: dict[str, float]
    """For each number in `info`: its sum under `key`, and its last value under `key.last`."""
    restarted: bool = False
    """The simulator failed and was rebuilt, which cut the episode off."""
    group: str | None = None
    """With `episode_ends="group"`, the group that ended while the others went on."""
    returns: dict[str, float] | None = None
    """With several agents, the return of each that took part."""
    match: tuple[str, int] | None = None
    """Against an opponent: who met whom, and 1 for a win, 0 for a draw or -1 for a loss."""


class Given(NamedTuple):
    """The last step as the environment told it, in fresh arrays `bool[env]`."""

    terminated: dict[str, Array]
    """By agent, and by group or `ROOT` where the environment has given such a flag."""
    truncated: dict[str, Array]
    reset: Array
    """The whole copy was reset."""
    group_reset: dict[str, Array]
    """The group was reset, alone or with its copy."""
    info: dict[str, list[Any]]
    """Each copy's value of each key that was asked for, or `None`; `{agent: value}` for several."""


class Snapshot(NamedTuple):
    """What `Envs.restore` needs, in forms that are stored without pickling."""

    notes: dict[str, Any]
    """JSON."""
    arrays: dict[str, np.ndarray]


class Envs(abc.ABC):
    """A batch of copies. Results are the same on every back end."""

    num_envs: int
    groups: dict[str, Group]
    frames: dict[str, Frame]
    """The same arrays for the batch's whole life."""
    workers: int = 0
    """How many other processes step copies."""

    @abc.abstractmethod
    def reset(self, seed: np.random.SeedSequence | None = None) -> None:
        """Start a new episode in every copy: copy i from `spawn(seed, i)`, or where it was."""

    @abc.abstractmethod
    def step(self, actions: Mapping[str, Tree], active: Array | None = None) -> list[Episode]:
        """Step each copy, reset those that end, and return the episodes that did, by copy.

        `actions` has each group's arrays `[env, agent, ...]`, nested as its action space is.
        Where `active`, a `bool[env]`, is false, the copy stands still and `acted` is false.
        """

    @abc.abstractmethod
    def keep_info(self, keys: Sequence[str]) -> None:
        """Have `given` report these keys of `info` too, from the next step on."""

    def given(self) -> Given:
        """Return the last step's flags as they were given. With one agent, they are the frame's."""
        ((name, frame),) = self.frames.items()
        terminated, truncated = np.array(frame.terminated[:, 0]), np.array(frame.truncated[:, 0])
        reset = terminated | truncated
        return Given({name: terminated}, {name: truncated}, reset, {name: reset.copy()}, {})

    @abc.abstractmethod
    def unfinished(self) -> list[Episode]:
        """Return each copy's running episode, as far as it has got."""

    @abc.abstractmethod
    def snapshot(self, episodes: bool = True) -> Snapshot:
        """Describe where every copy is, without changing any.

        Without `episodes` no copy is asked, so it works after one has failed. `restore` then
        starts new episodes, with the values that `set_attr` gave.
        """

    @abc.abstractmethod
    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        """Return to `snapshot` and say True, or start new episodes from `seed` and say False."""

    @abc.abstractmethod
    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call a method of every copy, or read an attribute, and return each one's answer."""

    def call_one(self, copy: int, name: str, *args: Any) -> Any:
        """Return one copy's answer, and where it can be done, ask no other."""
        return self.call(name, *args)[copy]

    @abc.abstractmethod
    def set_attr(self, name: str, value: Any) -> None:
        """Set an attribute of every copy. It survives a restart and a `restore`."""

    @abc.abstractmethod
    def close(self) -> None:
        """Release what Canter built, silently. Closing twice is harmless."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
