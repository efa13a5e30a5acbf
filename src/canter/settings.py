"""The base of every group of settings: frozen, with unknown keys refused."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import pydantic

from canter.errors import InputError, nearest

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(pydantic.BaseModel)

_NUMBERS = (int, float, int | None, float | None)
_MOST_PROBLEMS = 20


@dataclasses.dataclass(frozen=True)
class Needs:
    """In a setting's `Annotated`: it is read only while `switch`, beside it, is on or `value`."""

    switch: str
    value: str | bool | None = None

    def is_met(self, settings: "Settings", key: str) -> bool:
        """Say whether `settings` have it so for the setting at the dotted `key`."""
        found = getattr(*self._find(settings, key), None)
        return bool(found) if self.value is None else found == self.value

    def is_given(self, settings: "Settings", key: str) -> bool:
        """Say whether the switch was set, on or off, rather than left to its default."""
        holder, name = self._find(settings, key)
        return name in holder.model_fields_set

    def _find(self, holder: Any, key: str) -> tuple[Any, str]:
        *sections, name = *key.split(".")[:-1], *self.switch.split(".")
        for section in sections:
            holder = getattr(holder, section, None)
        return holder, name

    def __str__(self) -> str:
        return f"{self.switch} to {str(self.value).lower()}" if self.value else self.switch


class Unread(NamedTuple):
    """A setting that isn't at its default, though its switch is off."""

    key: str
    needs: Needs

    def error(self) -> InputError:
        return InputError(f"{self.key} has no effect here: set {self.needs}, or leave it out.")


class _Explaining(ModelMetaclass):
    # With an `__init__` in its place, pydantic would validate through that and lose its context.
    def __call__(cls, /, **values: Any) -> Any:
        with explained():
            return super().__call__(**values)


class Settings(pydantic.BaseModel, metaclass=_Explaining):
    """Declare each setting once: a field, its default and a one-sentence docstring."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )
    DEFAULTS: ClassVar[dict[str, Any]] = {}
    """A subclass's own defaults for settings that it inherits."""
    CHANGES_ONLY: ClassVar[tuple[str, ...]] = ()
    """The sections that inherit whatever they don't set, and so are stored without it."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                places = (f"{x}.{key}" for x, keys in cls.sections().items() if key in keys)
                meant = " or ".join(map(repr, places))
                hint = f" Did you mean {meant}?" if meant else nearest(str(key), cls.model_fields)
                raise ValueError(
                    f"{key!r} is not a setting of {cls.__name__}."
                    + (hint or f" Its settings are: {', '.join(cls.model_fields)}.")
                )
        return values

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _refuse_flags_as_numbers(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        if isinstance(value, bool) and field.annotation in _NUMBERS:
            raise ValueError(f"this is a number, not {str(value).lower()}.")
        return value

    @classmethod
    def sections(cls) -> Mapping[str, Collection[str]]:
        """Return the keys under each dotted section, to say where a misplaced one belongs."""
        return {}

    @classmethod
    def parse(cls, values: Any, parts: Sequence[type] = ()) -> Self:
        """Validate `values`, or raise an `InputError` with one line for each wrong key.

        `parts` are the user's own classes, which the values may name.
        """
        with explained():
            return cls.model_validate(values, context=parts)

    @classmethod
    def default_of(cls, name: str) -> Any:
        return cls.DEFAULTS.get(name, cls.model_fields[name].get_default(call_default_factory=True))

    @classmethod
    def marked(cls, mark: object) -> list[str]:
        """Return the settings that are declared as `Annotated[..., mark]`."""
        return [name for name, field in cls.model_fields.items() if mark in field.metadata]

    def unread(self, section: str = "") -> Iterator[Unread]:
        for name, value in self:
            if isinstance(value, Settings):
                yield from value.unread(f"{section}{name}.")
            for mark in type(self).model_fields[name].metadata:
                off = isinstance(mark, Needs) and not mark.is_met(self, name)
                if off and value != self.default_of(name):
                    yield Unread(section + name, mark)

    def given(self) -> dict[str, Any]:
        """Return the settings that weren't left to their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` made."""
        return self.parse(self.given() | changes)

    def filled(self, values: Mapping[str, Any]) -> Self:
        """Return a copy that has `values` wherever this has `None`, section by section."""
        changes = {}
        for name, own in self:
            if own is None and values.get(name) is not None:
                changes[name] = values[name]
            elif isinstance(own, Settings) and isinstance(values.get(name), Mapping):
                changes[name] = own.filled(values[name])
        return self.replace(**changes)


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn a failed validation into an `InputError` with one line for each wrong key."""
    try:
        yield
    except pydantic.ValidationError as error:
        raise InputError("\n".join(map(_explain, error.errors()[:_MOST_PROBLEMS]))) from None


def find_part(name: str, parts: Sequence[type], load: Callable[[str], Any] | None = None) -> Any:
    """Return the user's class that `name` ends in: from `parts`, or by `load`, or else `None`."""
    found = next((part for part in parts if part.__name__ == class_name(name)), None)
    return load(name) if found is None and load is not None and ":" in name else found


def class_name(name: str) -> str:
    return name.rpartition(":")[2].rpartition(".")[2]


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this key is required."
    else:
        message = f"{problem['msg']}, not {problem['input']!r:.80}."
    return f"{key}: {message}" if key else message
