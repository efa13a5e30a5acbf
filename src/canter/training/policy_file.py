"""A policy in a checkpoint: its weights, and enough notes to rebuild it without importing any."""

from collections.abc import Sequence
from pathlib import Path

from canter.algorithms.names import parse_algorithm
from canter.envs.contract import Snapshot
from canter.settings import explained
from canter.spaces.describe import rebuild_group
from canter.spaces.group import Group
from canter.training import checkpoint
from canter.training.evaluator import Candidate
from canter.training.team import Team, weights_of
from canter.transforms.names import parse_transform


def pack(team: Team, candidate: Candidate) -> Snapshot:
    notes = team.describe() | {
        "sample": candidate.sample,
        "env_steps": candidate.env_steps,
        "score": float(candidate.score),
    }
    return Snapshot(notes, checkpoint.flatten({"weights": candidate.weights}))


def unpack(saved: Snapshot, template: object) -> Candidate:
    weights = checkpoint.unflatten({"weights": template}, saved.arrays)["weights"]
    return Candidate(weights, *(saved.notes[key] for key in ("sample", "env_steps", "score")))


def groups_of(saved: Snapshot) -> dict[str, Group]:
    return {name: rebuild_group(group) for name, group in saved.notes["groups"].items()}


def read_policy(path: Path, parts: Sequence[type]) -> tuple[Team, Candidate]:
    saved = checkpoint.load(path)
    with explained():
        algorithm = parse_algorithm(saved.notes["algorithm"], parts)
    transforms = [parse_transform(one, parts) for one in saved.notes["transforms"]]
    team = Team(groups_of(saved), algorithm, transforms)
    return team, unpack(saved, weights_of(team.shapes()))
