"""Which of a search's parameters mattered, and whether that is more than chance."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from canter.errors import require_extra

FEWEST_CANDIDATES = 8
_SHUFFLES = 19
"""So that a parameter with no effect beats them all one time in twenty."""


class Importance(NamedTuple):
    share: float
    beyond_chance: bool


def importances(
    parameters: Mapping[str, Sequence[Any]], standings: Sequence[Any]
) -> dict[str, Importance]:
    """Return Optuna's PED-ANOVA of the best quarter, largest first, or nothing if it's too soon.

    A parameter has each candidate's value: all numbers or all text. A higher standing is better.
    """
    if len(standings) < FEWEST_CANDIDATES or len(set(standings)) == 1:
        return {}
    require_extra("optuna", "search")
    from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

    # Were the best quarter to end in a tie with the worst, it would take in everyone.
    ranked = sorted(standings)
    cutoff = max(ranked[len(ranked) * 3 // 4], next(x for x in ranked if x > ranked[0]))
    poor = np.array([standing < cutoff for standing in standings], float)
    # The least quantile takes the best candidate and all that tie with it.
    study, evaluator = _study(parameters), PedAnovaImportanceEvaluator(target_quantile=1e-9)

    def measure(losses: np.ndarray) -> dict[str, float]:
        with warnings.catch_warnings(action="ignore"):  # That it takes lower to be better.
            return get_param_importances(
                study, evaluator=evaluator, target=lambda x: losses[x.number], normalize=False
            )

    found, random = measure(poor), np.random.default_rng(0)
    chance = [measure(random.permutation(poor)) for _ in range(_SHUFFLES)]
    total = sum(found.values()) or 1
    return {
        key: Importance(found[key] / total, all(found[key] > one[key] for one in chance))
        for key in sorted(found, key=found.__getitem__, reverse=True)
    }


def _study(parameters: Mapping[str, Sequence[Any]]) -> Any:
    """Values enter by their rank, which serves every kind of range."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

    from canter.lab.sampling import quietly

    ranks, spaces = {}, dict[str, BaseDistribution]()
    for key, values in parameters.items():
        levels = {value: rank for rank, value in enumerate(sorted(set(values)))}
        ranks[key] = [levels[value] for value in values]
        unordered = CategoricalDistribution(range(len(levels)))
        ordered = IntDistribution(0, len(levels) - 1)
        spaces[key] = unordered if isinstance(values[0], str) else ordered
    with quietly():
        study = optuna.create_study()
    for row in zip(*ranks.values(), strict=True):
        chosen = dict(zip(ranks, row, strict=True))
        study.add_trial(optuna.trial.create_trial(params=chosen, distributions=spaces, value=0))
    return study
