"""Specs as plain values: in YAML or JSON files, and changed key by key."""

import datetime
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from canter.envs.naming import name_of
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.settings import Settings
from canter.training.files import FORMAT, read_file, require_format, require_shape
from canter.training.yaml_text import MOST_MIB, OWN_ARGUMENTS, parse_yaml, write_yaml
from canter.transforms.names import dump_transform
from canter.transforms.transform import Transform

Values = dict[str, Any]

SUFFIXES = (".yaml", ".yml", ".json")
_SCALARS = (str, int, float, bool, type(None), datetime.date)
_STAND_IN = "<Python object: "
# The key that a section's short form gives: `env: X` is `env: {id: X}`.
_SHORT_FORMS = {("env",): "id", ("evaluation", "env"): "id", ("algorithm",): "name"}
# A section whose every line is commented out reads as null.
_SECTIONS = ("evaluation", "network", "kwargs", "transforms", "wrappers", "space")


@dataclass
class _Env:
    id: str | None = None
    kwargs: Values = field(default_factory=dict)
    wrappers: tuple[Any, ...] = ()


@dataclass
class _Evaluation:
    env: _Env | None = None
    metric: str = "return"
    minimize: bool = False


@dataclass
class _Search:
    space: dict[str, dict[str, list[Any]]] = field(default_factory=dict)


@dataclass
class _Stored:
    """What commands read of a stored spec as plain values, without making a `Spec` of it."""

    env: _Env
    algorithm: Values
    evaluation: _Evaluation = field(default_factory=_Evaluation)
    transforms: tuple[Any, ...] = ()
    search: _Search | None = None
    seed: int = 0


def read_spec(path: Path) -> Values:
    values = parse_yaml(read_file(path, MOST_MIB, "the spec "), str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold keys and values, such as 'env: CartPole-v1'.")
    require_format(values.get("format"), path)
    return merge({}, values)


def read_stored_spec(path: Path) -> Values:
    """Read a spec that `to_yaml` wrote. What is lost of one mustn't pass for a default."""
    values = read_spec(path)
    if values.get("format") != FORMAT:
        raise InputError(
            f"{path} is damaged, or isn't one that Canter wrote: those end in 'format: {FORMAT}'."
        )
    require_shape(values, _Stored, str(path))
    return {"evaluation": {}} | values


def to_yaml(values: Values) -> bytes:
    """Return a spec's file. The format comes last, so a file that is cut off lacks it."""
    return write_yaml({key: x for key, x in values.items() if key != "format"} | {"format": FORMAT})


def to_values(value: Any, changes_only: bool = False) -> Any:
    """Return every setting, with a stand-in for each object that YAML wouldn't give back as is."""
    if isinstance(value, Transform):
        return dump_transform(value, name_of)
    if isinstance(value, type):
        return name_of(value) or value.__name__
    if not isinstance(value, Settings):
        return [to_values(part) for part in value] if isinstance(value, tuple) else _exact(value)
    values = {
        key: to_values(part, key in value.CHANGES_ONLY)
        for key, part in value
        if not changes_only or key in value.model_fields_set
    }
    # A tuple in a user's own arguments wouldn't come back as one, but these do.
    if isinstance(value, EnvSpec) and isinstance(value.groups, dict):
        values["groups"] = {name: list(agents) for name, agents in value.groups.items()}
    if not type(value).__module__.startswith("canter."):  # A user's own algorithm.
        values["name"] = name_of(type(value)) or values["name"]
    return values


def _exact(value: Any) -> Any:
    if type(value) is list:
        return [_exact(part) for part in value]
    if type(value) is dict and all(type(key) in _SCALARS for key in value):
        return {key: _exact(part) for key, part in value.items()}
    return value if type(value) in _SCALARS else stand_in(value)


def stand_in(thing: object) -> str:
    """Name an object. Data has a checksum too, so that a run on other data is another run."""
    name = getattr(thing, "__name__", type(thing).__name__)
    if isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
        name += f" {zlib.crc32(thing.tobytes()):08x}"
    elif type(thing) is tuple:
        name += f" {zlib.crc32(ascii(_exact(list(thing))).encode()):08x}"
    return f"{_STAND_IN}{name}>"


def is_stand_in(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_STAND_IN)


def merge(base: Values, changes: Mapping[str, Any], path: tuple[str, ...] = ()) -> Values:
    """Return `base` with `changes` made, section by section, and short forms written out."""
    merged, users = dict(base), not OWN_ARGUMENTS.isdisjoint(path)
    for key, value in changes.items():
        here, old = (*path, key), merged.get(key)
        if value is None and old is None and key in _SECTIONS and not users:
            continue
        if isinstance(value, Settings) and key != "algorithm" and not users:
            value = value.given()
        elif here in _SHORT_FORMS and not isinstance(value, Mapping | Settings | None):
            value = {_SHORT_FORMS[here]: value}
        # A user's own argument is passed as it is, unless it changes a part of another.
        if isinstance(value, dict) and (not users or isinstance(old, dict)):
            value = merge(dict(old) if isinstance(old, dict | Settings) else {}, value, here)
        merged[key] = value
    return merged


def nest(dotted_key: str, value: Any) -> Values:
    """Return `{"a": {"b": value}}` for `a.b`."""
    for key in reversed(dotted_key.split(".")):
        value = {key: value}
    return value


def differences(old: Any, new: Any, key: str = "", like: Any = None) -> list[str]:
    """Return the dotted keys at which two specs' values differ.

    Given `like`, the settings that `new` was made from, `old` may be from an earlier release: a
    setting that it lacks counts as its default.
    """
    if isinstance(like, tuple) and isinstance(old, list) and len(old) == len(new):
        return [key] if any(map(differences, old, new, [key] * len(old), like)) else []
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [key]
    sections = {}
    if isinstance(like, Settings):
        sections = {name: part for name, part in like if name not in like.CHANGES_ONLY}
        added = (new.keys() - old.keys()) & type(like).model_fields.keys()
        old = old | {name: to_values(like.default_of(name)) for name in added}
    return [
        found
        for k in old | new
        for found in differences(
            old.get(k), new.get(k), f"{key}.{k}" if key else str(k), sections.get(k)
        )
    ]
