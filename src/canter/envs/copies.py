"""One copy of an environment: its episodes, and how to return to the middle of one."""

import abc
import hashlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from canter.envs.buffers import Buffers, cell
from canter.envs.contract import Episode
from canter.envs.privileged import find_state
from canter.envs.simulator import Simulator
from canter.spaces.group import Group
from canter.spaces.transition import View
from canter.spaces.trees import tree_leaves

LOG_BYTES = 8 << 20
"""An episode with more actions than fit in this is not restored."""


class Copy(abc.ABC):
    """Steps a simulator with the buffers' actions, and writes what happened there."""

    groups: dict[str, Group]
    _log: bytearray | None
    """The running episode's actions, where it may be replayed."""

    def __init__(self, simulator: Simulator, index: int, seed: np.random.SeedSequence) -> None:
        """Take the first reset, which shows where the masks are. `attach` writes it."""
        self.simulator, self.index = simulator, index
        self._first = self._reset(simulator.seed(seed))
        self._state = find_state(simulator)

    def attach(self, buffers: Buffers) -> None:
        self.buffers = buffers
        self._row = buffers.action_rows[self.index].data
        self._score = cell(buffers.score[self.index, ...])
        self._length = cell(buffers.length[self.index, ...])
        self._take_seats()
        self._begin(*self._first)
        del self._first

    @abc.abstractmethod
    def step(self) -> list[Episode] | None:
        """Take a step, reset whatever it ends, and return those episodes."""

    @abc.abstractmethod
    def episode(self) -> Episode:
        """Return the running episode, as far as it has got."""

    @abc.abstractmethod
    def pick_info(self, key: str) -> Any:
        """Return the last step's value of a key of `info`."""

    @abc.abstractmethod
    def _take_seats(self) -> None: ...

    @abc.abstractmethod
    def _begin(self, obs: Any, info: Any) -> None:
        """Write what a reset returned, and start the counters."""

    def reset(self, seed: np.random.SeedSequence | None = None) -> None:
        self.buffers.rest(self.index)
        self._begin(*self._reset(None if seed is None else self.simulator.seed(seed)))

    def set_attr(self, name: str, value: Any) -> None:
        self.simulator.set_attr(name, value)
        if self._log is not None:
            self._changes[len(self._log), name] = value

    def snapshot(self) -> tuple[dict[str, Any], bytes] | None:
        """Return how the running episode began and its actions, if it can be replayed."""
        if self._log is None:
            return None
        seed, (held, shared), attributes = self._origin
        used = self.simulator.globals.seen()
        notes = {
            "seed": seed,
            "random": (held, {key: shared[key] for key in shared if key in used}),
            "globals": sorted(used),
            "attributes": attributes,
            "changes": self._changes,
            "digest": self._digest(),
        }
        return notes, bytes(self._log)

    def restore(self, notes: dict[str, Any], log: bytes, beat: Callable[[], None]) -> bool:
        """Replay an episode, and say whether that led to the same place."""
        size = len(self._row)
        if len(log) % size:
            return False
        for name, value in notes["attributes"].items():
            self.simulator.set_attr(name, value)
        self.simulator.set_random_state(notes["random"], notes["globals"])
        self._begin(*self._reset(notes["seed"]))
        changes: dict[int, list[tuple[str, Any]]] = {}
        for (offset, name), value in notes["changes"].items():
            changes.setdefault(offset, []).append((name, value))
        for offset in range(0, len(log) + 1, size):
            for name, value in changes.get(offset, ()):
                self.set_attr(name, value)
            if offset < len(log):
                beat()
                self._row[:] = log[offset : offset + size]
                if any(episode.group is None for episode in self.step() or ()):
                    return False
        return self._digest() == notes["digest"]

    def _show_state(self, views: Iterable[View]) -> None:
        """Read the privileged state into `views`, if there is one."""
        if self._state:
            self.simulator.run(self._state.read)
            for view in views:
                self._state.show(view)

    def _log_action(self) -> None:
        if (log := self._log) is not None:
            log += self._row
            if len(log) > LOG_BYTES:
                self._log = None

    def _reset(self, seed: int | None) -> tuple[Any, Any]:
        simulator = self.simulator
        self._log = None
        if simulator.plan.replay_actions:
            self._origin = seed, simulator.random_state(), simulator.attributes
            self._changes: dict[tuple[int, str], Any] = {}
            self._log = bytearray()
        return simulator.reset(seed)

    def _digest(self) -> str:
        """Return a hash of what the agents see and have earned."""
        digest = hashlib.sha256()
        digest.update(np.float64(self.episode().total_reward).tobytes())
        for frame in self.buffers.frames.values():
            alive = frame.alive[self.index]
            for array in (frame.turn, frame.first, *tree_leaves(frame.view)):
                digest.update(array[self.index][alive].tobytes())
        return digest.hexdigest()
