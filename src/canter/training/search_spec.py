"""The `search` section of a spec."""

import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from canter.errors import nearest
from canter.settings import Settings

_KINDS = ("uniform", "loguniform", "int", "choice")
# Every candidate has the same seeds and is judged in the same way.
_UNSEARCHABLE = ("seed", "seeds", "jobs", "search", "evaluation", "format")
_MOST_VALUES = 1_000


def _check_range(given: dict[str, Any]) -> dict[str, list[Any]]:
    if len(given) != 1 or not given.keys() <= set(_KINDS):
        hint = nearest(next(iter(given), ""), _KINDS)
        raise ValueError(f"give one of {', '.join(_KINDS)}, as in {{uniform: [0, 1]}}.{hint}")
    try:
        ((kind, values),) = json.loads(json.dumps(given, allow_nan=False)).items()
    except (TypeError, ValueError):
        raise ValueError("only finite numbers, text, lists and mappings can be tried.") from None
    if not isinstance(values, list) or not values:
        raise ValueError(f"{kind} takes a list of values.")
    if kind != "choice":
        types = (int,) if kind == "int" else (int, float)
        values = [int(x) if kind == "int" and type(x) is float and not x % 1 else x for x in values]
        floor = 0 if kind == "loguniform" else -math.inf
        numbers = len(values) == 2 and all(type(x) in types for x in values)
        if not (numbers and floor < values[0] < values[1]):
            what = {"int": "whole numbers", "loguniform": "numbers above 0"}.get(kind, "numbers")
            raise ValueError(f"{kind} takes two {what}, the lower one first.")
    return {kind: values}


Range = Annotated[dict[str, Any], AfterValidator(_check_range)]


class SearchSpec(Settings):
    """Which candidates are tried, and for how long."""

    space: dict[str, Range] = Field(default_factory=dict)
    """By dotted key, `uniform`, `loguniform`, `int` or `choice`; by default the algorithm's."""
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    """How the next candidate is chosen."""
    trials: int | None = Field(None, ge=1, le=10_000)
    """The most candidates; by default 20, or the whole grid, or as many as `seconds` allows."""
    seconds: float | None = Field(None, gt=0)
    """No candidate starts after this long, over every restart."""
    prune: bool = True
    """Whether a candidate that lags behind the finished ones is stopped early."""
    final_seeds: int = Field(8, ge=1, le=10_000)
    """The new seeds on which the winner is scored again."""

    @model_validator(mode="after")
    def _check_space(self) -> Self:
        # Each one is tried in a spec before the search begins.
        if sum(len(x) for one in self.space.values() for x in one.values()) > _MOST_VALUES:
            raise ValueError(f"space has at most {_MOST_VALUES:,} choices and bounds in all.")
        for key, values in self.space.items():
            if key.partition(".")[0] in _UNSEARCHABLE and key != "evaluation.deterministic":
                raise ValueError(f"{key} is the same for every candidate, so it can't be searched.")
            if self.sampler == "grid" and not values.keys() & {"choice", "int"}:
                raise ValueError(f"a grid needs `choice` or `int` for {key}.")
        return self
