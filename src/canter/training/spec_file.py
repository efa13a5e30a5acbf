"""Specs as plain values: in YAML or JSON files, and changed key by key."""

import datetime
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from canter.envs.naming import name_of
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.settings import Settings
from canter.transforms.names import dump_transform
from canter.transforms.transform import Transform

Values = dict[str, Any]

SUFFIXES = (".yaml", ".yml", ".json")
_MOST_BYTES = 2**20
_MOST_VALUES = 100_000
_MOST_DEPTH = 32
_SCALARS = (str, int, float, bool, type(None), datetime.date)
_STAND_IN = "<Python object: "
# The key that a section's short form gives: `env: X` is `env: {id: X}`.
_SHORT_FORMS = {("env",): "id", ("evaluation", "env"): "id", ("algorithm",): "name"}


def read_spec(path: Path) -> Values:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read the spec {path}: {error.strerror}.") from None
    if len(content) > _MOST_BYTES:
        raise InputError(f"The spec {path} is larger than the limit of 1 MiB.")
    values = parse_yaml(content, str(path))
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold keys and values, such as 'env: CartPole-v1'.")
    return merge({}, values)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Read YAML 1.2, of which JSON is a part."""
    too_large = f"{origin} is past the limits of {_MOST_VALUES:,} values and {_MOST_DEPTH} levels."
    stream = io.BytesIO(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
    stream.name = origin
    try:
        values = YAML(typ="safe", pure=True).load(stream)
    except (YAMLError, ValueError) as error:
        raise InputError(f"{origin} isn't valid YAML or JSON: {error}") from None
    except RecursionError:
        raise InputError(too_large) from None
    # Aliases let a small file stand for a huge or endless tree.
    for count, (path, _) in enumerate(walk(values)):
        if count > _MOST_VALUES or len(path) > _MOST_DEPTH:
            raise InputError(too_large)
    return values


def to_yaml(values: Values) -> bytes:
    yaml, stream = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(values, stream)
    return stream.getvalue()


def to_values(settings: Settings) -> Values:
    """Return every setting, with a stand-in for each object that YAML wouldn't give back as is."""

    def plain(value: Any, changes_only: bool = False) -> Any:
        if isinstance(value, Transform):
            return dump_transform(value, name_of)
        if isinstance(value, Settings):
            # Evaluation's environment inherits whatever it doesn't set.
            inherits = value is getattr(settings, "evaluation", None)
            kept = [pair for pair in value if not changes_only or pair[0] in value.model_fields_set]
            values = {key: plain(part, inherits) for key, part in kept}
            # A tuple in a user's own arguments wouldn't come back as one, but these do.
            if isinstance(value, EnvSpec) and isinstance(value.groups, dict):
                values["groups"] = {name: list(agents) for name, agents in value.groups.items()}
            if not type(value).__module__.startswith("canter."):  # A user's own algorithm.
                values["name"] = name_of(type(value)) or values["name"]
            return values
        if isinstance(value, type):
            return name_of(value) or value.__name__
        return [plain(part) for part in value] if isinstance(value, tuple) else _exact(value)

    return plain(settings)


def _exact(value: Any) -> Any:
    if type(value) is list:
        return [_exact(part) for part in value]
    if type(value) is dict and all(type(key) in _SCALARS for key in value):
        return {key: _exact(part) for key, part in value.items()}
    return value if type(value) in _SCALARS else stand_in(value)


def stand_in(thing: object) -> str:
    return f"{_STAND_IN}{getattr(thing, '__name__', type(thing).__name__)}>"


def is_stand_in(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_STAND_IN)


def merge(base: Values, changes: Mapping[str, Any], path: tuple[str, ...] = ()) -> Values:
    """Return `base` with `changes` made, section by section, and short forms written out."""
    merged, users = dict(base), not {"kwargs", "reset_options"}.isdisjoint(path)
    for key, value in changes.items():
        here, old = (*path, key), merged.get(key)
        if isinstance(value, Settings) and key != "algorithm" and not users:
            value = {name: getattr(value, name) for name in value.model_fields_set}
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


def walk(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield the path of every value, sections too, with that value."""
    yield path, value
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(part, (*path, key))


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Return the dotted keys at which two specs' values differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [key.removeprefix(".")]
    return [x for k in old | new for x in differences(old.get(k), new.get(k), f"{key}.{k}")]
