"""`train`, `resume`, `search`, `load` and `evaluate`: the parts wired together."""

import contextlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from canter.errors import InputError, require_extra
from canter.lab.run import Options, change, start
from canter.lab.trial import run_trial
from canter.policy import Policy
from canter.request import Request, spec_values
from canter.seeds import Stream, spawn
from canter.training.evaluator import RESULT_EPISODES
from canter.training.folder import RunFolder
from canter.training.place import EVALUATION_COPIES, Place, evaluation_place
from canter.training.policy_file import read_policy
from canter.training.progress import Callback, Logger
from canter.training.result import Evaluation
from canter.training.spec import EvaluationSpec
from canter.training.spec_file import Values, merge, read_stored_spec

if TYPE_CHECKING:
    from canter.lab.search import Search

RunPath = str | os.PathLike[str]


def train(
    env: Any = None,
    algorithm: Any = None,
    *,
    out: RunPath | None = None,
    resume: bool = False,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    parts: Sequence[type] = (),
    progress: bool = True,
    debug: bool = False,
    **settings: Any,
) -> Any:
    """Train on an environment, or as a spec says, in the folder `out`, and return the `Run`.

    `settings` are the spec's keys, or those of its `env` section. With `seeds`, it returns a
    `Trial`. With `resume`, the same run or trial is continued if `out` holds it. Each callback is
    given a `Progress` after every collection. `debug` runs in this process, uncompiled.
    """
    request = _request(env, algorithm, settings, parts)
    options = Options(callbacks, loggers, progress, debug)
    begin = run_trial if request.spec.seeds else start
    return begin(request, RunFolder(out) if out else None, resume, options)


def resume(
    run: RunPath,
    *,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    parts: Sequence[type] = (),
    progress: bool = True,
    debug: bool = False,
    **settings: Any,
) -> Any:
    """Continue a `Run`, a `Trial` or a `Search`, with `settings` changed. Limits are totals.

    Give `env` only where the spec can't name it.
    """
    folder, options = RunFolder(run), Options(callbacks, loggers, progress, debug)
    if folder.holds() not in ("trial", "search"):
        return change(Request.of(folder.read_spec(), settings, parts), folder, options)
    request = Request.of(read_stored_spec(folder.spec), settings, parts)
    if folder.holds() == "trial":
        return run_trial(request, folder, True, options)
    return _search(request, folder, options)


def search(
    env: Any,
    algorithm: Any = None,
    *,
    out: RunPath | None = None,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    parts: Sequence[type] = (),
    progress: bool = True,
    **settings: Any,
) -> "Search":
    """Search for the best settings, or continue the same search if `out` holds it.

    The arguments are those of `train`. `space`, `sampler`, `trials`, `prune` and `final_seeds`
    may stand alone, in place of `search={...}`.
    """
    alone = settings.keys() & {"space", "sampler", "trials", "prune", "final_seeds"}
    own = {key: settings.pop(key) for key in alone}
    request = _request(env, algorithm, merge(settings, {"search": own} if own else {}), parts)
    return _search(request, RunFolder(out) if out else None, Options(callbacks, loggers, progress))


def load(
    run: RunPath, checkpoint: str = "best", parts: Sequence[type] = (), seed: int | None = None
) -> Policy:
    """Load a run's policy. Nothing that a file names is imported: `parts` has your own classes.

    `run` is its folder, or a checkpoint's file alone. `seed` is for sampled actions.
    """
    folder = RunFolder(run)
    alone = folder.path.suffix == ".safetensors" and not folder.holds()
    team, saved = read_policy(folder.path if alone else folder.checkpoint(checkpoint), parts)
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
    elif not isinstance(policy, str | os.PathLike):
        raise InputError(
            f"Give a run or a canter.Policy, not {policy!r:.80}. To score a function of your own, "
            "use `canter.make_envs(env).rollout(steps, function).episodes`."
        )
    else:
        stored = RunFolder(policy).read_spec()
        if env is not None:
            # Another environment keeps only the wrappers that define the run's raw observations.
            stored["env"] = stored["env"] | {"id": "-", "kwargs": {}}
            stored["evaluation"]["env"], rules["env"] = None, env
        own = {"evaluation": {"env": settings}} if settings else {}
        request = Request.of(merge(stored, changes), own, parts)
        place = evaluation_place(request.spec, request.env, request.evaluation_env)
        policy = load(policy, parts=[*parts, *request.spec.parts()])
    spec = request.spec.evaluation
    sample = not (policy.deterministic if spec.deterministic is None else spec.deterministic)
    stream = spawn(seed, Stream.EVALUATION)
    with contextlib.ExitStack() as stack:
        world = place.open(stack, min(episodes, EVALUATION_COPIES), stream, workers)
        played = place.player(policy.team, world).play(
            policy.weights, sample, episodes, spec.max_episode_steps, stream
        )
    return Evaluation.of(played, spec.metric, sample)


def _request(env: Any, algorithm: Any, settings: Values, parts: Sequence[type]) -> Request:
    chosen = {"algorithm": algorithm} if algorithm else {}
    return Request.of(spec_values(env), settings | chosen, parts)


def _search(request: Request, folder: RunFolder | None, options: Options) -> "Search":
    require_extra("optuna", "search")
    from canter.lab.search import run_search

    return run_search(request, folder, options)
