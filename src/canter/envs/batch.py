"""Copies that Canter steps itself, in this process and in workers."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from canter.envs.contract import Envs, Episode, Snapshot
from canter.envs.plan import Plan
from canter.envs.shard import Shard
from canter.envs.stored import decode, encode
from canter.seeds import spawn
from canter.spaces.trees import Array, Tree


class Batch(Envs):
    """Every copy in this process."""

    def __init__(self, plan: Plan, seed: np.random.SeedSequence) -> None:
        self.num_envs, self._plan = plan.num_envs, plan
        self._attributes: dict[str, Any] = {}
        self._steps, self._all_active = 0, False
        self._local = Shard(plan, range(plan.num_envs), bytearray)
        try:
            self.groups = self._local.build(seed, seed, {})
        except BaseException:
            self.close()
            raise
        self._board = self._local.board
        self.frames = self._board.frames

    def reset(self, seed: np.random.SeedSequence | None = None) -> None:
        self._ask("reset", seed)

    def step(self, actions: Mapping[str, Tree], active: Array | None = None) -> list[Episode]:
        for name, write in self._board.action_writers:
            write(actions[name])
        if active is not None or not self._all_active:
            self._all_active = active is None
            self._board.active[:] = True if active is None else active
        self._steps += 1
        return self._local.step()

    def snapshot(self) -> Snapshot:
        saved = self._ask("snapshot")
        notes = {"steps": self._steps, "attributes": {}, "copies": None}
        for name, value in self._attributes.items():
            try:
                notes["attributes"][name] = encode(value)
            except TypeError as error:
                warnings.warn(f"Set {name!r} again after resuming: {error}.", stacklevel=2)
                saved = [None]
        if None in saved:
            return Snapshot(notes, {})
        notes["copies"] = [encode(copy) for copy, _ in saved]
        logs = {f"actions.{i}": np.frombuffer(log, np.uint8) for i, (_, log) in enumerate(saved)}
        return Snapshot(notes, logs)

    def restore(self, snapshot: Snapshot, seed: np.random.SeedSequence) -> bool:
        notes = snapshot.notes
        self._steps = notes["steps"]
        attributes = {name: decode(value) for name, value in notes["attributes"].items()}
        if self._plan.replay_actions and len(notes["copies"] or ()) == self.num_envs:
            saved = [
                (decode(copy), snapshot.arrays[f"actions.{i}"].tobytes())
                for i, copy in enumerate(notes["copies"])
            ]
            if all(self._ask("restore", saved)):
                self._attributes |= attributes
                return True
        for name, value in attributes.items():
            self.set_attr(name, value)
        self.reset(spawn(seed, self._steps))
        return False

    def call(self, name: str, *args: Any, **kwargs: Any) -> list[Any]:
        return self._ask("call", name, args, kwargs)

    def set_attr(self, name: str, value: Any) -> None:
        self._ask("set_attr", name, value)
        self._attributes[name] = value

    def close(self) -> None:
        self._local.close()

    def _ask(self, command: str, *args: Any) -> list[Any]:
        return getattr(self._local, command)(*args)
