"""Hashes of what an environment's modules hold, to tell whether a worker has the same.

A worker imports them anew, so it lacks what a script has changed in them, beyond `overrides`.
"""

import hashlib
import os
import random
import sys
import types
from collections.abc import Iterable
from typing import Any

import cloudpickle
import numpy as np

from canter.envs.inherit import is_installed, module_files

_FRAMEWORKS = {"__main__", "__mp_main__", "canter", "gymnasium", "numpy", "pettingzoo"}
"""Of these, only a module that defines the environment or a wrapper counts."""
_ATOMS = {type(None), bool, int, float, complex, str}


def modules_behind(classes: Iterable[type]) -> set[str]:
    """Return the loaded modules that are the user's own, or in the packages of `classes`."""
    defining = {base.__module__ for cls in classes for base in cls.__mro__} - {"__main__"}
    packages = {name.partition(".")[0] for name in defining}
    found = set()
    for name, file in module_files().items():
        package = name.partition(".")[0]
        whole = package not in _FRAMEWORKS and (package in packages or not is_installed(file))
        if package not in sys.stdlib_module_names and (whole or name in defining):
            found.add(name)
    return found


def fingerprint(module: str) -> bytes:
    """Return a hash of a module's globals, and of the attributes of the classes that it defines."""
    # Each copy has its own state of the global generators, wherever it runs.
    draws: list[Any] = [random.random, np.random.rand]
    known = {id(draw.__self__): (draw, b"") for draw in draws}

    def digest(value: Any) -> bytes:
        if type(value) in _ATOMS:
            return repr(value).encode()
        if id(value) not in known:
            known[id(value)] = value, b""  # It may hold itself. Keeping it keeps its id.
            if type(value) is np.ndarray and not value.dtype.hasobject:
                data = b"%r%r" % (value.dtype, value.shape) + hashed(value.ravel().view(np.uint8))
            elif type(value) is bytes:
                data = value
            elif isinstance(value, set | frozenset):
                data = b",".join(sorted(map(digest, value)))
            else:
                data = b",".join(map(digest, _parts(value, module)))
            known[id(value)] = value, hashed(data)
        return known[id(value)][1]

    def hashed(data: Any) -> bytes:
        return hashlib.sha256(data).digest()

    return digest(_members(sys.modules[module]))


def pickled_mark(value: Any) -> bytes:
    """Return a hash of what `fingerprint` misses: closures, and what a script's classes refer to.

    If that can't be pickled, nothing shows that it is unchanged, so no two answers are equal.
    """
    try:
        return hashlib.sha256(cloudpickle.dumps(value)).digest()
    except Exception:
        return os.urandom(32)


def _members(holder: Any) -> list[tuple[str, Any]]:
    """Return what a module or class holds, less what Python and Gymnasium write there in use."""
    return [
        (name, value)
        for name, value in sorted(vars(holder).items())
        if not isinstance(value, types.ModuleType)
        and (not name.startswith("__") or isinstance(value, types.FunctionType))
        and not (name == "metadata" and hasattr(holder, "step"))
    ]


def _parts(value: Any, module: str) -> Iterable[Any]:
    """Return the values that `value` is made of."""
    if type(value) in (list, tuple):
        return value
    if type(value) is dict:
        return value.items()
    match value:
        case type():
            own = getattr(value, "__module__", None) == module
            return value.__qualname__, own and _members(value)
        case types.FunctionType():
            return value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__
        case types.CodeType():
            return value.co_code, value.co_consts, value.co_names
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return value.fget, value.fset
        case np.memmap():
            return str(value.filename), value.offset, value.shape
    try:
        if isinstance(value, types.CellType):
            return [value.cell_contents]
        reduced = value.__reduce_ex__(4)
    except Exception:  # It can't be pickled, as a lock or a handle can't.
        return [type(value)]
    if isinstance(reduced, str):
        return [reduced]
    return *reduced[:3], *(list(items or ()) for items in reduced[3:5])
