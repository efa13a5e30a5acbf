"""YAML 1.2, of which JSON is a part, within limits that keep a small text from costing much."""

import functools
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import Composer
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import Node, ScalarNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from canter.errors import InputError

MOST_MIB, _MOST_VALUES, _MOST_LEVELS = 1, 100_000, 32
_MOST_DIGITS = 1_000
_LIMITS = f"the limits of {MOST_MIB} MiB, {_MOST_VALUES:,} values and {_MOST_LEVELS} levels"
OWN_ARGUMENTS = frozenset({"kwargs", "reset_options"})
"""The keys under which values go to the user's own code, with no type to check them against."""
# Text in YAML 1.2, though YAML 1.1 or Python reads each as a value. The text "no" is true.
_LOOKALIKES = {"none": "null", "nan": ".nan", "infinity": ".inf", "-infinity": "-.inf"}
_LOOKALIKES |= {"yes": "true", "on": "true", "no": "false", "off": "false"}
# What pasting leaves, and the parser's own message doesn't name.
_SLIPS = {
    "\xa0".encode(): "It has a no-break space, which doesn't count as a space.",
    rb"(?m)^[ \t]*//": "A comment starts with #, not //.",
}


def parse_yaml(text: str | bytes, origin: str, keys: Sequence[str] = ()) -> Any:
    """Read the values of a whole spec, or those that `keys` lead to."""
    stream = io.BytesIO(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
    stream.name = origin
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = functools.partial(_Composer, origin=origin, keys=keys)  # type: ignore[assignment]
    try:
        values = yaml.load(stream)
    except InputError:
        raise
    except ReaderError as error:
        problem = f"it isn't text, at position {error.position}. Save it as UTF-8."
        raise InputError(f"{origin} isn't valid YAML or JSON: {problem}") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        hints = (f"\n{hint}" for slip, hint in _SLIPS.items() if re.search(slip, stream.getvalue()))
        problem = f"{error!s:.1000}{''.join(hints)}"
        raise InputError(f"{origin} isn't valid YAML or JSON: {problem}") from None
    if _is_too_large(values):
        raise _past_limits(origin)
    return values


def write_yaml(values: Any) -> bytes:
    """Return what `parse_yaml` reads back, or refuse values that it wouldn't."""
    yaml, stream = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.Representer, yaml.default_flow_style = _Representer, False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    if not _is_too_large(values):
        yaml.dump(values, stream)
    if not 0 < stream.tell() <= MOST_MIB * 2**20:
        raise InputError(
            f"This run's spec.yaml would be past {_LIMITS}. Give the environment its data as a "
            "NumPy array, or as the name of a file."
        )
    return stream.getvalue()


def walk(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield the path of every value, sections too, with that value."""
    yield path, value
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(part, (*path, key))


def _is_too_large(values: Any) -> bool:
    paths = enumerate((path for path, _ in walk(values)), 1)
    return any(count > _MOST_VALUES or len(path) > _MOST_LEVELS for count, path in paths)


def _past_limits(origin: str) -> InputError:
    return InputError(f"{origin} is past {_LIMITS}, with its aliases expanded.")


class _Composer(Composer):
    """Counts as it reads, since building the values would already expand the merge keys."""

    def __init__(self, loader: YAML, origin: str, keys: Sequence[str]) -> None:
        super().__init__(loader)
        self._origin, self._keys = origin, list(keys)
        self._values = self._letters = 0
        self._sizes: dict[Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_key, is_alias = parent is not None and index is None, self.parser.check_event(AliasEvent)
        values, letters = self._values, self._letters
        self._keys.append(index.value if isinstance(index, ScalarNode) else "")
        if len(self._keys) > _MOST_LEVELS + 1:
            raise _past_limits(self._origin)
        node = super().compose_node(parent, index)
        if is_alias:  # One that is inside its own anchor has no size yet, and no end.
            more = self._sizes.get(node, (_MOST_VALUES, 0))
        elif isinstance(node, ScalarNode):
            more = not is_key, len(node.value)
            self._read_scalar(node, is_key)
        else:
            more = 1, 0
        self._values, self._letters = self._values + more[0], self._letters + more[1]
        if self._values > _MOST_VALUES or self._letters > MOST_MIB * 2**20:
            raise _past_limits(self._origin)
        if node.anchor:
            self._sizes[node] = self._values - values, self._letters - letters
        self._keys.pop()
        return node

    def _read_scalar(self, node: ScalarNode, is_key: bool) -> None:
        if node.style == '"':  # JSON escapes a rare character as two halves.
            halves = node.value.encode("utf-16", "surrogatepass")
            node.value = halves.decode("utf-16", "surrogatepass")
        if str(node.tag).endswith(":int") and len(node.value) > _MOST_DIGITS:
            raise ValueError(f"line {node.start_mark.line + 1} has a number that is too long.")
        meant = not (node.style or is_key) and _LOOKALIKES.get(node.value.lower())
        if meant and not OWN_ARGUMENTS.isdisjoint(self._keys):
            raise InputError(
                f"{self._origin}, line {node.start_mark.line + 1}: {node.value} would reach the "
                f"environment as text. Write {meant}, or '{node.value}' in quotes."
            )


class _Representer(SafeRepresenter):
    def represent_scalar(self, tag: Any, value: Any, style: Any = None, anchor: Any = None) -> Any:
        style = "'" if value.lower() in _LOOKALIKES else style
        return super().represent_scalar(tag, value, style, anchor)

    def represent_sequence(self, tag: Any, sequence: Any, flow_style: Any = None) -> Any:
        numbers = all(isinstance(part, int | float) for part in sequence)
        return super().represent_sequence(tag, sequence, numbers)
