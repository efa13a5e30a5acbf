"""A run's folder: what is in it, and who may write to it."""

import contextlib
import importlib.metadata
import itertools
import json
import math
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from canter.errors import InputError
from canter.training.checkpoint import write_whole
from canter.training.result import Result
from canter.training.spec_file import Values, read_spec, to_yaml

_LOCK = ".lock"
_PACKAGES = ("canter", "jax", "jaxlib", "equinox", "optax", "numpy", "gymnasium")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        # Absolute, since a user's environment may change the working folder.
        self.given, self.path = Path(path), Path(path).expanduser().absolute()
        self.spec = self.path / "spec.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.result = self.path / "result.json"

    @classmethod
    def named(cls, name: str, latest: bool) -> "RunFolder":
        """Return the first of `runs/NAME`, `runs/NAME-2`, ... that is free, or else the latest."""
        stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[-100:]
        folders = (cls(Path("runs", f"{stem}-{n}" if n > 1 else stem)) for n in itertools.count(1))
        previous = None
        for folder in folders:
            if not folder.is_occupied():
                break
            previous = folder
        return previous if latest and previous else folder

    def checkpoint(self, name: str) -> Path:
        if name not in ("best", "last"):
            raise InputError(f"A checkpoint is 'best' or 'last', not {name!r}.")
        return self.path / "checkpoints" / f"{name}.safetensors"

    def is_occupied(self) -> bool:
        if not self.path.is_dir():
            return self.path.exists()
        ours = (_LOCK, f".{self.spec.name}.partial")
        return any(entry.name not in ours for entry in self.path.iterdir())

    def require_free(self) -> None:
        if self.spec.exists():
            raise InputError(
                f"{self.given} holds a run already. Continue it with --resume (resume=True), "
                "or choose another folder."
            )
        if self.is_occupied():
            raise InputError(f"{self.given} exists and isn't empty. Choose another folder.")

    def read_spec(self) -> Values:
        if not self.spec.is_file():
            raise InputError(f"{self.given} isn't a run's folder: it has no spec.yaml.")
        return read_spec(self.spec)

    def read_result(self) -> Result | None:
        """Return the result, if the run has a readable one. It can always be measured again."""
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return Result.from_json(json.loads(self.result.read_bytes()))
        return None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system frees the lock when its holder dies, however it dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another process is training in {self.given}.") from None
        except OSError as error:
            raise InputError(f"Can't write to {self.given}: {error.strerror}.") from None
        with lock:
            yield

    def begin(self, spec: Values, metrics_bytes: int) -> None:
        """Record the spec, and drop what is newer than the checkpoint that training starts from."""
        write_whole(self.spec, to_yaml(spec))
        self.checkpoint("last").parent.mkdir(exist_ok=True)
        self.result.unlink(missing_ok=True)
        versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        self._write_json("versions.json", {"python": platform.python_version()} | versions)
        with self.metrics.open("ab") as file:
            file.truncate(min(metrics_bytes, file.tell()))

    def log(self, row: dict[str, float]) -> int:
        """Add a row of metrics, and return the file's size."""
        finite = {key: value if math.isfinite(value) else None for key, value in row.items()}
        with self.metrics.open("ab") as file:
            file.write(json.dumps(finite).encode() + b"\n")
            return file.tell()

    def finish(self, result: Result) -> None:
        self._write_json(self.result.name, result.to_json())

    def _write_json(self, name: str, values: dict[str, Any]) -> None:
        write_whole(self.path / name, json.dumps(values, indent=2).encode() + b"\n")
