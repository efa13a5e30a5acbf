"""Acting from Python, one compiled call a step."""

import functools
from typing import Any

import jax
import numpy as np

from canter.spaces.trees import Array, Tree
from canter.training.agent import Record
from canter.training.runtime import as_key
from canter.training.team import Sights, Team, TeamMemory, TeamWeights, kept_by_team, weights_of

Acted = tuple[dict[str, Tree], TeamMemory, dict[str, Record] | None]


class Actor:
    """`Team.act` with its weights flattened once, not at each call."""

    def __init__(self, team: Team, records: bool) -> None:
        self._numbers, self._compiled = team.numbers, _compiled(team, records)

    def use(self, weights: TeamWeights) -> None:
        self._arrays = jax.tree.leaves((self._numbers, weights))

    def __call__(self, memory: TeamMemory, sights: Sights, bits: Array, sample: bool) -> Acted:
        """Return the actions in NumPy, the next memory and, if they were asked for, the records."""
        actions, memory, records = self._compiled[sample](self._arrays, memory, sights, bits)
        arrays, structure = jax.tree_util.tree_flatten(actions)
        return jax.tree_util.tree_unflatten(structure, map(np.asarray, arrays)), memory, records


@kept_by_team
def _compiled(team: Team, recorded: bool) -> dict[bool, Any]:
    structure = jax.tree.structure((team.numbers, weights_of(team.shapes())))

    def act(
        sample: bool, arrays: list[Array], memory: TeamMemory, sights: Sights, bits: Array
    ) -> Acted:
        numbers, weights = jax.tree.unflatten(structure, arrays)
        actions, memory, records = team.act(numbers, weights, memory, sights, as_key(bits), sample)
        return actions, memory, records if recorded else None

    return {sample: jax.jit(functools.partial(act, sample)) for sample in (False, True)}
