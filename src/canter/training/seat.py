"""One agent of a loaded policy: its memory, and the way from raw observations to its actions."""

import contextlib
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from canter.envs.masks import flatten_mask, mask_in, without_options
from canter.envs.observations import batch_reader, read_observation
from canter.errors import EnvError, InputError
from canter.spaces.leaves import assemble, choice_sizes, leaves
from canter.spaces.sets import set_leaves
from canter.spaces.transition import View
from canter.spaces.trees import Array, at, tree_map
from canter.training.actor import Actor
from canter.training.agent import Memory, Weights
from canter.training.team import Team, TeamMemory, TeamWeights
from canter.transforms.normalize import NormalizeRewards
from canter.transforms.transform import Context


class Acting:
    """What all of a policy's seats use, so that each group compiles once."""

    def __init__(self, team: Team, weights: TeamWeights, seed: int | None) -> None:
        self.team, self.weights, self.random = team, weights, np.random.default_rng(seed)
        self.actor = Actor(team, records=False)
        self.actor.use(weights)
        self.ask = jax.jit(self._answer, static_argnums=(0, 1))

    def _answer(
        self, method: str, name: str, weights: Weights, memory: Memory, view: View, first: Array
    ) -> Array:
        memory, view = self.team.agents[name].observe(weights, memory, view, first)
        return getattr(self.team.algorithm, method)(weights.policy, view, memory.policy)


class Seat:
    _memory: TeamMemory
    _first: np.ndarray
    _started: np.ndarray

    def __init__(self, shared: Acting, name: str) -> None:
        self._shared, self._name, self._agent = shared, name, shared.team.agents[name]
        self.group = group = self._agent.group
        self.observation_space, self.action_space = group.observation_space, group.action_space
        self._outputs, self._sizes = leaves(self.action_space), choice_sizes(self.action_space)
        # A set may be given as its items alone, so another leaf tells a batch better.
        in_sets = {
            x.path for flags, items in set_leaves(self.observation_space) for x in (flags, *items)
        }
        self._probe = min(leaves(self.observation_space), key=lambda leaf: leaf.path in in_sets)
        self._read_row = batch_reader(self.observation_space, 1)
        self._bits = np.zeros(2, np.uint32)
        self._start(1)

    def reset(self, where: Any = None) -> None:
        if where is None:
            self._first = np.ones_like(self._first)
        elif np.size(where) == len(self._first):
            self._first = self._first | np.asarray(where, bool).reshape(-1, 1)
        else:
            self._start(np.size(where))

    def act(self, obs: Any, mask: Any, sample: bool, turn: Any = None) -> Any:
        view, batched = self._read(obs, mask)
        if (rows := self._rows(view)) != len(self._first):
            self._start(rows)
        if sample:
            self._bits = self._shared.random.integers(2**32, size=2, dtype=np.uint32)
        moves = () if turn is None else (np.asarray(turn, bool).reshape(-1, 1),)
        sights = {self._name: (view, self._first, *moves)}
        actions, self._memory, _ = self._shared.actor(self._memory, sights, self._bits, sample)
        self._first = self._first & ~moves[0] if moves else self._started
        values = []
        for leaf in self._outputs:
            value = at(actions[self._name], leaf.path)[:, 0].astype(leaf.space.dtype)
            if not batched:
                value = value.item() if isinstance(leaf.space, spaces.Discrete) else value[0, ...]
            values.append(value)
        return assemble(self.action_space, values)

    def probabilities(self, obs: Any, mask: Any) -> np.ndarray:
        return self._question("probabilities", obs, mask)

    def value(self, obs: Any, mask: Any) -> Any:
        value = self._question("value", obs, mask)
        statistics = self._shared.weights[self._name].statistics.get("normalize_rewards")
        if statistics is not None:
            context = Context(np, self.observation_space, self.action_space, statistics)
            value = value / (float(NormalizeRewards().reward(context, np.float32(1))) or np.inf)
        return value if value.ndim else value.item()

    def _question(self, method: str, obs: Any, mask: Any) -> np.ndarray:
        masked = method != "value" or mask is not None or mask_in(obs) is not None
        view, batched = self._read(obs, mask, masked)
        memory, first = self._memory, self._first
        if (rows := self._rows(view)) != len(first):
            memory, first = self._blank(rows), np.ones((rows, 1), bool)
        name = self._name
        answer = self._shared.ask(
            method, name, self._shared.weights[name], memory[name], view, first
        )
        return np.array(answer)[:, 0] if batched else np.array(answer)[0, 0]

    def _blank(self, rows: int) -> TeamMemory:
        return {self._name: self._agent.init_memory((rows, 1))}

    def _rows(self, view: View) -> int:
        return len(at(view.obs, self._probe.path))

    def _start(self, rows: int) -> None:
        self._memory = self._blank(rows)
        self._first, self._started = np.ones((rows, 1), bool), np.zeros((rows, 1), bool)

    def _read(self, obs: Any, mask: Any, masked: bool = True) -> tuple[View, bool]:
        """Return the view `[row, agent]`, and whether `obs` was a batch."""
        batch, space = tuple[int, ...](), self.observation_space
        try:
            if type(obs) is np.ndarray and obs.shape == space.shape:
                mask = self._read_mask(mask, batch) if masked else None
                seen = self._read_row(obs[None])[None]
                return View(seen, None if mask is None else mask[None, None]), False
            with contextlib.suppress(LookupError, TypeError, ValueError):  # Reading it says why.
                shape = np.shape(at(obs, self._probe.path))
                batch = shape[: len(shape) > len(self._probe.shape)]
            arrays = read_observation(obs, space, batch)
        except EnvError as error:
            raise InputError(str(error)) from None
        mask = self._read_mask(mask_in(obs) if mask is None else mask, batch) if masked else None
        axes = (slice(None), None) if batch else (None, None)
        return tree_map(lambda x: x[axes], View(arrays, mask)), bool(batch)

    def _read_mask(self, mask: Any, batch: tuple[int, ...]) -> np.ndarray | None:
        sizes = self._sizes
        if mask is None and self._agent.group.masked:
            raise InputError("This policy learnt with its legal actions marked. Pass `mask`.")
        if mask is None or not sizes:
            return None
        mask = flatten_mask(mask, self.action_space)
        if mask.shape[:-1] not in ((), batch):
            raise InputError(f"The mask has the shape {mask.shape}, not {(*batch, sum(sizes))}.")
        # A batch may hold rows whose episodes are over.
        if mask.ndim == 1 and without_options(mask, sizes).any():
            raise InputError("The mask leaves no legal action.")
        return np.broadcast_to(mask, (*batch, sum(sizes)))
