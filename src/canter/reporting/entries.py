"""What a report compares: each folder as a name, a colour and its runs."""

import colorsys
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from canter.errors import InputError
from canter.lab import stored
from canter.lab.stored import Stored, StoredRun, StoredSearch, StoredTrial
from canter.reporting.markup import Cell, tag
from canter.training.spec_file import Values, merge

_PALETTE = ("#3b78e7", "#ef7d2e", "#1fa67a", "#d6478f", "#8b62dd", "#c7a008", "#1cadc9", "#dd4b45")


@dataclass(frozen=True)
class Entry:
    index: int
    name: str
    folder: Stored
    trial: StoredTrial
    """A run is a trial of one seed. A search is its winner, or until then its best candidate."""

    @property
    def runs(self) -> list[StoredRun]:
        return self.trial.runs

    @functools.cached_property
    def keys(self) -> list[str]:
        """Those of its metrics that ever had a value, in the order in which they came."""
        rows = (row for run in self.runs for row in run.rows)
        return list({key: None for row in rows for key, x in row.items() if x is not None})

    @functools.cached_property
    def spec(self) -> Values:
        """Resolved, once a seed has begun."""
        return merge({}, self.trial.resolved_spec)

    @property
    def env(self) -> str:
        name = str((self.spec.get("env") or {}).get("id") or "recorded episodes")
        return Path(name).name if ".py:" in name else name

    @property
    def algorithm(self) -> str | None:
        return (self.spec.get("algorithm") or {}).get("name")

    @property
    def metric(self) -> str:
        return (self.spec.get("evaluation") or {}).get("metric", "return")

    @property
    def is_provisional(self) -> bool:
        """Whether its scores are the ones that it was picked for."""
        return isinstance(self.folder, StoredSearch) and self.folder.winner is None

    @property
    def colour(self) -> str:
        if self.index < len(_PALETTE):
            return _PALETTE[self.index]
        # Steps of the golden angle keep neighbours apart, however many there are.
        parts = colorsys.hls_to_rgb(0.382 * self.index % 1, 0.42 + 0.08 * (self.index % 3), 0.55)
        return "#" + bytes(round(255 * x) for x in parts).hex()

    def label(self) -> Element:
        return tag("span.label", tag("i", style=f"background: {self.colour}"), self.name)

    def cell(self) -> Cell:
        return Cell([self.label()], self.name)


def read_entries(folders: Sequence[str | os.PathLike[str]]) -> list[Entry]:
    """Read each folder once. One that only holds runs, trials or searches stands for those."""
    found = (x for folder in folders for x in _inside(Path(folder).expanduser()))
    read = {path.resolve(): stored.read(path) for path in found}
    if not read:
        raise InputError("Give at least one folder of a run, a trial or a search.")
    named = zip(_names(list(read)), read.values(), strict=True)
    return [Entry(i, name, one, _trial(one)) for i, (name, one) in enumerate(named)]


def _inside(path: Path) -> list[Path]:
    if (path / "spec.yaml").exists():
        return [path]
    return sorted(spec.parent for spec in path.glob("*/spec.yaml")) or [path]


def _names(paths: Sequence[Path]) -> list[str]:
    """Return the shortest end of each path that no other has."""

    def name(path: Path) -> str:
        length = 1
        while sum(x.parts[-length:] == path.parts[-length:] for x in paths) > 1:
            length += 1
        return Path(*path.parts[-length:]).as_posix()

    return [name(path) for path in paths]


def _trial(folder: Stored) -> StoredTrial:
    if isinstance(folder, StoredTrial):
        return folder
    if isinstance(folder, StoredRun):
        return StoredTrial(folder.path, folder.spec, [folder], folder.random_return)
    chosen = folder.winner or (folder.best and folder.trial(folder.best))
    return chosen or StoredTrial(folder.path, folder.spec, [], None)
