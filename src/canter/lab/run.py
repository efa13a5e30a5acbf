"""One run, started or continued in this process."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jax

from canter.algorithms.offline import Offline
from canter.display import Display
from canter.distributed.spread import spread
from canter.errors import InputError
from canter.lab.loggers import TensorBoard, Verbose
from canter.request import Request
from canter.training import devices
from canter.training.beginning import set_up_run
from canter.training.folder import RunFolder
from canter.training.interrupts import Interrupts
from canter.training.loop import Loop
from canter.training.progress import Callback, Logger
from canter.training.result import Result
from canter.training.setup import Setup
from canter.training.spec import Spec
from canter.training.spec_file import Values, differences, to_values

LIMITS = ("steps", "seconds", "stop_at")
UNSEEN = ("workers", "cluster", "checkpoint_every_seconds", "tensorboard")
"""They change no weight. `resume=True` may change these and the limits, and nothing else."""
# What no resume may change, since a checkpoint's arrays depend on it. An algorithm adds its own.
_FIXED = ("seed", "env.num_envs", "env.opponent", "transforms", "normalize_")


@dataclass(frozen=True)
class Stopped:
    """A run, a trial or a search. `canter.resume` and the like take it in place of its path."""

    folder: RunFolder = field(repr=False)

    @property
    def path(self) -> Path:
        """Its folder, as it was given."""
        return self.folder.given

    def __fspath__(self) -> str:
        return str(self.folder.path)


@dataclass(frozen=True)
class Run(Stopped):
    """A run that has stopped. `canter.load` and `canter.resume` take it in place of its path."""

    spec: Spec = field(repr=False)
    result: Result


@dataclass(frozen=True)
class Options:
    """What a caller chooses beside the spec."""

    callbacks: Sequence[Callback] = ()
    loggers: Sequence[Logger] = ()
    progress: bool = True
    debug: bool = False
    hurried: bool = False
    """An interruption saves the run without evaluating it."""

    def __post_init__(self) -> None:
        if wrong := [one for one in self.loggers if not isinstance(one, Logger)]:
            raise InputError(f"A logger is an instance of canter.Logger, not {wrong[0]!r:.80}.")


def build(stack: contextlib.ExitStack, request: Request) -> Setup:
    objects = request.env, request.evaluation_env, request.dataset
    return set_up_run(stack, request.spec, *objects, spread)


def start(request: Request, folder: RunFolder | None, resume: bool, options: Options) -> Run:
    """Start a run. With `resume`, continue it instead if the folder holds the same one."""
    found = folder or RunFolder.named(request.title(), latest=resume)
    if not (resume and found.holds_run()):
        if folder:
            folder.require_free()
        return _run(request, folder, None, None, options)
    stored = found.read_spec()
    if request.spec.schedule_steps is None:
        request = request.replace(schedule_steps=stored.get("schedule_steps"))
    return _run(request, found, stored, LIMITS + UNSEEN, options)


def change(request: Request, folder: RunFolder, options: Options) -> Run:
    """Continue a run, with whichever settings of `request` differ from its own."""
    if request.spec.seeds:
        raise InputError("A run can't become a trial. Start one with `canter train --seeds`.")
    return _run(request, folder, folder.read_spec(), None, options)


def refuse_another(
    folder: RunFolder, changed: Sequence[str], allowed: Sequence[str], advice: str = ""
) -> None:
    if other := [key for key in changed if key not in allowed]:
        raise InputError(
            f"{folder.given} holds another {folder.holds()}, which differs in {', '.join(other)}. "
            f"Choose another folder{advice}."
        )


def _run(
    request: Request,
    folder: RunFolder | None,
    stored: Values | None,
    changeable: Sequence[str] | None,
    options: Options,
) -> Run:
    """Start a run, or continue the one whose spec is `stored`."""
    request = request.replace(seeds=None, jobs=None, search=None)
    loggers = [*options.loggers, *([TensorBoard()] if request.spec.tensorboard else [])]
    with Interrupts(options.hurried) as interrupts, contextlib.ExitStack() as stack:
        if options.debug:
            request, loggers = request.replace(workers=0), [Verbose(), *loggers]
        setup = build(stack, request)
        changed = [] if stored is None else _changes(stored, request.spec, setup.spec)
        for unread in setup.spec.unread():
            # Whoever turns a switch off means to, and may leave its settings for next time.
            if unread.key in changed or not unread.needs.is_given(request.spec, unread.key):
                raise unread.error()
        if folder is None:
            folder = RunFolder.claim(request.title(), stack)
        else:
            stack.enter_context(folder.locked())
        values = to_values(setup.spec)
        if stored is None:
            folder.require_free()
        if changeable is not None:
            advice = ", or go on with that run by `canter resume`, whose --set changes it"
            refuse_another(folder, changed, changeable, advice)
        _refuse_fixed(setup.spec, changed)
        result = folder.read_result()
        if result and set(changed) <= set(UNSEEN) and _is_finished(folder, setup.spec, result):
            return Run(folder, setup.spec, result)
        interrupts.listen()
        # A live display would get in the way of a debugger's prompt.
        display = Display(options.progress)
        if not options.debug:
            stack.enter_context(display.open())
        display.say(_announcement(request, setup, folder))
        loop = Loop(setup, folder, interrupts, [*options.callbacks, display], display.say)
        if folder.can_resume():
            loop.restore(keep_score=not any(x.startswith(("env.", "evaluation.")) for x in changed))
        stack.enter_context(folder.logging(loggers, values))
        if options.debug:
            stack.enter_context(_debugging())
        return Run(folder, setup.spec, loop.run())


def _is_finished(folder: RunFolder, spec: Spec, result: Result) -> bool:
    """The counts are looked at too, since a limit may have been raised in `spec.yaml` itself."""
    met = {
        "steps": result.env_steps >= (spec.steps or math.inf),
        "time": result.seconds >= (spec.seconds or math.inf),
        "stop_at": spec.stop_at is not None,
    }
    return met.get(result.stopped_by, False) and folder.checkpoint("best").exists()


def _changes(stored: Values, asked: Spec, resolved: Spec) -> list[str]:
    """Return the keys at which a run would depart from the one whose spec is `stored`."""
    said = differences(stored, to_values(asked), like=asked)
    changed = differences(stored, to_values(resolved), like=resolved)
    # A setting that a later release added, and fills in by itself, is no change of the user's.
    return [key for key in changed if key in said or not key.startswith("algorithm.")]


@contextlib.contextmanager
def _debugging() -> Iterator[None]:
    # Each operation is then a program of its own, and hundreds of those would clog the cache.
    setting = "jax_persistent_cache_min_compile_time_secs"
    usual = jax.config.values[setting]
    jax.config.update(setting, max(usual, 1))
    try:
        with jax.disable_jit(), jax.debug_nans(True):
            yield
    finally:
        jax.config.update(setting, usual)


def _refuse_fixed(spec: Spec, changed: Sequence[str]) -> None:
    own = tuple(f"algorithm.{key}" for key in spec.algorithm.FIXED)
    own += ("start_from",) if isinstance(spec.algorithm, Offline) else ("start_from", "dataset")
    if fixed := [key for key in changed if key.startswith(_FIXED + own)]:
        raise InputError(f"A run can't change {', '.join(fixed)} once begun. Start a new run.")


def _announcement(request: Request, setup: Setup, folder: RunFolder) -> str:
    asked, spec = request.spec, setup.spec
    limits = [f"{spec.steps:,} steps"] if spec.steps else []
    if asked.steps is None and spec.steps:
        limits[0] += " (the default budget)"
    limits += [f"{spec.seconds:g} s"] if spec.seconds else []
    limits += [f"{spec.evaluation.metric} {spec.stop_at:g}"] if spec.stop_at is not None else []
    workers = setup.envs and setup.envs.workers
    place = "compiled" if workers is None else f"workers: {workers}" if workers else "in process"
    place += f" on {spec.cluster}" if workers and spec.cluster else ""
    source = f"{spec.env.id} ({spec.env.num_envs} copies, {place})"
    if isinstance(spec.algorithm, Offline):
        source = "recorded episodes (a step is an update)"
    if spec.env.has_opponent:
        opponent = getattr(spec.env.opponent, "__name__", spec.env.opponent)
        source += " by self-play" if opponent == "pool" else f" against {opponent}"
    name = request.algorithm_name
    if "algorithm" not in asked.model_fields_set:
        name += " (the default)"
    source += f" with {where}" if (where := devices.describe()) else ""
    return f"Training {name} on {source} until {' or '.join(limits)}, in {folder.given}"
