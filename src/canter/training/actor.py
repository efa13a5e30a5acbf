"""Acting from Python, one compiled call a step."""

import functools

import jax
import numpy as np

from canter.spaces.trees import Array, Tree
from canter.training.agent import Record
from canter.training.runtime import as_key
from canter.training.team import Sights, Team, TeamMemory, TeamWeights

Acted = tuple[dict[str, Tree], TeamMemory, dict[str, Record] | None]


class Actor:
    """`Team.act` with its weights flattened once, not at each call."""

    def __init__(self, team: Team, records: bool) -> None:
        self._team, self._records = team, records
        self._compiled = {s: jax.jit(functools.partial(self._act, s)) for s in (False, True)}

    def use(self, weights: TeamWeights) -> None:
        self._arrays, self._structure = jax.tree.flatten((self._team.numbers, weights))

    def __call__(self, memory: TeamMemory, sights: Sights, bits: Array, sample: bool) -> Acted:
        """Return the actions in NumPy, the next memory and, if they were asked for, the records."""
        actions, memory, records = self._compiled[sample](self._arrays, memory, sights, bits)
        arrays, structure = jax.tree_util.tree_flatten(actions)
        return jax.tree_util.tree_unflatten(structure, map(np.asarray, arrays)), memory, records

    def _act(
        self, sample: bool, arrays: list[Array], memory: TeamMemory, sights: Sights, bits: Array
    ) -> Acted:
        numbers, weights = jax.tree.unflatten(self._structure, arrays)
        actions, memory, records = self._team.act(
            numbers, weights, memory, sights, as_key(bits), sample
        )
        return actions, memory, records if self._records else None
