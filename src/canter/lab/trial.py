"""A trial: one spec on several seeds."""

import contextlib
import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from canter.errors import DivergenceError, InputError, describe
from canter.lab import stored
from canter.lab.loggers import TensorBoard
from canter.lab.run import LIMITS, UNSEEN, Options, Run, Stopped, refuse_another
from canter.lab.scheduler import Job, Scheduler
from canter.lab.seed import named
from canter.lab.statistics import Measures
from canter.request import Request
from canter.text import number
from canter.training.files import FORMAT, write_json, write_whole
from canter.training.folder import RunFolder
from canter.training.progress import Say
from canter.training.spec_file import Values, differences, read_stored_spec, to_values, to_yaml


@dataclass(frozen=True)
class TrialResult:
    """What a trial's `result.json` holds. The statistics are of the finished seeds."""

    metric: str
    seeds: list[int]
    scores: list[float]
    """Each finished seed's mean of `metric`, on new episodes."""
    iqm: float | None
    low: float | None
    high: float | None
    bounds: Literal["interval", "range"] | None
    """Whether `low` and `high` are a 95% interval of `iqm`, or the least and the greatest score."""
    random_return: float | None
    measures: Measures | None
    failed: list[int]
    unfinished: list[int]
    """The seeds that an interruption left."""

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | dataclasses.asdict(self)


@dataclass(frozen=True)
class Trial(Stopped):
    """A trial that has stopped. `canter.resume` and `canter.metrics` take it as its path."""

    result: TrialResult
    runs: list[Run] = field(repr=False)
    """The finished ones."""


def run_trial(request: Request, folder: RunFolder | None, resume: bool, options: Options) -> Trial:
    """Start a trial. With `resume`, continue it instead if the folder holds the same one."""
    request = request.replace(search=None)
    if request.spec.tensorboard:
        TensorBoard()
    found = folder or RunFolder.named(request.title("trial"), latest=resume)
    begun = resume and found.holds() == "trial"
    if folder and not begun:
        folder.require_free("trial")
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(Scheduler.open(request, request.spec.seeds or 1, options))
        random_return = None if begun else scheduler.try_out(request)
        if folder or begun:
            stack.enter_context(found.locked())
        else:
            found = RunFolder.claim(request.title("trial"), stack)
        if not begun:
            found.require_free("trial")
        trial = OpenTrial(request, found, random_return)
        spec = trial.request.spec
        scheduler.display.say(
            f"Training {spec.algorithm.name} on {spec.env.id} with {spec.seeds} seeds, "
            f"{scheduler.pool.size} at a time, in {found.given}"
        )
        return trial.carry_out(scheduler, discard=not begun)


class OpenTrial:
    """A trial's folder while its seeds run. Whoever makes one holds a lock on that, or above it."""

    def __init__(self, request: Request, folder: RunFolder, random_return: float | None) -> None:
        self.folder, self._notes_file = folder, folder.path / stored.TRIAL_FILE
        self.request = request = dataclasses.replace(request, spec=named(request.spec, request))
        first, count = request.spec.seed, request.spec.seeds or 1
        self._seeds = range(first, first + count)
        self.errors: dict[int, Exception] = {}
        self._chosen: Values = {}
        if folder.holds() == "trial":
            random_return = stored.read_notes(self._notes_file)["random_return"]
            self._take_up()
        self._random_return = random_return
        folder.path.mkdir(exist_ok=True)
        folder.result.unlink(missing_ok=True)
        write_whole(folder.spec, to_yaml(to_values(self.request.spec)))
        self._write_notes()
        waiting = [seed for seed in self._seeds if not self._finished(seed)]
        self.jobs = [Job(self._asked(x), self._folder_of(x).path, self._ended) for x in waiting]
        self.left = list(self.jobs)
        self._say: Say = lambda message: None

    def carry_out(self, scheduler: Scheduler, discard: bool = False) -> Trial:
        """Run the seeds that are left. If any fails, raise its error once the others are done."""
        self._say = scheduler.display.say
        scheduler.add(self.jobs)
        while scheduler.busy:
            scheduler.step()
            done, count = len(self._seeds) - len(self.left), len(self._seeds)
            spent = done + sum(job.fraction() for job in scheduler.running)
            if scheduler.running:
                scheduler.display.status(f"{done} of {count} seeds done", spent / count)
        trial = self.conclude()
        if not self.errors:
            return trial
        seed, error = next(iter(self.errors.items()))
        note = f"That was seed {seed}. {len(self.errors)} of {len(self._seeds)} seeds failed"
        if discard and not any(job.path.exists() for job in self.jobs):
            # Nothing was learnt, so the same command may be used once it is mended.
            self.folder.discard(stored.TRIAL_FILE, self.folder.result.name)
            if not isinstance(error, InputError):
                error.add_note(f"{note}.")
        else:
            error.add_note(f"{note}; --resume tries them again, in {self.folder.given}.")
        error.trial = trial  # type: ignore[attr-defined]
        raise error

    def conclude(self) -> Trial:
        """Write the result. Where no seed finished, there is nothing to analyse."""
        runs = [run for seed in self._seeds if (run := self._finished(seed))]
        seeds, spec = [run.spec.seed for run in runs], self.request.spec
        records = [stored.StoredRun(x.folder.path, {}, x.result.to_json(), 0) for x in runs]
        record = stored.StoredTrial(self.folder.path, {}, records, self._random_return)
        iqm, low, high, bounds = record.summary() or (None, None, None, None)
        result = TrialResult(
            spec.evaluation.metric,
            seeds,
            record.scores,
            iqm,
            low,
            high,
            bounds,
            self._random_return,
            record.measures() if runs else None,
            sorted(self.errors),
            sorted(set(self._seeds).difference(seeds, self.errors)),
        )
        write_json(self.folder.result, result.to_json())
        return Trial(self.folder, result, runs)

    def _take_up(self) -> None:
        """Refuse another trial's folder, and reopen the finished seeds if a limit has changed."""
        old, spec = read_stored_spec(self.folder.spec), self.request.spec
        if spec.schedule_steps is None:
            spec = spec.replace(schedule_steps=old["schedule_steps"])
        changed = differences(old, to_values(spec), like=spec)
        more_seeds = ["seeds"] if len(self._seeds) > old["seeds"] else []
        allowed = [*LIMITS, *UNSEEN, "jobs", *more_seeds]
        advice = ": only its limits can change, and its seeds grow in number"
        refuse_another(self.folder, changed, allowed, advice)
        begun = list(filter(RunFolder.holds_run, map(self._folder_of, self._seeds)))
        if begun:
            # Every seed has the defaults that the first had, even under a later release.
            budget = () if spec.seconds or "steps" in changed else ("steps",)
            kept = "env", "algorithm", "evaluation", "schedule_steps", *budget
            self._chosen = {key: x for key, x in begun[0].read_spec().items() if key in kept}
        if set(changed) & set(LIMITS):
            for run in begun:
                # Seeds that begin later must follow the same schedules.
                spec = spec.replace(schedule_steps=run.read_spec()["schedule_steps"])
                run.result.unlink(missing_ok=True)
        self.request = dataclasses.replace(self.request, spec=spec)

    def _ended(self, job: Job, error: Exception | None) -> None:
        seed = job.request.spec.seed
        self.left.remove(job)
        if error:
            self.errors[seed] = error
            self._write_notes()
            self._say(f"Seed {seed} {state_of(error)}: {summary_of(error)}")
        elif (run := self._finished(seed)) and (found := run.result.evaluation):
            self._say(f"Seed {seed}: {found.metric} {number(found.score)}")

    def _asked(self, seed: int) -> Request:
        spec = self.request.spec.filled(self._chosen).replace(seed=seed, seeds=None, jobs=None)
        return dataclasses.replace(self.request, spec=spec)

    def _folder_of(self, seed: int) -> RunFolder:
        return self.folder.inside(stored.seed_folder(self.folder.path, seed).name)

    def _finished(self, seed: int) -> Run | None:
        folder = self._folder_of(seed)
        result = folder.read_result()
        finished = result and result.stopped_by != "interrupt"
        return Run(folder, self._asked(seed).spec, result) if result and finished else None

    def _write_notes(self) -> None:
        failures = {
            seed: {"state": state_of(error), "error": describe(error)}
            for seed, error in self.errors.items()
        }
        notes = {"seeds": list(self._seeds), "random_return": self._random_return}
        write_json(self._notes_file, {"format": FORMAT, **notes, "failures": failures})


def state_of(error: BaseException) -> stored.State:
    return "diverged" if isinstance(error, DivergenceError) else "failed"


def summary_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]
