"""`export`: a run's policy as ONNX files, which need neither Canter nor Python.

The package has another name than its function, which importing it would otherwise hide.
"""

import dataclasses
import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from canter.envs.build import build_envs
from canter.errors import InputError, require_extra
from canter.request import Request
from canter.seeds import Stream, spawn
from canter.training.files import write_whole
from canter.training.folder import RunFolder
from canter.training.place import evaluation_place, require_same_spaces
from canter.training.policy_file import read_policy
from canter.training.spec_file import is_stand_in
from canter.training.yaml_text import walk


@dataclasses.dataclass(frozen=True)
class Exported:
    """One group's file."""

    path: Path
    agents: tuple[str, ...]
    inputs: list[str]
    """Each as `obs: float32[batch, 4]`."""
    outputs: list[str]
    deterministic: bool
    """Otherwise it samples, by the input `noise`."""
    decisions: int
    """How many were compared with the policy's."""
    ties: int
    """In how many of those a whole number differed."""


def export(
    run: str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    checkpoint: str = "best",
    deterministic: bool | None = None,
    env: Any = None,
    parts: Sequence[type] = (),
) -> list[Exported]:
    """Write a run's policy to `path`, once it has matched the policy in onnxruntime.

    It acts as `canter.load(run)` does, unless `deterministic` says otherwise. Several groups each
    get `NAME.GROUP.onnx`. Give `env` only where the spec can't name it.
    """
    require_extra("onnx", "onnx")
    require_extra("onnxruntime", "onnx")
    from canter.exporting.model import Model
    from canter.exporting.synthetic import SyntheticEnvs
    from canter.exporting.verify import verify

    # Absolute, since a user's environment may change the working folder.
    folder, target = RunFolder(run), Path(path).expanduser().absolute()
    if target.suffix.lower() != ".onnx":
        raise InputError(f"The file's name must end in .onnx, unlike {path}.")
    request = _request(folder, env, parts)
    parts = [*parts, *request.spec.parts()]
    team, saved = read_policy(folder.checkpoint(checkpoint), parts)
    paths = _paths(target, list(team.agents))
    sample = saved.sample if deterministic is None else not deterministic
    models = {
        name: Model(agent, team.numbers, saved.weights[name], sample)
        for name, agent in team.agents.items()
    }

    spec, place = request.spec, None
    seed = spawn(spec.seed, Stream.EVALUATION)
    if spec.env.id or request.env is not None:
        place = evaluation_place(spec, request.env, request.evaluation_env)
    if place and place.spec.replay_actions:
        copies = place.source.num_envs or 1
        with build_envs(place.source, place.spec, copies, seed, workers=0) as envs:
            require_same_spaces(team.groups, envs.groups, "The environment")
            checks = verify(models, envs, seed)
    else:
        checks = verify(models, SyntheticEnvs(models), seed)

    files = []
    for file, model, check in zip(paths, models.values(), checks, strict=True):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(file, model.content)
        except OSError as error:
            raise InputError(f"Can't write to {file}: {error.strerror}.") from None
        ports = [*map(str, model.inputs)], [*map(str, model.outputs)]
        agents = model.agent.group.agents
        files.append(Exported(file, agents, *ports, not sample, check.decisions, check.ties))
    return files


def _request(folder: RunFolder, env: Any, parts: Sequence[type]) -> Request:
    """The checkpoint has the policy's settings, so what the spec can't name needs only `parts`."""
    stored = folder.read_spec()
    values = {key: stored[key] for key in stored.keys() & {"env", "evaluation", "seed"}}
    values["transforms"] = list(filter(_is_named, stored.get("transforms", ())))
    if _is_named(stored["algorithm"]):
        values["algorithm"] = stored["algorithm"]
    return Request.of(values, {} if env is None else {"env": env}, parts)


def _is_named(values: Any) -> bool:
    return not any(is_stand_in(value) for _, value in walk(values))


def _paths(target: Path, groups: list[str]) -> list[Path]:
    names = [urllib.parse.quote(name, safe="") for name in groups]
    paths = [target.with_suffix(f".{x}{target.suffix}") for x in names] if names[1:] else [target]
    for path in filter(os.path.isdir, paths):
        raise InputError(f"Can't write to {path}: it is a folder.")
    return paths
