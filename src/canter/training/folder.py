"""A run's folder: what is in it, and who may write to it."""

import contextlib
import importlib.metadata
import itertools
import json
import math
import os
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from canter.errors import InputError
from canter.training.files import partial_of, read_json, write_json, write_whole
from canter.training.progress import Logger
from canter.training.result import Result
from canter.training.spec_file import Values, read_stored_spec, to_yaml

_LOCK = ".lock"
_EXPERIMENTS = ("trial", "search")
_PACKAGES = ("canter", "jax", "jaxlib", "equinox", "optax", "numpy", "gymnasium")


class _Busy(InputError):
    pass


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Give a run, or the path of a folder, not {path!r:.80}.")
        # Absolute, since a user's environment may change the working folder.
        self.given, self.path = Path(path), Path(path).expanduser().absolute()
        self.spec = self.path / "spec.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.result = self.path / "result.json"
        self._checkpoints, self._versions = self.path / "checkpoints", self.path / "versions.json"
        self._loggers: Sequence[Logger] = ()

    @classmethod
    def named(cls, name: str, latest: bool) -> "RunFolder":
        """Return the first of `runs/NAME`, `runs/NAME-2`, ... that is free, or else the latest."""
        previous = None
        for folder in numbered(name):
            if not folder.is_occupied():
                break
            previous = folder
        return previous if latest and previous else folder

    @staticmethod
    def claim(name: str, stack: contextlib.ExitStack) -> "RunFolder":
        """Lock the first free one of those until `stack` closes. Other runs may be trying too."""
        for folder in (one for one in numbered(name) if not one.is_occupied()):
            with contextlib.ExitStack() as held, contextlib.suppress(_Busy):
                held.enter_context(folder.locked())
                if not folder.is_occupied():
                    stack.push(held.pop_all())
                    break
        return folder

    def inside(self, name: str) -> "RunFolder":
        folder = RunFolder(self.path / name)
        folder.given = self.given / name
        return folder

    def checkpoint(self, name: str) -> Path:
        if name not in ("best", "last"):
            raise InputError(f"A checkpoint is 'best' or 'last', not {name!r}.")
        self._refuse_experiment()
        return self._checkpoints / f"{name}.safetensors"

    def is_occupied(self) -> bool:
        # `os.path` answers False for a name that is too long, which `locked` then reports.
        if not os.path.isdir(self.path):  # noqa: PTH112
            return os.path.exists(self.path)  # noqa: PTH110
        early = {self._checkpoints, self.path / _LOCK, partial_of(self.spec)}
        early.update(partial_of(self._notes(kind)) for kind in _EXPERIMENTS)
        found = list(itertools.islice((x for x in self.path.rglob("*") if x not in early), 2))
        # A kill at the very start of a trial or a search leaves a spec of Canter's own, alone.
        if found == [self.spec] and (self.path / _LOCK).exists() and not self._checkpoints.exists():
            with contextlib.suppress(InputError):
                return not read_stored_spec(self.spec)
        return bool(found)

    def holds_run(self) -> bool:
        return self.is_occupied() and self.spec.exists() and self._checkpoints.is_dir()

    def can_resume(self) -> bool:
        """Say whether there is a checkpoint to go on from, and refuse to start a run over."""
        last, best = self.checkpoint("last"), self.checkpoint("best")
        if (best.exists() or self.result.exists()) and not last.exists():
            rest = " Its best policy still loads." if best.exists() else ""
            raise InputError(f"{last} is missing, so this run can't go on.{rest}")
        return last.exists()

    def holds(self) -> str | None:
        """Return `run`, `trial` or `search`, if it is the folder of one."""
        kinds = (x for x in _EXPERIMENTS if os.path.exists(self._notes(x)))  # noqa: PTH110
        return next(kinds, "run" if self.holds_run() else None)

    def require_free(self, wanted: str = "run") -> None:
        if (held := self.holds()) == wanted:
            raise InputError(
                f"{self.given} holds a {held} already. Continue it with --resume (resume=True), "
                "or choose another folder."
            )
        if held:
            raise InputError(f"{self.given} holds a {held}, not a {wanted}. Choose another folder.")
        if self.is_occupied():
            raise InputError(f"{self.given} exists and isn't empty. Choose another folder.")

    def read_spec(self) -> Values:
        self._refuse_experiment()
        if not self.holds_run():
            raise InputError(f"{self.given} isn't a run's folder, with spec.yaml and checkpoints.")
        return read_stored_spec(self.spec)

    def read_result(self) -> Result | None:
        """Return the result, if the run has a readable one. It can always be measured again."""
        with contextlib.suppress(InputError):
            return Result.from_json(read_json(self.result, Result)) if self.spec.exists() else None
        return None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The system frees the lock when its holder dies, however it dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise _Busy(f"Another process is training in {self.given}.") from None
        except OSError as error:
            raise InputError(f"Can't write to {self.given}: {error.strerror}.") from None
        # A search writes to its trials under its own lock.
        above = RunFolder(self.path.resolve().parent)
        searched = self.holds() == "trial" and above.holds() == "search"
        with lock, above.locked() if searched else contextlib.nullcontext():
            yield

    @contextlib.contextmanager
    def logging(self, loggers: Sequence[Logger], spec: Values) -> Iterator[None]:
        """Pass each row on to `loggers`, from their `start` to their `finish`."""
        with contextlib.ExitStack() as stack:
            for logger in loggers:
                stack.enter_context(self._started(logger, spec))
            self._loggers = loggers
            stack.callback(setattr, self, "_loggers", ())
            yield

    def begin(self, spec: Values, metrics_bytes: int) -> int:
        """Record the spec, and drop what is newer than the checkpoint that training starts from.

        Return the size that the metrics then have.
        """
        text = to_yaml(spec)
        for path in (self.result, self.metrics, self._versions):
            if path.exists() and not path.is_file():
                raise InputError(f"{path} isn't a file. Move it away, and the run can go on.")
        self._checkpoints.mkdir(exist_ok=True)
        # A kill between the two must not leave the old result as that of the new spec.
        self.result.unlink(missing_ok=True)
        write_whole(self.spec, text)
        self._record_versions()
        with self.metrics.open("a+b") as file:
            # A power cut may have left less than the checkpoint counts on, and half a row.
            end = min(metrics_bytes, file.tell())
            start = file.seek(max(0, end - 2**20))
            return file.truncate(start + file.read(end - start).rfind(b"\n") + 1)

    def discard_if_empty(self) -> None:
        """Remove a run that failed before it learnt anything, so that its command can be fixed."""
        with contextlib.suppress(OSError):
            self._checkpoints.rmdir()
            self.discard(self.metrics.name, self._versions.name)

    def discard(self, *names: str) -> None:
        """Remove these files and the spec, and then the folder unless it holds anything else."""
        with contextlib.suppress(OSError):
            for name in (*names, self.spec.name, _LOCK):
                (self.path / name).unlink(missing_ok=True)
            self.path.rmdir()

    def log(self, row: dict[str, float]) -> int:
        """Add a row of metrics, and return the file's size."""
        finite = {key: value if math.isfinite(value) else None for key, value in row.items()}
        with self.metrics.open("ab") as file:
            file.write(json.dumps(finite).encode() + b"\n")
            size = file.tell()
        for logger in self._loggers:
            logger.log(dict(row))
        return size

    def finish(self, result: Result) -> None:
        write_json(self.result, result.to_json())

    @contextlib.contextmanager
    def _started(self, logger: Logger, spec: Values) -> Iterator[None]:
        logger.start(self.path, spec)
        result = None
        try:
            yield
            result = self.read_result()
        finally:
            logger.finish(result)

    def _record_versions(self) -> None:
        versions: dict[str, Any] = {"python": platform.python_version()}
        versions |= {name: importlib.metadata.version(name) for name in _PACKAGES}
        with contextlib.suppress(InputError):
            stored = read_json(self._versions, dict[str, str | list[dict[str, str]]])
            earlier = [*stored.pop("earlier", ()), *([] if stored == versions else [stored])]
            versions |= {"earlier": earlier} if earlier else {}
        write_json(self._versions, versions)

    def _notes(self, kind: str) -> Path:
        return self.path / f"{kind}.json"

    def _refuse_experiment(self) -> None:
        if (held := self.holds()) in _EXPERIMENTS:
            trial = self.inside("winner") if held == "search" else self
            run = trial.given / min((x.name for x in trial.path.glob("seed-*")), default="seed-N")
            raise InputError(f"{self.given} holds a {held}. Name one of its runs, such as {run}.")


def numbered(name: str) -> Iterator[RunFolder]:
    stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[-60:]
    return (RunFolder(Path("runs", f"{stem}-{n}" if n > 1 else stem)) for n in itertools.count(1))
