"""`record`: a run's best policy plays episodes, which are kept as a Minari data set."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import gymnasium
import numpy as np

from canter.batch import require_whole
from canter.envs.build import build_envs
from canter.envs.contract import Envs, Episode
from canter.envs.recorder import Recorder
from canter.envs.spec import EnvSpec
from canter.errors import InputError
from canter.recorded.minari_files import require_free, write_minari
from canter.request import Request
from canter.seeds import Stream, spawn
from canter.spaces.alike import require_same_spaces
from canter.spaces.group import SOLO, is_solo
from canter.spaces.transition import MASK_KEY, Transition
from canter.spaces.trees import Array, Tree, tree_map
from canter.training.experience import Played
from canter.training.folder import RunFolder
from canter.training.place import EVALUATION_COPIES, Place
from canter.training.policy_file import read_policy
from canter.training.result import Evaluation
from canter.training.stepped import SteppedPlayer
from canter.training.team import Team


class Recording(NamedTuple):
    dataset_id: str
    path: Path
    evaluation: Evaluation
    """Of the episodes that were kept."""


def record(
    run: str | os.PathLike[str],
    dataset_id: str,
    episodes: int = 100,
    *,
    deterministic: bool | None = None,
    seed: int = 0,
    env: Any = None,
    parts: Sequence[type] = (),
) -> Recording:
    """Write new episodes of a run's best policy, in its training environment, to a new data set.

    It acts as it was evaluated, unless `deterministic` says. Give `env` only where the spec can't.
    """
    require_whole(1, episodes=episodes)
    require_whole(seed=seed)
    require_free(dataset_id)
    folder = RunFolder(run)
    # Held-out data must not find its way into a training set.
    stored = folder.read_spec()
    stored["evaluation"]["env"] = None
    request = Request.of(stored, {} if env is None else {"env": env}, parts)
    spec, rules = request.spec, request.spec.evaluation
    team, saved = read_policy(folder.checkpoint("best"), [*parts, *spec.parts()])
    if not is_solo(team.groups):
        raise InputError("A Minari data set holds one agent's episodes, and this run has several.")
    sample = saved.sample if deterministic is None else not deterministic

    place, stream = Place(spec.env.replace(num_envs=None), request.env), spawn(seed, Stream.RECORD)
    copies = place.source.num_envs or min(episodes, EVALUATION_COPIES)
    with contextlib.ExitStack() as stack:
        envs = stack.enter_context(
            build_envs(place.source, place.spec, copies, stream, spec.workers)
        )
        require_same_spaces(team.groups, envs.groups, "The environment")
        player = _KeepingPlayer(team, envs)
        played = player.play(saved.weights, sample, episodes, rules.max_episode_steps, stream)
    evaluation = Evaluation.of(played, rules.metric, sample)
    path = write_minari(
        dataset_id,
        player.kept,
        envs.groups[SOLO],
        env=_recoverable(place),
        algorithm_name=team.algorithm.name,
        description=f"Recorded by Canter. The mean return is {evaluation.mean_return:.6g}.",
    )
    return Recording(dataset_id, path, evaluation)


class _Tape:
    """A batch that keeps a copy of each step."""

    def __init__(self, envs: Envs) -> None:
        self._envs, self._recorder = envs, Recorder(envs, 1)
        self.steps: list[Transition] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._envs, name)

    def step(self, actions: Mapping[str, Tree], active: Array) -> list[Episode]:
        self._recorder.before(0)
        ended = self._envs.step(actions, active)
        self._recorder.after(0, actions)
        self.steps.append(tree_map(np.copy, self._recorder.transitions[SOLO]))
        return ended


class _KeepingPlayer(SteppedPlayer):
    def __init__(self, team: Team, envs: Envs) -> None:
        self._tape, self.kept = _Tape(envs), list[dict[str, Any]]()
        super().__init__(team, cast(Envs, self._tape))

    def wave(self, *args: Any, **kwargs: Any) -> list[Played]:
        played = super().wave(*args, **kwargs)
        steps = tree_map(lambda *rows: np.concatenate(rows), *self._tape.steps)
        self._tape.steps.clear()
        self.kept += [_as_minari(steps, one) for one in played]
        return played


def _as_minari(wave: Transition, played: Played) -> dict[str, Any]:
    copy = played.episode.copy
    own = tree_map(lambda x: x[wave.acted[:, copy, 0], copy, 0], wave)
    own.truncated[-1] |= played.capped
    views = tree_map(lambda x, y: np.concatenate([x, y[-1:]]), own.view, own.next_view)
    return {
        "observations": views.obs,
        "actions": own.action,
        "rewards": own.reward,
        "terminations": own.terminated,
        "truncations": own.truncated,
        "infos": {} if views.mask is None else {MASK_KEY: views.mask},
    }


def _recoverable(place: Place) -> str | None:
    """Return the id with which Minari can rebuild the environment, if an id alone does that."""
    plain = dict(place.spec) == dict(EnvSpec(id=place.id)) and not place.source.atari_screen
    return place.id if plain and place.id in gymnasium.registry else None
