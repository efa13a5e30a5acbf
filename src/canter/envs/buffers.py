"""The arrays that a batch's copies read and write, laid out in one block of memory."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space

from canter.envs.actions import action_reader, action_writer
from canter.envs.contract import ROOT, Episode, Frame, Given
from canter.envs.masks import flatten_mask, without_options
from canter.envs.observations import observation_writer
from canter.errors import EnvError, InputError
from canter.spaces.group import Group, is_solo
from canter.spaces.leaves import assemble, choice_sizes, leaves
from canter.spaces.transition import View
from canter.spaces.trees import Tree, tree_leaves, tree_map

_CACHE_LINE = 64


class Buffers:
    """Every process that is given the same groups finds the same arrays in the same places."""

    def __init__(
        self, groups: dict[str, Group], num_envs: int, allocate: Callable[[int], Any] = bytearray
    ) -> None:
        self.groups, self.num_envs = groups, num_envs
        self._agents = [agent for group in groups.values() for agent in group.agents]
        self.flag_keys = list(dict.fromkeys([*self._agents, *groups, ROOT]))
        self.memory: Any = None
        self._lay_out()  # Once to learn the size, and once in earnest.
        self.memory = allocate(self._size)
        self._lay_out()
        self.action_writers = [
            (name, action_writer(leaf, target))
            for name, group in groups.items()
            for leaf, target in zip(leaves(group.action_space), self.actions[name], strict=True)
        ]

    def spans(self, copies: range) -> tuple[list[slice], list[slice]]:
        """Return the parts of `memory` that belong to `copies`, and those that a step reads."""
        spans = [
            slice(at + size * copies.start, at + size * copies.stop) for at, size in self._rows
        ]
        return spans, [spans[i] for i in self._inputs]

    def given(self) -> Given:
        """Return the flags that copies with several agents wrote."""
        shown = np.asarray(self.flagged.any(axis=0))
        terminated, truncated = (
            {key: flags[:, i].copy() for i, key in enumerate(self.flag_keys) if shown[i]}
            for flags in self.flags.swapaxes(0, 1)
        )
        *groups, whole = self.resets.T.copy()
        return Given(terminated, truncated, whole, dict(zip(self.groups, groups, strict=True)), {})

    def rest(self, copy: int) -> None:
        """Record that `copy` took no step."""
        for frame in self.frames.values():
            frame.reward[copy] = 0
            frame.terminated[copy] = frame.truncated[copy] = frame.acted[copy] = False
        self.flags[copy] = self.resets[copy] = False

    def so_far(self, copy: int) -> Episode:
        """Return the return and the length of a copy's running episode."""
        if all(frame.first[copy][frame.alive[copy]].all() for frame in self.frames.values()):
            return Episode(copy, 0.0, 0, {}, returns=None if is_solo(self.groups) else {})
        return self._counted(copy)

    def cut_off(self, copy: int) -> Episode:
        """Truncate the agents of a copy that failed, where they stood if the step was lost."""
        frames = self.frames.values()
        lost = not any(frame.acted[copy].any() for frame in frames)
        episode = self.so_far(copy) if lost else self._counted(copy)
        if lost:
            self.rest(copy)
        for frame in frames:
            cut = frame.acted[copy]
            if lost:
                cut = frame.alive[copy] & self.active[copy]
                frame.acted[copy] = cut & frame.turn[copy]
                for now, then in zip(*map(tree_leaves, (frame.view, frame.next_view)), strict=True):
                    then[copy] = now[copy]
            frame.truncated[copy] |= cut & ~frame.terminated[copy]
        self.resets[copy] = True
        return episode._replace(restarted=True)

    def _counted(self, copy: int) -> Episode:
        pairs = zip(self._agents, self.returns[copy].tolist(), strict=True)
        own = None if is_solo(self.groups) else {k: x for k, x in pairs if not math.isnan(x)}
        return Episode(copy, float(self.score[copy]), int(self.length[copy]), {}, returns=own)

    def _lay_out(self) -> None:
        self._size, self._rows = 0, list[tuple[int, int]]()
        self.frames = {name: self._frame(group) for name, group in self.groups.items()}
        self._inputs = len(self._rows), -1  # `active`, and the actions.
        self.active = self._array((), bool)
        self.score = self._array((), np.float64)
        self.length = self._array((), np.int64)
        """With `score`, the running episode's, so that under `restart` they outlive a worker."""
        self.returns = self._array((len(self._agents),), np.float64)
        """Each agent's part of `score`, or NaN for one that has taken none."""
        self.flags = self._array((2, len(self.flag_keys)), bool)
        """The terminations and the truncations of several agents, as they were given."""
        self.flagged = self._array((len(self.flag_keys),), bool)
        """Which keys to show: with several agents, theirs and any other that was ever given."""
        self.resets = self._array((len(self.groups) + 1,), bool)
        """Which groups the last step reset, and then whether it reset the copy."""
        # A copy's whole action is one row of bytes, so that an episode's are cheap to keep.
        fields = [
            (f"{name}/{i}", leaf.space.dtype, (len(group.agents), *leaf.shape))
            for name, group in self.groups.items()
            for i, leaf in enumerate(leaves(group.action_space))
        ]
        rows = self._array((), np.dtype(fields, align=True))
        columns = (rows[field[0]] for field in fields)
        self.actions = {
            name: list(itertools.islice(columns, len(leaves(group.action_space))))
            for name, group in self.groups.items()
        }
        self.action_rows = rows.view(np.uint8).reshape(self.num_envs, -1)

    def _frame(self, group: Group) -> Frame:
        agents, state = len(group.agents), group.privileged_space

        def arrays(space: Space) -> Tree:
            parts = [self._array((agents, *x.shape), x.space.dtype) for x in leaves(space)]
            return assemble(space, parts)

        def view() -> View:
            obs = arrays(group.observation_space)
            options = sum(choice_sizes(group.action_space))
            mask = self._array((agents, options), bool) if group.masked else None
            return View(obs, mask, None if state is None else arrays(state))

        def flag() -> np.ndarray:
            return self._array((agents,), bool)

        reward = self._array((agents,), np.float32)
        alive = flag()
        turn = flag() if group.turn_based else alive
        return Frame(view(), flag(), alive, reward, view(), flag(), flag(), flag(), turn)

    def _array(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        shape, dtype, start = (self.num_envs, *shape), np.dtype(dtype), self._size
        self._rows.append((start, math.prod(shape[1:]) * dtype.itemsize))
        self._size += -(-math.prod(shape) * dtype.itemsize // _CACHE_LINE) * _CACHE_LINE
        if self.memory is None:
            return np.empty(shape, dtype)
        return np.ndarray(shape, dtype, self.memory, start)


class Seat:
    """One agent's cells of the buffers. Its single values are memoryviews, which are quickest."""

    def __init__(self, buffers: Buffers, name: str, copy: int, place: int) -> None:
        self.group = group = buffers.groups[name]
        self.group_name = name
        cells = tree_map(lambda array: array[copy, place, ...], buffers.frames[name])
        self.view, self.next_view = cells.view, cells.next_view
        self.first, self.alive, self.reward, self.terminated, self.truncated, self.acted = (
            cell(getattr(cells, field))
            for field in ("first", "alive", "reward", "terminated", "truncated", "acted")
        )
        self.turn = cell(cells.turn)
        self.write_obs, self.write_next_obs = (
            observation_writer(group.observation_space, list(tree_leaves(view.obs)))
            for view in (self.view, self.next_view)
        )
        sources = [array[copy, place, ...] for array in buffers.actions[name]]
        self.action = action_reader(group.action_space, sources)
        self.views = [
            (now.reshape(-1).view(np.uint8).data, then.reshape(-1).view(np.uint8).data)
            for now, then in zip(tree_leaves(self.view), tree_leaves(self.next_view), strict=True)
        ]
        """The bytes of each leaf of the view, and of the next view."""
        self._sizes = choice_sizes(group.action_space)
        blanks = (getattr(leaf.space, "start", 0) for leaf in leaves(group.observation_space))
        self._blanks = list(zip(tree_leaves(self.view.obs), blanks, strict=True))

    def clear(self) -> None:
        """Give an absent agent a view that is harmless to act on."""
        for array, blank in self._blanks:
            array[...] = blank
        if self.view.mask is not None:
            self.view.mask[...] = True

    def write_mask(self, view: View, mask: Any, live: bool) -> None:
        """Write a mask into one of the two views. Only a live agent needs a legal action."""
        target: Any = view.mask
        if mask is None:
            if live:
                raise EnvError("The action mask is missing. Give it at every reset and step.")
            target[...] = True
            return
        plain = type(mask) is np.ndarray and mask.shape == target.shape and mask.itemsize == 1
        if not plain or mask.tobytes().strip(b"\0\1"):
            mask = flatten_mask(mask, self.group.action_space)
            if mask.shape != target.shape:
                raise EnvError(f"The action mask has the shape {mask.shape}, not {target.shape}.")
        target[...] = mask
        if len(self._sizes) > 1 or not np.count_nonzero(target):
            stuck = without_options(target, self._sizes)
            if live and stuck.any():
                raise EnvError(
                    "The action mask leaves no legal action, yet the episode goes on. "
                    "End the episode there, or allow an action that does nothing."
                )
            target |= stuck


def cell(array: np.ndarray) -> Any:
    """Return a flat memoryview of `array`."""
    return array.reshape(-1).data


def check_same(groups: Mapping[str, Group], others: Mapping[str, Group], copy: int) -> None:
    """Refuse a copy whose agents or spaces are not those of the first."""
    if list(groups.items()) != list(others.items()):
        raise InputError(
            f"Every copy must have the same agents, spaces and masks, but copy {copy} has "
            f"{others} where another has {groups}."
        )
