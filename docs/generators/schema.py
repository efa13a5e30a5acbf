"""A spec's JSON Schema: pydantic's, with the short forms that validators accept."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from canter.algorithms.names import ALGORITHMS, DEFAULT, PRESETS
from canter.training.spec import Spec
from canter.transforms.names import TRANSFORMS

Schema = dict[str, Any]
OWN_CLASS = {"type": "string", "pattern": ":"}


class _FilesOnly(GenerateJsonSchema):
    """What only Python can give, such as a function or a class, is never valid in a file."""

    def callable_schema(self, schema: Any) -> Schema:
        return {"not": {}}

    is_instance_schema = is_subclass_schema = callable_schema

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def text() -> str:
    classes = [Spec, *ALGORITHMS.values(), *TRANSFORMS.values()]
    models = [(cls, "validation") for cls in classes]
    defs = models_json_schema(models, schema_generator=_FilesOnly)[1]["$defs"]
    algorithms, transforms = (
        {name: defs.pop(cls.__name__) for name, cls in known.items()}
        for known in (ALGORITHMS, TRANSFORMS)
    )
    algorithms |= {name: algorithms[values["name"]] for name, values in PRESETS.items()}
    defs |= {"Algorithm": _one_of(algorithms, DEFAULT), "Transform": _one_of(transforms)}
    for name in ("EnvSpec", "WrapperSpec"):
        defs[name]["type"] = ["string", "object"]
    spec = defs.pop("Spec") | {"anyOf": [{"required": ["env"]}, {"required": ["dataset"]}]}
    del spec["required"]
    spec["properties"]["evaluation"].pop("default", None)
    head = {"$schema": GenerateJsonSchema.schema_dialect}
    return _layout(head | spec | {"title": "A Canter spec", "$defs": defs})


def _one_of(kinds: Mapping[str, Schema], default: str | None = None) -> Schema:
    """Accept a name, or a mapping whose `name` says which keys it may have.

    Each key is described once. Defaults differ by name, so they are left out.
    """
    variants, rules = defaultdict(list), []
    for name, kind in kinds.items():
        for key, own in kind["properties"].items():
            if (own := {k: x for k, x in own.items() if k != "default"}) not in variants[key]:
                variants[key].append(own)
        chosen = {"properties": {"name": {"const": name}}}
        chosen |= {} if name == default else {"required": ["name"]}
        allowed = {"propertyNames": {"enum": list(dict.fromkeys(["name", *kind["properties"]]))}}
        allowed |= {"required": kind["required"]} if "required" in kind else {}
        rules.append({"if": chosen, "then": allowed})
    names = {"anyOf": [{"enum": list(kinds)}, OWN_CLASS]}
    keys = {key: own[0] if len(own) == 1 else {"anyOf": own} for key, own in variants.items()}
    return {
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": names,
        "properties": keys | {"name": names},
        "allOf": rules,
    } | ({} if default else {"required": ["name"]})


def _layout(value: Any, indent: str = "", key: str = "") -> str:
    """Give each setting one line, so that a change to one is one line of a diff."""
    inner = indent + "  "
    if key == "allOf":
        return "[\n" + ",\n".join(inner + json.dumps(x) for x in value) + f"\n{indent}]"
    if not isinstance(value, dict) or key in ("if", "then"):
        return json.dumps(value)
    lines = (
        f"{inner}{json.dumps(k)}: {json.dumps(x) if key == 'properties' else _layout(x, inner, k)}"
        for k, x in value.items()
    )
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
