"""Files of named arrays and JSON notes, which appear whole or not at all."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors

from canter.envs.contract import Snapshot
from canter.errors import InputError
from canter.spaces.trees import Tree
from canter.training.files import FORMAT, require_format, write_whole

_MOST_HEADER_BYTES = 100_000_000
"""The library reads no more."""


def save(path: Path, snapshot: Snapshot) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in snapshot.arrays.items()}
    notes = json.dumps(snapshot.notes)
    metadata = {"format": str(FORMAT), "notes": notes, "checksum": _checksum(notes, arrays)}
    # The library's writers copy a whole replay twice, or leave their own file behind when killed.
    header: dict[str, Any] = {"__metadata__": metadata}
    names, end = sorted(arrays, key=lambda name: -arrays[name].itemsize), 0
    for name in names:
        array, start = arrays[name], end
        end += array.nbytes
        header[name] = {"dtype": _kind(array), "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MOST_HEADER_BYTES:
        raise InputError(
            f"The notes of {path} would be past the limit of 100 MB. They hold the spaces' bounds, "
            "and each value given to `set_attr`."
        )
    write_whole(path, len(text).to_bytes(8, "little"), text, *(_bytes(arrays[x]) for x in names))


def load(path: Path) -> Snapshot:
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}.")
    damaged = f"The checkpoint {path} is damaged, or isn't Canter's"
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            require_format(metadata.get("format"), path)
            if not {"format", "notes", "checksum"} <= metadata.keys():
                raise InputError(f"{damaged}: it has no notes.")
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except (safetensors.SafetensorError, OSError, MemoryError) as error:
        raise InputError(f"{damaged}: {error}.") from None
    if metadata["checksum"] != _checksum(metadata["notes"], arrays):
        raise InputError(f"{damaged}: its content doesn't match its checksum.")
    return Snapshot(json.loads(metadata["notes"]), arrays)


def flatten(tree: Tree) -> dict[str, np.ndarray]:
    """Name each array by the fields of Canter's own types that lead to it."""
    return {_name(path): np.asarray(_plain(x)) for path, x in jax.tree.leaves_with_path(tree)}


def unflatten(template: Tree, arrays: Mapping[str, np.ndarray]) -> Tree:
    """Return a tree like `template`, which may hold shapes alone, from what `flatten` gave."""

    def read(path: Any, like: Any) -> Any:
        name = _name(path)
        if name not in arrays or (arrays[name].shape != like.shape and not _is_key(like)):
            raise InputError(f"The checkpoint has no array {name!r} of shape {like.shape}.")
        array = jax.device_put(arrays[name])
        if _is_key(like):
            return jax.random.wrap_key_data(array, impl=jax.random.key_impl(like))
        return array

    return jax.tree.map_with_path(read, template)


def section(arrays: Mapping[str, np.ndarray], name: str) -> dict[str, np.ndarray]:
    """Return the arrays under `name`, without that prefix."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _is_key(x: Any) -> bool:
    """A user's task may keep a random key in its state."""
    return jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)


def _plain(x: Any) -> Any:
    return jax.random.key_data(x) if _is_key(x) else x


def _kind(array: np.ndarray) -> str:
    """Return safetensors' name for the type."""
    sized = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
    return {"bool": "BOOL", "bfloat16": "BF16"}.get(array.dtype.name, sized)


def _bytes(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _checksum(notes: str, arrays: Mapping[str, np.ndarray]) -> str:
    checksum = zlib.crc32(notes.encode())
    for name, array in sorted(arrays.items()):
        title = json.dumps([name, _kind(array), array.shape]).encode()
        checksum = zlib.crc32(_bytes(array), zlib.crc32(title, checksum))
    return f"{checksum:08x}"
