"""The numbers in `info`, added up over an episode."""

import statistics
from collections.abc import Mapping, Sequence
from copy import deepcopy
from math import isfinite
from typing import Any

import numpy as np

from canter.spaces.transition import MASK_KEY

_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_})


class Tally:
    """The sum and the last value of each finite number, under dotted keys."""

    def __init__(self) -> None:
        self._sums: dict[Any, float] = {}
        self._last: dict[Any, float] = {}

    def add(self, info: Mapping[Any, Any], prefix: str = "") -> None:
        sums, last = self._sums, self._last
        for key, value in info.items():
            if prefix:
                key = f"{prefix}{key}"
            if type(value) in _NUMBERS:
                number = float(value)
            elif isinstance(value, Mapping):
                self.add(value, f"{key}.")
                continue
            elif key != MASK_KEY and _is_one_number(value):
                number = float(value.item())
            else:
                continue
            if isfinite(number):
                sums[key] = sums.get(key, 0.0) + number
                last[key] = number

    def totals(self) -> dict[str, float]:
        """Return each sum under `key`, and each last value under `key.last`."""
        if not self._sums:
            return {}
        sums = {str(key): total for key, total in self._sums.items() if isfinite(total)}
        return sums | {f"{key}.last": value for key, value in self._last.items()}


def mean_totals(each: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return each key's mean over those that have it."""
    keys = dict.fromkeys(key for totals in each for key in totals)
    return {key: statistics.fmean(x[key] for x in each if key in x) for key in keys}


def pick(info: Any, key: str) -> Any:
    """Return a copy of the value under `key`, which may be dotted, or `None`."""
    if not isinstance(info, Mapping):
        return None
    if key in info:
        return deepcopy(info[key])
    head, _, rest = key.partition(".")
    return pick(info.get(head), rest) if rest else None


def _is_one_number(value: Any) -> bool:
    if not hasattr(value, "item") or getattr(value, "shape", ()) not in ((), (1,)):
        return False
    return isinstance(value.item(), int | float)
