"""Names of Python objects: `package.module:Name` and `file.py:Name`."""

import hashlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from canter.errors import InputError, nearest

FILE_MODULE = "_canter_file_"
"""How the module of a file that was loaded by its path is prefixed in `sys.modules`."""
MIRROR = "CANTER_MIRROR"
"""On a cluster's node, this variable names the folder that stands in for the caller's disk."""


def mirrored(path: str | Path) -> Path:
    """Return where this machine has the caller's absolute `path`."""
    path, root = Path(path), os.environ.get(MIRROR)
    if not root or path.is_relative_to(root):
        return path
    # Without its `..`, no path leads out of the mirror.
    return Path(root, Path(os.path.normpath(path)).relative_to(path.anchor))


def load_name(text: str) -> Any:
    """Import and return what `text` names. An error inside the user's module is left as it is."""
    place, _, name = text.rpartition(":")
    if not place or not name:
        raise InputError(f"{text!r} should look like 'package.module:Name' or 'file.py:Name'.")
    found: Any = load_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            hint = nearest(part, (known for known in dir(found) if not known.startswith("_")))
            raise InputError(f"{place} has no {name!r}.{hint}")
        found = getattr(found, part)
    return found


def name_of(obj: Any) -> str | None:
    """Return a name that finds a class or function from any working folder, if it has one.

    Lambdas and local classes have none. Nor has what `__main__` defines, since importing a
    script runs it again.
    """
    name = getattr(obj, "__qualname__", None)
    module = sys.modules.get(getattr(obj, "__module__", None) or "__main__")
    if name is None or module is None or module.__name__ == "__main__":
        return None
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not obj or not getattr(module, "__file__", None):
        return None
    file = Path(str(module.__file__)).resolve()
    # A module beside the user's script or in the working folder can't be imported from elsewhere.
    local = {Path.cwd().resolve(), Path(sys.path[0]).resolve()}
    by_path = module.__name__.startswith(FILE_MODULE)
    if file.suffix == ".py" and (by_path or (not module.__package__ and file.parent in local)):
        return f"{file}:{name}".removeprefix(os.environ.get(MIRROR, ""))
    return f"{module.__name__}:{name}"


def absolute(text: str) -> str:
    """Return `text`, with the whole path if it names something in a file."""
    place, _, name = text.rpartition(":")
    return f"{Path(place).expanduser().resolve()}:{name}" if place.endswith(".py") else text


def load_module(place: str) -> ModuleType:
    """Import `package.module`, from the working folder too, or `file.py`. Each is run once."""
    try:
        return _import(place)
    except SystemExit:
        raise InputError(
            f"{place} calls `sys.exit` as it is imported. Put that code under "
            '`if __name__ == "__main__":`.'
        ) from None


def _import(place: str) -> ModuleType:
    if place.endswith(".py"):
        return _load_file(Path(place).expanduser().resolve())
    if not all(part.isidentifier() for part in place.split(".")):
        raise InputError(f"{place!r} is neither a module's name nor a file that ends in '.py'.")
    _make_importable(Path.cwd())
    try:
        return importlib.import_module(place)
    except ModuleNotFoundError as error:
        if not f"{place}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"There is no module {place!r}. Install it, or name its file as in 'path/file.py:Name'."
        ) from None


def _load_file(file: Path) -> ModuleType:
    name, file = FILE_MODULE + hashlib.sha256(bytes(file)).hexdigest()[:12], mirrored(file)
    if not file.is_file():
        raise InputError(f"There is no file {file}.")
    for module in (sys.modules.get(name), sys.modules.get(file.stem)):
        if module and Path(getattr(module, "__file__", None) or "").resolve() == file:
            return module
    _make_importable(file.parent)
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _make_importable(folder: Path) -> None:
    # Last in the path, so that a user's `random.py` hides no library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
