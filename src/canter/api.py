"""`train`, `resume`, `load` and `evaluate`: the parts wired together."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from canter.display import Display
from canter.errors import InputError
from canter.policy import Policy
from canter.request import Request, spec_values
from canter.seeds import Stream, spawn
from canter.training.folder import RunFolder
from canter.training.interrupts import Interrupts
from canter.training.loop import Loop
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place
from canter.training.policy_file import read_policy
from canter.training.progress import Callback
from canter.training.referee import RESULT_EPISODES
from canter.training.result import Evaluation, Result
from canter.training.setup import Setup, set_up
from canter.training.spec import EvaluationSpec, Spec
from canter.training.spec_file import Values, differences, merge, to_values

# What `resume=True` may change. Any other difference means that it is another run.
_LIMITS = ("steps", "seconds", "stop_at", "workers", "checkpoint_every_seconds")
# What no resume may change, since a checkpoint's arrays depend on it.
_FIXED = (
    "seed",
    "env.num_envs",
    "algorithm.name",
    "algorithm.network",
    "algorithm.rollout_steps",
    "transforms",
    "normalize_",
)


@dataclass(frozen=True)
class Run:
    """A run that has stopped. `canter.load` and `canter.resume` take it in place of its path."""

    folder: RunFolder = field(repr=False)
    spec: Spec = field(repr=False)
    result: Result

    @property
    def path(self) -> Path:
        """The run's folder, as it was given."""
        return self.folder.given

    def __fspath__(self) -> str:
        return str(self.folder.path)


RunPath = str | os.PathLike[str]


def train(
    env: Any,
    algorithm: Any = None,
    *,
    out: RunPath | None = None,
    resume: bool = False,
    callbacks: Sequence[Callback] = (),
    parts: Sequence[type] = (),
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train on an environment, or as a spec says, and write the run to the folder `out`.

    `settings` are the spec's keys, or those of its `env` section. With `resume`, the same run is
    continued if `out` holds it. Each callback is given a `Progress` after every collection.
    """
    request = Request.of(
        spec_values(env), settings | ({"algorithm": algorithm} if algorithm else {}), parts
    )
    folder = RunFolder(out) if out else RunFolder.named(request.title(), latest=resume)
    if not (resume and folder.holds_run()):
        if out:
            folder.require_free()
        return _run(request, folder if out else None, None, None, callbacks, progress)
    stored = folder.read_spec()
    if request.spec.schedule_steps is None:
        request = request.replace(schedule_steps=stored.get("schedule_steps"))
    return _run(request, folder, stored, _LIMITS, callbacks, progress)


def resume(
    run: RunPath,
    *,
    callbacks: Sequence[Callback] = (),
    parts: Sequence[type] = (),
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Continue a run from its last checkpoint, with `settings` changed. Limits are totals.

    Give `env` only where the spec can't name it.
    """
    folder = RunFolder(run)
    stored = folder.read_spec()
    return _run(Request.of(stored, settings, parts), folder, stored, None, callbacks, progress)


def load(
    run: RunPath, checkpoint: str = "best", parts: Sequence[type] = (), seed: int | None = None
) -> Policy:
    """Load a run's policy. Nothing that a file names is imported: `parts` has your own classes.

    `seed` is for sampled actions.
    """
    team, saved = read_policy(RunFolder(run).checkpoint(checkpoint), parts)
    return Policy(team, saved.weights, not saved.sample, seed)


def evaluate(
    policy: Policy | RunPath,
    env: Any = None,
    episodes: int = RESULT_EPISODES,
    *,
    seed: int = 0,
    workers: int | None = None,
    parts: Sequence[type] = (),
    **settings: Any,
) -> Evaluation:
    """Play new episodes with a policy, or with a run's best one in the run's own environment.

    `settings` are `deterministic`, `metric`, `max_episode_steps`, and the keys of a spec's `env`.
    """
    rules = {key: settings.pop(key) for key in EvaluationSpec.model_fields.keys() & settings.keys()}
    rules["episodes"] = episodes
    changes: Values = {"seed": seed, "workers": workers, "evaluation": rules}
    if isinstance(policy, Policy):
        if env is None:
            raise InputError("Give the environment too, or the run's folder in place of a policy.")
        request = Request.of({"env": env}, settings | changes)
        place = Place(request.spec.env, request.env)
    else:
        stored = RunFolder(policy).read_spec()
        if env is not None:
            # Another environment keeps only the wrappers that define the run's raw observations.
            stored["env"] = stored["env"] | {"id": "-", "kwargs": {}}
            stored["evaluation"]["env"], rules["env"] = None, env
        own = {"evaluation": {"env": settings}} if settings else {}
        request = Request.of(merge(stored, changes), own, parts)
        place = evaluation_place(request.spec, request.env, request.evaluation_env)
        policy = load(policy, parts=[*parts, *map(type, request.spec.transforms)])
    spec = request.spec.evaluation
    sample = not (policy.deterministic if spec.deterministic is None else spec.deterministic)
    stream = spawn(seed, Stream.EVALUATION)
    with contextlib.ExitStack() as stack:
        world = place.open(stack, min(episodes, EVALUATION_COPIES), stream, workers)
        played = place.player(policy.team, world).play(
            policy.weights, sample, episodes, spec.max_episode_steps, stream
        )
    return Evaluation.of(played, spec.metric, sample)


def _run(
    request: Request,
    folder: RunFolder | None,
    stored: Values | None,
    changeable: Sequence[str] | None,
    callbacks: Sequence[Callback],
    progress: bool,
) -> Run:
    """Start a run, or continue the one whose spec is `stored`."""
    with Interrupts() as interrupts, contextlib.ExitStack() as stack:
        setup = set_up(stack, request.spec, request.env, request.evaluation_env)
        if folder is None:
            folder = RunFolder.claim(request.title(), stack)
        else:
            stack.enter_context(folder.locked())
        changed = [] if stored is None else differences(stored, to_values(setup.spec))
        if stored is None:
            folder.require_free()
        _refuse_changes(folder, changed, changeable)
        result = folder.read_result()
        if result and result.stopped_by != "interrupt" and not changed:
            return Run(folder, setup.spec, result)
        interrupts.listen()
        display = stack.enter_context(Display(progress).open())
        display.say(_announcement(request.spec, setup, folder))
        loop = Loop(setup, folder, interrupts, [*callbacks, display], display.say)
        if folder.can_resume():
            loop.restore(keep_score=not any(x.startswith(("env.", "evaluation.")) for x in changed))
        return Run(folder, setup.spec, loop.run())


def _refuse_changes(folder: RunFolder, changed: list[str], allowed: Sequence[str] | None) -> None:
    if allowed is not None and (other := [key for key in changed if key not in allowed]):
        raise InputError(
            f"{folder.given} holds another run, which differs in {', '.join(other)}. Choose "
            "another folder, or change that run with `canter resume --set`."
        )
    if fixed := [key for key in changed if key.startswith(_FIXED)]:
        raise InputError(f"A run can't change {', '.join(fixed)} once begun. Start a new run.")


def _announcement(asked: Spec, setup: Setup, folder: RunFolder) -> str:
    spec = setup.spec
    limits = [f"{spec.steps:,} steps"] if spec.steps else []
    if asked.steps is None and spec.steps:
        limits[0] += " (the default budget)"
    limits += [f"{spec.seconds:g} s"] if spec.seconds else []
    limits += [f"{spec.evaluation.metric} {spec.stop_at:g}"] if spec.stop_at is not None else []
    workers = setup.envs and setup.envs.workers
    place = "compiled" if workers is None else f"workers: {workers}" if workers else "in process"
    return (
        f"Training {spec.algorithm.name} on {spec.env.id} ({spec.env.num_envs} copies, {place}) "
        f"until {' or '.join(limits)}, in {folder.given}"
    )
