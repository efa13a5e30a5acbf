"""The reference of a spec's keys."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from generators.markdown import table
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from canter.algorithms.names import ALGORITHMS, PRESETS
from canter.envs.spec import AtariSpec, EnvSpec
from canter.nets.network import Network
from canter.settings import Needs, Settings
from canter.training.spec import EvaluationSpec, SearchSpec, Spec

SECTIONS = {
    "Top level": Spec,
    "env": EnvSpec,
    "env.atari": AtariSpec,
    "evaluation": EvaluationSpec,
    "search": SearchSpec,
    "algorithm.network": Network,
}
OPENING = """# Settings

The keys of a [spec](training.md#specs), by section. This page is generated from the source, as is
the [JSON Schema](spec.schema.json). A `null` that says "by default" is filled in from the problem,
and the run's `spec.yaml` has the value. A setting that *needs* another does nothing without it, so
a run that changes it and leaves that other unsaid is refused.
[Transforms](transforms.md) have their own page."""


def page() -> str:
    parts = [OPENING]
    for title, section in SECTIONS.items():
        fields = section.model_fields.items()
        rows = ([f"`{key}`", _default(field), _meaning(field)] for key, field in fields)
        parts += [f"## {title}", table(["Key", "Default", "Meaning"], rows)]
    parts += ["## algorithm", table(["Key", "Of", "Default", "Meaning"], _algorithm_rows())]
    presets = ([f"`{name}`", f"`{json.dumps(values)}`"] for name, values in PRESETS.items())
    return "\n\n".join([*parts, "## Presets", table(["Name", "Stands for"], presets)])


def _default(field: FieldInfo, usual: Any = ...) -> str:
    value = field.get_default(call_default_factory=True) if usual is ... else usual
    plain = not (field.is_required() or isinstance(value, Settings))
    return f"`{json.dumps(to_jsonable_python(value))}`" if plain else ""


def _meaning(field: FieldInfo) -> str:
    needs = (x for x in field.metadata if isinstance(x, Needs))
    switches = (f"{x.switch}: {x.value}" if isinstance(x.value, str) else x.switch for x in needs)
    return f"{field.description}" + "".join(f" Needs `{x}`." for x in switches)


def _whose(names: list[str]) -> str:
    missing = [name for name in ALGORITHMS if name not in names]
    if len(missing) < min(len(names), 5):
        return "all" + f" but {', '.join(missing)}" * bool(missing)
    return ", ".join(names)


def _algorithm_rows() -> Iterable[list[str]]:
    """Yield each key once, with its commonest default and then the exceptions."""
    found: dict[Any, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, algorithm in ALGORITHMS.items():
        for key, field in algorithm.model_fields.items():
            if key != "name":
                default = _default(field, algorithm.DEFAULTS.get(key, ...))
                found[key, _meaning(field)][default].append(name)
    for (key, meaning), defaults in found.items():
        usual, *others = sorted(defaults, key=lambda value: -len(defaults[value]))
        shown = [usual, *(f"{value} for {', '.join(defaults[value])}" for value in others)]
        names = [name for name in ALGORITHMS if any(name in own for own in defaults.values())]
        yield [f"`{key}`", _whose(names), "; ".join(shown), meaning]
