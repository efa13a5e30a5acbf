"""Stored files: written whole or not at all, and read with their size, shape and format checked."""

import functools
import json
import os
import stat
from pathlib import Path
from typing import Any

import pydantic

from canter.errors import InputError

FORMAT = 1
"""Every later release opens what this format holds. `tests/fixtures` keeps examples of it."""
_MOST_JSON_MIB = 64


def require_format(found: object, path: Path) -> None:
    """Refuse a later format. Call it first: nothing else in such a file means anything yet."""
    if str(found).isdecimal() and str(found) != str(FORMAT):
        raise InputError(
            f"{path} has format {found!s:.20}, and this Canter reads format {FORMAT}. "
            "Upgrade Canter."
        )


def write_whole(path: Path, *content: bytes | memoryview) -> None:
    """Replace `path`, so that a kill or a full disk leaves the old file."""
    partial = partial_of(path)
    try:
        with partial.open("wb") as file:
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def partial_of(path: Path) -> Path:
    """Return where `write_whole` writes first, and what a kill may leave."""
    return path.with_name(f".{path.name}.partial")


def write_json(path: Path, values: dict[str, Any]) -> None:
    write_whole(path, json.dumps(values, indent=2).encode() + b"\n")


def read_file(path: Path, most_mib: int, title: str = "") -> bytes:
    try:
        found = path.stat()
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(found.st_mode):
            raise InputError(f"{path} isn't a file.")
        if found.st_size > most_mib * 2**20:
            raise InputError(f"{path} is larger than the limit of {most_mib} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {title}{path}: {error.strerror}.") from None


def read_json(path: Path, shape: Any) -> Any:
    """Return the values of a JSON file, as they are, once they are seen to have the `shape`."""
    content = read_file(path, _MOST_JSON_MIB)
    try:
        values = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    require_format(isinstance(values, dict) and values.get("format"), path)
    require_shape(values, shape, str(path))
    return values


def require_shape(values: Any, shape: Any, origin: str) -> None:
    """Refuse values that aren't of the type `shape`. Keys that it doesn't name are let be."""
    text = json.dumps(values, default=str, skipkeys=True, ensure_ascii=False)
    try:
        _checker(shape).validate_json(text.encode(errors="replace"), strict=True)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "its content"
        raise InputError(f"{origin} is damaged, in {key:.80}: {first['msg']}.") from None


@functools.cache
def _checker(shape: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(shape)
