"""What a fresh interpreter lacks of its parent's: modules loaded by path, and registered ids."""

import contextlib
import dataclasses
import functools
import importlib.util
import pickle
import sys
import warnings
from importlib.machinery import ModuleSpec
from typing import Any

import cloudpickle
import gymnasium

from canter.envs.naming import load_name, mirrored


def parent_state() -> bytes:
    """Return what `inherit` needs."""
    entries = []
    for entry in gymnasium.registry.values():
        # An id that can't travel matters only if it is used, and then Gymnasium names it.
        with contextlib.suppress(Exception):
            creator: Any = entry.entry_point
            if isinstance(creator, str) and creator.startswith("__main__:"):
                creator = load_name(creator)
            if callable(creator):  # It stays pickled, so an unused one imports nothing.
                creator = functools.partial(_call_pickled, cloudpickle.dumps(creator))
            if not str(creator).startswith("gymnasium."):
                entries.append(cloudpickle.dumps(dataclasses.replace(entry, entry_point=creator)))
    installed = sys.prefix, sys.base_prefix
    files = {name: file for name, file in module_files().items() if not file.startswith(installed)}
    return pickle.dumps((sys.argv, files, entries))


def inherit(parent: bytes) -> None:
    """Make the parent's modules importable, and its ids known."""
    sys.argv, files, entries = pickle.loads(parent)
    sys.meta_path.append(_ParentsModules(files))
    for pickled in entries:
        with contextlib.suppress(Exception):
            entry = pickle.loads(pickled)
            gymnasium.registry.setdefault(entry.id, entry)
    # A package that the environment imports may register the same ids again.
    warnings.filterwarnings("ignore", message=".*Overriding environment")


class _ParentsModules:
    """The last resort of an import: the file that the parent has under that name."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        file = self._files.get(name)
        return importlib.util.spec_from_file_location(name, mirrored(file)) if file else None


def _call_pickled(pickled: bytes, /, **kwargs: Any) -> Any:
    return pickle.loads(pickled)(**kwargs)


def module_files() -> dict[str, str]:
    """Return the file of each loaded module that has one."""
    files = {}
    for name, module in list(sys.modules.items()):
        # Not `getattr`, which would wake a module that loads itself lazily.
        with contextlib.suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                files[name] = file
    return files
