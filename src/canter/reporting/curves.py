"""One metric of several seeds, as the few numbers that a chart draws."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from canter.lab.statistics import FEWEST_SEEDS, Curve, summarize
from canter.lab.stored import StoredRun

MOST_POINTS = 120
AXES = {"steps": "env_steps", "time": "seconds"}


def series(runs: Sequence[StoredRun], key: str, each_seed: bool = False) -> dict[str, Any] | None:
    """Return `key` against each axis, or `None` if no seed has it."""
    drawn = {}
    for axis, column in AXES.items():
        found = [(run.curve(key, column), run.state == "finished") for run in runs]
        curves = [thin(curve) for curve, _ in found if len(curve.steps)]
        finished = [done for curve, done in found if len(curve.steps)]
        if not curves:
            return None
        drawn[axis] = _line(curves[0]) if len(curves) == 1 else band(curves, finished)
        if each_seed and len(curves) > 1:
            drawn[axis]["each"] = [_line(curve) for curve in curves]
    return drawn


def thin(curve: Curve) -> Curve:
    """Average neighbouring rows until at most `MOST_POINTS` are left."""
    if len(curve.steps) <= MOST_POINTS:
        return curve
    edges = np.linspace(0, len(curve.steps), MOST_POINTS + 1).astype(int)
    return Curve(*(np.add.reduceat(x, edges[:-1]) / np.diff(edges) for x in curve))


def band(curves: Sequence[Curve], finished: Sequence[bool]) -> dict[str, Any]:
    """Summarise the seeds at each point, from where half have begun to where the last one ends.

    Cutting at the shortest would let one seed that failed early, or has just begun, hide the rest.
    A finished seed holds its last value, or the end of a curve would show only the slow ones.
    """
    ends = np.array([curve.steps[-1] for curve in curves])
    x = np.unique(np.concatenate([curve.steps for curve in curves]))
    x = x[x >= statistics.median_low(curve.steps[0] for curve in curves)]
    if len(x) > MOST_POINTS:
        x = np.linspace(x[0], x[-1], MOST_POINTS)
    values = np.array([np.interp(x, *curve) for curve in curves])
    there = np.where(finished, np.inf, ends)[:, None] >= x
    counts, lines = there.sum(axis=0), np.empty((3, len(x)))
    for count in np.unique(counts):
        at = counts == count
        lines[:, at] = summarize(values[there[:, at][:, 0]][:, at])[:3]
    named = dict(zip(("y", "low", "high"), map(_short, lines), strict=True))
    return named | {"x": _short(x), "seeds": counts.tolist(), "solid": int((x <= ends.min()).sum())}


def explanation() -> str:
    return (
        "A line is the seeds' interquartile mean, dotted once some have stopped. Its band is a "
        f"95% interval from {FEWEST_SEEDS} seeds on, or else their range."
    )


def _line(curve: Curve) -> dict[str, Any]:
    return {"x": _short(curve.steps), "y": _short(curve.values)}


def _short(values: np.ndarray) -> list[float]:
    """Round to a hundred-thousandth of the spread, or finer near zero, to keep the page small."""
    spread = np.ptp(values)
    digits = 5 + int(np.log10(np.abs(values).max() / spread + 1)) if spread else 7
    return [float(f"{x:.{digits}g}") for x in values.tolist()]
