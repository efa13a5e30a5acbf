"""What a script has assigned in the modules that it imported, as in `plant.GRAVITY = 3`.

Another process imports those anew, and would silently run another environment. A value that any
of the modules changes, such as a flag that a simulator has started, belongs to its process.
"""

import ast
import collections
import contextlib
import functools
import importlib
import importlib.util
import itertools
import pickle
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from canter.envs.channel import dumps

Overrides = dict[str, dict[tuple[str, ...], tuple[bytes, bool]]]
"""By module and by the names that lead to it there: a new value, and whether it was imported."""

_MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}


def find_overrides(files: Mapping[str, str]) -> Overrides:
    """Return the constants of these modules that hold something else, and patched functions."""
    definitions, variable = {}, {"metadata"}  # Gymnasium writes to that.
    for name, file in files.items():
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # It has no source.
            definitions[name], changed = _read(Path(file), Path(file).stat().st_mtime_ns)
            variable |= changed
    found: Overrides = {}
    for name, own in definitions.items():
        for path in (path for path in own if path[-1] not in variable):
            with contextlib.suppress(Exception):  # It is gone, or can't travel.
                *_, holder, value = itertools.accumulate(path, _member, initial=sys.modules[name])
                if _is_override(holder, own[path], value, files):
                    new = dumps(value), isinstance(own[path], tuple)
                    found.setdefault(name, {})[path] = new
    return found


def apply_overrides(overrides: Overrides) -> None:
    # All are imported first, so that `from plant import GRAVITY` takes what it took in the script.
    for name in overrides:
        with contextlib.suppress(Exception):  # Whatever needs it will meet the same error.
            importlib.import_module(name)
    for name in overrides.keys() & sys.modules.keys():
        for (*classes, key), (pickled, imported) in overrides[name].items():
            holder = functools.reduce(getattr, classes, sys.modules[name])
            new: Any = pickle.loads(pickled)
            old = getattr(holder, key, None)
            if imported or not (isinstance(old, dict | list | set) and isinstance(new, type(old))):
                setattr(holder, key, new)
            else:  # In place, since others may hold it already.
                old.clear()
                (old.extend if isinstance(old, list) else old.update)(new)


def _member(holder: Any, key: str) -> Any:
    return vars(holder)[key]


def _is_override(holder: Any, node: Any, value: Any, files: Mapping[str, str]) -> bool:
    if isinstance(value, FunctionType) and value.__globals__.get("__name__") == "__main__":
        return True
    if isinstance(node, tuple):
        origin = importlib.util.resolve_name(node[0], holder.__package__)
        return origin in files and value is not _member(sys.modules[origin], node[1])
    # An enumeration, a named tuple and their like turn their literals into something else.
    if isinstance(node, ast.FunctionDef) or type(value) is holder or hasattr(value, "__get__"):
        return False
    # It has no names, so this is only arithmetic on literals.
    return repr(value) != repr(eval(compile(ast.Expression(node), "", "eval"), {}))


@functools.cache
def _read(file: Path, modified: int) -> tuple[dict[tuple[str, ...], Any], set[str]]:
    """Return what a module binds just once, each with its node, and the names that it changes."""
    tree, changed = ast.parse(file.read_bytes()), set[str]()
    for node in ast.walk(tree):
        match node:
            case ast.Global(names=names):
                changed.update(names)
            case ast.Subscript(value=holder, ctx=ast.Store() | ast.Del()):
                changed.add(_last_name(holder))
            case ast.Attribute(value=holder, ctx=ast.Store()) if _last_name(holder) != "self":
                changed.add(node.attr)
            case ast.Call(func=ast.Attribute(value=holder, attr=method)) if method in _MUTATORS:
                changed.add(_last_name(holder))
    bound = list(_bindings(tree, ()))
    counts = collections.Counter(path for path, _ in bound)
    return {path: x for path, x in bound if x and counts[path] == 1}, changed


def _bindings(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each name with its literal, its function or whence it is imported, or else `None`."""
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
            for name, value in zip(names, values, strict=False):
                yield from _bindings(ast.Assign([name], value), path)
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            named = not node.value or any(isinstance(x, ast.Name) for x in ast.walk(node.value))
            yield (*path, name), None if named else node.value
        case ast.ImportFrom():
            origin = "." * node.level + (node.module or "")
            yield from (((*path, x.asname or x.name), (origin, x.name)) for x in node.names)
        case ast.FunctionDef(name=name):
            yield (*path, name), node
        case ast.Name(id=name, ctx=ast.Store()):
            yield (*path, name), None
        case _:
            inside = (*path, node.name) if isinstance(node, ast.ClassDef) else path
            for child in ast.iter_child_nodes(node):
                yield from _bindings(child, inside)


def _last_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    return getattr(node, "id", None) or getattr(node, "attr", "")
