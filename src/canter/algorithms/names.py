"""The algorithms that a spec can name."""

from collections.abc import Mapping, Sequence
from typing import Any

from canter.algorithms.algorithm import Algorithm
from canter.algorithms.ppo import PPO
from canter.errors import InputError, nearest

ALGORITHMS: dict[str, type[Algorithm]] = {"ppo": PPO}
DEFAULT = "ppo"


def parse_algorithm(value: Any, parts: Sequence[type] = ()) -> Algorithm:
    """Accept an algorithm, its name or its settings. A user's own class is found in `parts`."""
    if isinstance(value, type) and issubclass(value, Algorithm):
        value = value.model_validate({})
    if isinstance(value, Algorithm):
        # Under a built-in name, a subclass would be loaded and resumed as its parent.
        if ALGORITHMS.get(value.name, type(value)) is not type(value):
            raise InputError(f"{type(value).__name__} needs a `name` other than {value.name!r}.")
        return value
    settings = dict(value) if isinstance(value, Mapping) else {"name": value}
    name = str(settings.pop("name", None) or DEFAULT)
    own = (part for part in parts if issubclass(part, Algorithm))
    known = ALGORITHMS | {part.model_fields["name"].default: part for part in own}
    if name not in known:
        raise InputError(
            f"There is no algorithm {name!r}.{nearest(name, known)} The algorithms are: "
            f"{', '.join(known)}. From Python, give a class of your own in `parts`."
        )
    return known[name].model_validate(settings)
