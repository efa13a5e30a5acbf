"""What several seeds say together. NumPy only."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

FEWEST_SEEDS = 8
"""For an interval. Fewer seeds, more than a tenth of the time, all miss a quarter that fails."""
_RESAMPLES = 4_000


class Summary(NamedTuple):
    """Floats for scores `[seed]`, and arrays `[point]` for curves `[seed, point]`."""

    iqm: Any
    low: Any
    high: Any
    kind: Literal["interval", "range"]
    """Whether `low` and `high` are a 95% interval of the IQM, or the least and the greatest."""


class Curve(NamedTuple):
    """One seed's evaluations, by rising step."""

    steps: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Measures:
    """SLM Lab's four (Keng and Graesser, 2019). The first three are means over the seeds."""

    strength: float | None
    efficiency: float | None
    stability: float | None
    consistency: float | None
    undefined: dict[str, str]
    """Why, for each that is `None`."""


def iqm(values: ArrayLike) -> Any:
    """Return the mean along axis 0, without the lowest and highest quarters (rounded down)."""
    ranked = np.sort(np.asarray(values, float), axis=0)
    cut = len(ranked) // 4
    return ranked[cut : len(ranked) - cut].mean(axis=0)


def summarize(values: ArrayLike) -> Summary:
    """Return the interquartile mean over seeds (axis 0), with its interval or else the range."""
    ranked = np.sort(np.asarray(values, float), axis=0)
    count, middle = len(ranked), iqm(ranked)
    kind: Literal["interval", "range"] = "range" if count < FEWEST_SEEDS else "interval"
    low, high = ranked[0], ranked[-1]
    if kind == "interval":
        # Centred, so that equal scores give an interval of exactly no width.
        shifts, tail = _resampled_weights(count) @ (ranked - middle), _tail(count)
        low, high = middle + np.quantile(shifts, [tail, 1 - tail], axis=0)
    if ranked.ndim == 1:
        return Summary(float(middle), float(low), float(high), kind)
    return Summary(middle, low, high, kind)


def probability_of_beating(these: ArrayLike, those: ArrayLike) -> float:
    """Return the chance that a seed of one trial scores above a seed of another. A tie is half."""
    above, level = np.greater.outer(these, those), np.equal.outer(these, those)
    return float(above.mean() + level.mean() / 2)


def align(curves: Sequence[Curve]) -> Curve:
    """Return `[seed, point]` values, interpolated at every step in the span that all cover."""
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    first, last = max(x.steps[0] for x in curves), min(x.steps[-1] for x in curves)
    steps = steps[(first <= steps) & (steps <= last)]
    return Curve(steps, np.array([np.interp(steps, *curve) for curve in curves]))


def measures(curves: Sequence[Curve], random_return: float | None) -> Measures:
    """Measure the seeds' returns at their evaluations, above those of a random policy."""
    each = {"strength": _strength, "efficiency": _efficiency, "stability": _stability}
    values: dict[str, float | None] = dict.fromkeys([*each, "consistency"])
    undefined = {}
    for name in values:
        try:
            _require(random_return is not None, "a random policy's return isn't known")
            _require(min((len(x.steps) for x in curves), default=0) > 0, "a seed has no evaluation")
            above = [Curve(np.asarray(t), np.subtract(s, random_return or 0)) for t, s in curves]
            found = np.mean([each[name](x) for x in above]) if name in each else _consistency(above)
            values[name] = float(found)
        except _Undefined as reason:
            undefined[name] = str(reason)
    return Measures(**values, undefined=undefined)


class _Undefined(Exception):
    pass


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise _Undefined(reason)


def _share(part: float, whole: float) -> float:
    _require(whole > 0, "a seed did no better than a random policy")
    return part / whole


def _strength(curve: Curve) -> float:
    return curve.values.mean()


def _efficiency(curve: Curve) -> float:
    return _share((curve.values / curve.steps).sum(), curve.values.sum())


def _stability(curve: Curve) -> float:
    _require(len(curve.steps) > 1, "a seed has only one evaluation")
    return 1 - _share(np.maximum(-np.diff(curve.values), 0).sum(), curve.values[:-1].sum())


def _consistency(curves: Sequence[Curve]) -> float:
    _require(len(curves) > 1, "it takes two seeds")
    steps, values = align(curves)
    _require(len(steps), "the seeds' evaluations have no span of steps in common")
    return 1 - 2 * _share(values.std(axis=0, ddof=1).sum(), values.mean(axis=0).sum())


@functools.cache
def _resampled_weights(count: int) -> np.ndarray:
    """Return the weight of each ranked score in each bootstrap sample's IQM."""
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    cut = count // 4
    kept = np.diff(np.clip(drawn.cumsum(axis=1), cut, count - cut), axis=1, prepend=cut)
    return kept / (count - 2 * cut)


def _tail(count: int) -> float:
    """Widen the bootstrap's 2.5% as Student's t would, since few seeds make it too narrow.

    This is Hesterberg's expanded percentile interval, with t from its series in 1 / freedom.
    """
    z, freedom = NormalDist().inv_cdf(0.975), count - 1
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return NormalDist().cdf(-t * math.sqrt(count / freedom))
