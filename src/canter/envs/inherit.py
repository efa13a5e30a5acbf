"""What a fresh interpreter lacks of its parent's: modules, changes to them, and registered ids."""

import contextlib
import dataclasses
import functools
import importlib.util
import pickle
import sys
import warnings
from importlib.machinery import ModuleSpec
from typing import Any

import gymnasium

from canter.envs.channel import dumps
from canter.envs.naming import load_name, mirrored
from canter.envs.overrides import apply_overrides, find_overrides

_NEVER_OVERRIDDEN = ("__main__", "__mp_main__", "canter")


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
                creator = functools.partial(_call_pickled, dumps(creator))
            if not str(creator).startswith("gymnasium."):
                entries.append(dumps(dataclasses.replace(entry, entry_point=creator)))
    loaded, installed = module_files(), (sys.prefix, sys.base_prefix)
    files = {name: file for name, file in loaded.items() if not file.startswith(installed)}
    own = {name for name, file in files.items() if not is_installed(file)}
    own |= {str(entry.entry_point).partition(":")[0] for entry in gymnasium.registry.values()}
    watched = (x for x in own & loaded.keys() if x.partition(".")[0] not in _NEVER_OVERRIDDEN)
    overrides = find_overrides({name: loaded[name] for name in sorted(watched)})
    return pickle.dumps((sys.argv, files, entries, overrides))


def inherit(state: bytes) -> None:
    """Make the parent's modules importable as it has them, and its ids known."""
    sys.argv, files, entries, overrides = pickle.loads(state)
    sys.meta_path.append(_ParentsModules(files))
    for pickled in entries:
        with contextlib.suppress(Exception):
            entry = pickle.loads(pickled)
            gymnasium.registry.setdefault(entry.id, entry)
    # A package that the environment imports may register the same ids again.
    warnings.filterwarnings("ignore", message=".*Overriding environment")
    apply_overrides(overrides)


class _ParentsModules:
    """The last resort of an import: the file that the parent has under that name."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        file = self._files.get(name)
        return importlib.util.spec_from_file_location(name, mirrored(file)) if file else None


def _call_pickled(pickled: bytes, /, **kwargs: Any) -> Any:
    return pickle.loads(pickled)(**kwargs)


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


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
