"""A trained policy, which takes raw observations and gives the environment's own actions."""

import contextlib
from typing import Any

import jax
import numpy as np
from gymnasium import Space, spaces

from canter.envs.masks import flatten_mask, mask_in, without_options
from canter.envs.observations import read_observation
from canter.errors import EnvError, InputError
from canter.spaces.group import SOLO
from canter.spaces.leaves import assemble, choice_sizes, leaves
from canter.spaces.transition import View
from canter.spaces.trees import Array, at, tree_map
from canter.training.actor import Actor
from canter.training.agent import Memory, Weights
from canter.training.team import Team, TeamMemory, TeamWeights
from canter.transforms.normalize import NormalizeRewards
from canter.transforms.transform import Context


class Policy:
    """Each method takes one observation, or a batch whose arrays have one more axis in front."""

    _memory: TeamMemory
    _first: np.ndarray
    _started: np.ndarray

    def __init__(
        self, team: Team, weights: TeamWeights, deterministic: bool, seed: int | None = None
    ) -> None:
        self.team, self.weights = team, weights
        self.deterministic = deterministic
        """How `act` chooses unless told: the way that the run was evaluated."""
        self._agent = team.agents[SOLO]
        self.observation_space: Space = self._agent.group.observation_space
        self.action_space: Space = self._agent.group.action_space
        self._probe, self._outputs = leaves(self.observation_space)[0], leaves(self.action_space)
        self._sizes = choice_sizes(self.action_space)
        self._actor = Actor(team, records=False)
        self._actor.use(weights)
        self._ask = jax.jit(self._answer, static_argnums=0)
        self._random = np.random.default_rng(seed)
        self._bits = np.zeros(2, np.uint32)
        self._start(1)

    def reset(self, where: Any = None) -> None:
        """Clear the memory as an episode starts: of every row, or where `where` is true."""
        if where is None:
            self._first = np.ones_like(self._first)
        elif np.size(where) == len(self._first):
            self._first = self._first | np.asarray(where, bool).reshape(-1, 1)
        else:
            self._start(np.size(where))

    def act(self, obs: Any, mask: Any = None, deterministic: bool | None = None) -> Any:
        """Return the action. `mask` marks the legal ones, where `obs` doesn't."""
        view, batched = self._read(obs, mask)
        if (rows := self._rows(view)) != len(self._first):
            self._start(rows)
        sample = not (self.deterministic if deterministic is None else deterministic)
        if sample:
            self._bits = self._random.integers(2**32, size=2, dtype=np.uint32)
        sights = {SOLO: (view, self._first)}
        actions, self._memory, _ = self._actor(self._memory, sights, self._bits, sample)
        self._first = self._started
        values = []
        for leaf in self._outputs:
            value = at(actions[SOLO], leaf.path)[:, 0].astype(leaf.space.dtype)
            if not batched:
                value = value.item() if isinstance(leaf.space, spaces.Discrete) else value[0, ...]
            values.append(value)
        return assemble(self.action_space, values)

    def probabilities(self, obs: Any, mask: Any = None) -> np.ndarray:
        """Return the probability of each discrete option, laid out as a flat mask is."""
        return self._question("probabilities", obs, mask)

    def value(self, obs: Any) -> Any:
        """Return the discounted return that the policy expects, with normalisation undone."""
        value = self._question("value", obs, None)
        statistics = self.weights[SOLO].statistics.get("normalize_rewards")
        if statistics is not None:
            context = Context(np, self.observation_space, self.action_space, statistics)
            value = value / (float(NormalizeRewards().reward(context, np.float32(1))) or np.inf)
        return value if value.ndim else value.item()

    def _question(self, method: str, obs: Any, mask: Any) -> np.ndarray:
        view, batched = self._read(obs, mask, masked=method != "value")
        memory, first = self._memory, self._first
        if (rows := self._rows(view)) != len(first):
            memory, first = self.team.init_memory(rows), np.ones((rows, 1), bool)
        answer = self._ask(method, self.weights[SOLO], memory[SOLO], view, first)
        return np.array(answer)[:, 0] if batched else np.array(answer)[0, 0]

    def _answer(
        self, method: str, weights: Weights, memory: Memory, view: View, first: Array
    ) -> Array:
        memory, view = self._agent.observe(weights, memory, view, first)
        return getattr(self.team.algorithm, method)(weights.policy, view, memory.policy)

    def _rows(self, view: View) -> int:
        return len(at(view.obs, self._probe.path))

    def _start(self, rows: int) -> None:
        self._memory = self.team.init_memory(rows)
        self._first, self._started = np.ones((rows, 1), bool), np.zeros((rows, 1), bool)

    def _read(self, obs: Any, mask: Any, masked: bool = True) -> tuple[View, bool]:
        """Return the view `[row, agent]`, and whether `obs` was a batch."""
        batch: tuple[int, ...] = ()
        with contextlib.suppress(LookupError, TypeError, ValueError):  # Reading it says why.
            shape = np.shape(at(obs, self._probe.path))
            batch = shape[: len(shape) > len(self._probe.shape)]
        try:
            arrays = read_observation(obs, self.observation_space, batch)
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
