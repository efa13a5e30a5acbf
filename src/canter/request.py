"""What a caller asked for: a spec, beside the live objects that a spec can't hold."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from canter.algorithms.names import PRESETS
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.recorded.dataset import Dataset
from canter.recorded.sources import names_files
from canter.training.spec import Spec
from canter.training.spec_file import (
    SUFFIXES,
    Values,
    is_stand_in,
    merge,
    nest,
    read_spec,
    stand_in,
)
from canter.training.yaml_text import walk


@dataclasses.dataclass(frozen=True)
class Request:
    spec: Spec
    env: Any = None
    evaluation_env: Any = None
    values: Values = dataclasses.field(default_factory=dict)
    """Only what was said, objects included."""
    parts: Sequence[type] = ()
    dataset: Any = None

    @classmethod
    def of(
        cls, values: Mapping[str, Any], changes: Mapping[str, Any], parts: Sequence[type] = ()
    ) -> Self:
        """Read a spec's `values` with `changes`, in which the keys of `env` may stand alone."""
        of_env = {key: value for key, value in changes.items() if key in EnvSpec.model_fields}
        rest = {key: value for key, value in changes.items() if key not in of_env}
        merged = merge(merge(merge({}, values), rest), {"env": of_env} if of_env else {})
        said = merge({}, merged)
        env, evaluation_env = _take_object(merged), _take_object(merged.get("evaluation"))
        dataset = _take_dataset(merged)
        for path, value in walk(merged):
            if is_stand_in(value) and path != ("dataset",):  # Only training asks for that again.
                key = ".".join(map(str, path)).removesuffix(".id")
                keyword = "env" if key == "env" else path[path[0] == "env"]
                raise InputError(
                    f"This run's {key} was {value}, which a spec can't hold. Give it again from "
                    f"Python, as in canter.resume(run, {keyword}=...) or canter.evaluate(run, env)."
                )
        return cls(Spec.parse(merged, parts), env, evaluation_env, said, parts, dataset)

    def changed(self, parameters: Mapping[str, Any]) -> Self:
        """Return the request with a new value at each dotted key."""
        changes: Values = {}
        for key, value in parameters.items():
            changes = merge(changes, nest(key, value))
        return self.of(self.values, changes, [*self.parts, type(self.spec.algorithm)])

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, spec=self.spec.replace(**changes))

    def title(self, kind: str | None = None) -> str:
        """Return a name for the folder of a run, or of another `kind` of experiment."""
        live = self.env[0] if isinstance(self.env, list | tuple) and self.env else self.env
        live = live if isinstance(live, type) else getattr(live, "unwrapped", live)
        env = self.spec.env.id or getattr(live, "__name__", type(live).__name__)
        env = "recorded" if live is None and not self.spec.env.id else env
        kind = kind or f"seed{self.spec.seed}"
        return f"{env.rpartition(':')[2]}-{self.algorithm_name}-{kind}"

    @property
    def algorithm_name(self) -> str:
        """As it was asked for: a preset's own, rather than that of what it stands for."""
        said = self.values.get("algorithm")
        name = said.get("name") if isinstance(said, dict) else None
        return name if isinstance(name, str) and name in PRESETS else self.spec.algorithm.name


def spec_values(given: Any) -> Values:
    """Return the values of a spec, given its file, its values, or its environment alone."""
    if isinstance(given, str | os.PathLike) and str(given).lower().endswith(SUFFIXES):
        values = read_spec(Path(given))
        return _find_files(values, Path(given).absolute().parent)
    return merge({}, given if isinstance(given, Mapping) and "env" in given else {"env": given})


def _find_files(value: Any, folder: Path) -> Any:
    """Point each `file.py:Name` at the file beside the spec, where there is one."""
    if isinstance(value, list):
        return [_find_files(part, folder) for part in value]
    if isinstance(value, dict):
        return {k: x if k == "kwargs" else _find_files(x, folder) for k, x in value.items()}
    if isinstance(value, str) and ".py:" in value and (folder / value.rpartition(":")[0]).is_file():
        return str(folder / value)
    return value


def _take_dataset(values: Values) -> Any:
    """Remove and return episodes that are objects. With a data set, `env` may be left out."""
    if (given := values.get("dataset")) is None:
        return None
    values["env"] = values.get("env") or {}
    if names_files(given):
        return None
    values["dataset"] = stand_in(Dataset)
    return given


def _take_object(section: Values | None) -> Any:
    """Remove and return the environment of a section, if it is an object rather than a name."""
    env = section.get("env") if isinstance(section, dict) else None
    if not isinstance(env, dict) or isinstance(env.get("id"), str | int | float | None):
        return None
    return env.pop("id")
