"""Write the pages of reference from the declarations in the source."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from canter.algorithms.names import ALGORITHMS, PRESETS
from canter.envs.spec import AtariSpec, EnvSpec
from canter.nets.network import Network
from canter.settings import Settings
from canter.training.spec import EvaluationSpec, SearchSpec, Spec

DOCS = Path(__file__).parent
SECTIONS = {
    "Top level": Spec,
    "env": EnvSpec,
    "env.atari": AtariSpec,
    "evaluation": EvaluationSpec,
    "search": SearchSpec,
    "algorithm.network": Network,
}


def table(header: list[str], rows: Iterable[Iterable[Any]]) -> list[str]:
    lines = [header, ["---"] * len(header), *rows]
    return ["", *("| " + " | ".join(map(str, line)) + " |" for line in lines)]


def default(field: FieldInfo, usual: Any = ...) -> str:
    value = field.get_default(call_default_factory=True) if usual is ... else usual
    plain = not (field.is_required() or isinstance(value, Settings))
    return f"`{json.dumps(to_jsonable_python(value))}`" if plain else ""


def whose(names: list[str]) -> str:
    missing = [name for name in ALGORITHMS if name not in names]
    if len(missing) < min(len(names), 5):
        return "all" + f" but {', '.join(missing)}" * bool(missing)
    return ", ".join(names)


def algorithm_rows() -> Iterable[list[str]]:
    """Yield each key once, with its commonest default and then the exceptions."""
    found: dict[Any, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, algorithm in ALGORITHMS.items():
        for key, field in algorithm.model_fields.items():
            if key != "name":
                found[key, field.description][default(field, algorithm.USUAL.get(key, ...))] += [
                    name
                ]
    for (key, meaning), defaults in found.items():
        usual, *others = sorted(defaults, key=lambda value: -len(defaults[value]))
        shown = [usual, *(f"{value} for {', '.join(defaults[value])}" for value in others)]
        names = [name for name in ALGORITHMS if any(name in own for own in defaults.values())]
        yield [f"`{key}`", whose(names), "; ".join(shown), meaning]


def settings() -> list[str]:
    lines = ["# Settings", "", "The keys of a [spec](training.md#specs), by section."]
    for title, section in SECTIONS.items():
        fields = section.model_fields.items()
        rows = ([f"`{key}`", default(field), field.description] for key, field in fields)
        lines += ["", f"## {title}", *table(["Key", "Default", "Meaning"], rows)]
    lines += ["", "## algorithm", *table(["Key", "Of", "Default", "Meaning"], algorithm_rows())]
    presets = ([f"`{name}`", f"`{json.dumps(values)}`"] for name, values in PRESETS.items())
    return [*lines, "", "## Presets", *table(["Name", "Stands for"], presets)]


def metrics() -> list[str]:
    found = defaultdict(list)
    for name, algorithm in ALGORITHMS.items():
        for pair in algorithm.METRICS.items():
            found[pair].append(name)
    rows = ([f"`{key}`", whose(names), text] for (key, text), names in found.items())
    return [
        "# Metrics of learning",
        "",
        "Each is the mean over the updates of one collection. With several agents, its key is",
        "`GROUP/metric`. [Runs](runs.md) has the other keys of `metrics.jsonl`.",
        *table(["Metric", "Of", "How to read it"], rows),
    ]


def pages() -> dict[Path, str]:
    return {DOCS / f"{page.__name__}.md": "\n".join(page()) + "\n" for page in (settings, metrics)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
