"""A `VectorEnv`'s `info`, where each key has an array and perhaps a mask under `_key`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from canter.spaces.transition import MASK_KEY

FINAL_KEYS = ("final_obs", "final_info")


class VectorTally:
    """What `Tally` keeps, for every copy at once."""

    def __init__(self, num_envs: int) -> None:
        self._num_envs = num_envs
        self._numbers: dict[str, np.ndarray] = {}
        """Each key's sums and last values. The last is NaN until the episode gives one."""

    def add(self, info: Mapping[str, Any], where: np.ndarray) -> None:
        for key, values, present in columns(info, self._num_envs):
            if values.dtype == object:  # Gymnasium stores NumPy's booleans like this.
                plain = (int, float, np.bool_, np.number)
                values = np.array([x if isinstance(x, plain) else np.nan for x in values.flat])
            if key == MASK_KEY or values.dtype.kind not in "biuf" or values.size != len(where):
                continue
            values = values.reshape(-1).astype(float)
            valid = where & present & np.isfinite(values)
            if key not in self._numbers:
                self._numbers[key] = np.repeat([[0.0], [np.nan]], self._num_envs, axis=1)
            sums, last = self._numbers[key]
            sums[valid] += values[valid]
            last[valid] = values[valid]

    def totals(self, copy: int) -> dict[str, float]:
        found = {k: x[:, copy].tolist() for k, x in self._numbers.items()}
        found = {key: pair for key, pair in found.items() if np.isfinite(pair).all()}
        return {k: x[0] for k, x in found.items()} | {f"{k}.last": x[1] for k, x in found.items()}

    def clear(self, where: np.ndarray) -> None:
        for sums, last in self._numbers.values():
            sums[where], last[where] = 0.0, np.nan


def columns(
    info: Mapping[str, Any], num_envs: int, prefix: str = ""
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each dotted key, its values, and which copies gave one."""
    for key, values in info.items():
        if key in FINAL_KEYS or (str(key).startswith("_") and str(key)[1:] in info):
            continue
        if isinstance(values, Mapping):
            yield from columns(values, num_envs, f"{prefix}{key}.")
        elif np.shape(values)[:1] == (num_envs,):
            present = info.get(f"_{key}", np.ones(num_envs, bool))
            yield f"{prefix}{key}", np.asarray(values), present


def one_copy(info: Mapping[str, Any], copy: int) -> dict[str, Any]:
    """Return the `info` that one copy gave."""
    return {
        key: one_copy(values, copy) if isinstance(values, Mapping) else values[copy]
        for key, values in info.items()
        if key not in FINAL_KEYS
        and (isinstance(values, Mapping) or np.ndim(values))
        and (f"_{key}" not in info or info[f"_{key}"][copy])
    }
