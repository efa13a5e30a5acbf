"""A search: a trial for each candidate, and then the winner's again on new seeds."""

import contextlib
import dataclasses
import functools
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

from canter.errors import InputError, describe
from canter.lab import judging, stored
from canter.lab.loggers import TensorBoard
from canter.lab.preflight import meets_its_pool
from canter.lab.run import UNSEEN, Options, Stopped, refuse_another
from canter.lab.sampling import Sampler
from canter.lab.scheduler import Job, Scheduler
from canter.lab.seed import named
from canter.lab.stored import Candidate
from canter.lab.trial import OpenTrial, Trial, state_of, summary_of
from canter.request import Request
from canter.text import duration, number
from canter.training.beginning import with_inherited_network
from canter.training.files import FORMAT, write_json, write_whole
from canter.training.folder import RunFolder, numbered
from canter.training.search_spec import SearchSpec
from canter.training.spec import Spec
from canter.training.spec_file import (
    Values,
    differences,
    is_stand_in,
    read_stored_spec,
    to_values,
    to_yaml,
)
from canter.training.yaml_text import walk

_CHANGEABLE = ("search.trials", "search.seconds", "search.prune", "jobs", *UNSEEN)
_SEEDS = 2
_FAILURES_TO_GIVE_UP = 8
_SAVE_SECONDS = 5.0


@dataclass(frozen=True)
class Search(Stopped):
    """A search that has stopped. `canter.resume` and `canter.metrics` take it as its path."""

    candidates: list[Candidate] = field(repr=False)
    best: Candidate | None
    """Its own score was picked for being high, so report the winner's."""
    winner: Trial | None
    """The best candidate on new seeds. `None` only after an interruption."""
    spec: Values | None = field(repr=False)
    """What `best.yaml` says, with the objects that a file can't hold, for `canter.train`."""

    def to_json(self) -> dict[str, Any]:
        states = [candidate.state for candidate in self.candidates]
        return {
            "format": FORMAT,
            "candidates": {state: states.count(state) for state in dict.fromkeys(states)},
            "best": self.best and {"number": self.best.number, "parameters": self.best.parameters},
            "winner": self.winner and self.winner.result.to_json(),
        }


def run_search(request: Request, folder: RunFolder | None, options: Options) -> Search:
    """Start a search, or continue it if the folder holds the same one."""
    request, example = _complete(request)
    spec = request.spec
    assert spec.search is not None
    sampler = Sampler(spec.search, spec.seed, spec.evaluation.minimize)
    values = _starting_values(request)
    folder = folder or next(x for x in numbered(request.title("search")) if _suits(x, values, spec))
    most = max(sampler.budget * (spec.seeds or _SEEDS), spec.search.final_seeds)
    _require_own(folder, values, spec)
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(Scheduler.open(example, most, options))
        if scheduler.ask(functools.partial(meets_its_pool, example)):
            request = judging.against_random(request)
            scheduler.display.say("This is self-play, so a random player judges the candidates.")
        stack.enter_context(folder.locked())
        _require_own(folder, values, spec)
        scheduler.display.say(
            f"Searching {', '.join(spec.search.space)} (seeds for each candidate: "
            f"{spec.seeds or _SEEDS}, runs at a time: {scheduler.pool.size}), in {folder.given}"
        )
        return _Searcher(request, values, folder, sampler, scheduler).run()


def _complete(request: Request) -> tuple[Request, Request]:
    """Fill in the space and refuse a wrong key or value in it. Return one candidate too."""
    spec = request.spec
    search = spec.search or SearchSpec()
    if spec.tensorboard:
        TensorBoard()
    if not search.space:
        own = spec.algorithm.search_space()
        if not own:
            raise InputError(f"{spec.algorithm.name} has no space of its own. Give search.space.")
        search = search.replace(space={f"algorithm.{key}": one for key, one in own.items()})
    tried = {key: next(iter(one.values())) for key, one in search.space.items()}
    first, specs = {key: values[0] for key, values in tried.items()}, list[Spec]()
    for key, values in tried.items():
        kind = next(iter(search.space[key]))
        middle = [values[0] + (values[1] - values[0]) / 7**0.5] if kind.endswith("uniform") else []
        for value in [*values, *middle]:
            try:
                candidate = request.changed(first | {key: value})
                judging.require_one_problem(request.changed(first), candidate, key)
            except InputError as error:
                raise InputError(f"search.space, with {key} at {value!r:.80}: {error}") from None
            specs.append(with_inherited_network(candidate.spec))
    for unread in (unread for one in specs for unread in one.unread()):
        meant = unread.key not in tried and unread.needs.is_given(specs[0], unread.key)
        if not meant and not any(unread.needs.is_met(one, unread.key) for one in specs):
            raise unread.error()
    return request.replace(search=search), request.changed(first)


def _starting_values(request: Request) -> Values:
    values = to_values(named(request.spec, request))
    if values["search"]["space"].keys() & {"algorithm", "algorithm.name"}:
        # One algorithm's defaults must not become another's settings when the search is resumed.
        said = {"name", *dict(request.values.get("algorithm", {}))}
        values["algorithm"] = {key: x for key, x in values["algorithm"].items() if key in said}
    return values


def _suits(folder: RunFolder, values: Values, spec: Spec) -> bool:
    """Say whether a search with no `out` may take `folder`: it is free, or surely that search."""
    if folder.holds() != "search" or folder.result.exists():
        return not folder.is_occupied()
    # Two lambdas have the same stand-in.
    unnamed = any(is_stand_in(value) for _, value in walk(values))
    return not unnamed and set(_changes(folder, values, spec)) <= set(_CHANGEABLE)


def _require_own(folder: RunFolder, values: Values, spec: Spec) -> None:
    if folder.holds() == "search":
        refuse_another(folder, _changes(folder, values, spec), _CHANGEABLE)
    else:
        folder.require_free("search")


def _changes(folder: RunFolder, values: Values, spec: Spec) -> list[str]:
    return differences(read_stored_spec(folder.spec), values, like=spec)


class _Searcher:
    def __init__(
        self,
        request: Request,
        values: Values,
        folder: RunFolder,
        sampler: Sampler,
        scheduler: Scheduler,
    ) -> None:
        assert request.spec.search is not None
        self._request, self._rules, self._folder = request, request.spec.search, folder
        self._sampler, self._scheduler, self._say = sampler, scheduler, scheduler.display.say
        self._seeds = request.spec.seeds or _SEEDS
        self._file = folder.path / stored.SEARCH_FILE
        notes = stored.read_notes(self._file) if self._file.exists() else {}
        self._candidates = [Candidate(**one) for one in notes.get("candidates", ())]
        self._began = time.perf_counter() - notes.get("seconds", 0)
        self._winner: int | None = notes.get("winner")
        self._active: dict[int, OpenTrial] = {}
        self._errors: list[Exception] = []
        # The cause of a failure may have been mended since. A finished search is left as it is.
        again = ("unfinished",) if folder.result.exists() else ("unfinished", "failed")
        self._left = [one for one in self._candidates if one.state in again]
        for candidate in self._left:
            candidate.state, candidate.error = "unfinished", None
        if done := len(self._candidates) - len(self._left):
            self._say(f"Continuing. Candidates done: {done}.")
        write_whole(folder.spec, to_yaml(values))
        self._save()

    def run(self) -> Search:
        scheduler = self._scheduler
        while self._begin_more() or scheduler.busy:
            scheduler.step()
            for one in list(self._active):
                self._review(self._candidates[one])
            self._show()
            if self._seconds() > self._saved_at + _SAVE_SECONDS:
                self._save()
        self._save()
        best = self._best()
        if scheduler.interrupted:
            return Search(self._folder, self._candidates, best, None, None)
        if best is None:
            raise self._failure()
        return self._score_winner(best)

    def _begin_more(self) -> bool:
        while self._scheduler.has_room and not self._is_hopeless():
            if self._left:
                candidate = self._left.pop(0)
            elif self._spent(len(self._candidates)) < 1:
                self._candidates.append(candidate := self._sampler.suggest(self._candidates))
            else:
                break
            self._folder.result.unlink(missing_ok=True)
            self._save()
            try:
                request = self._request.changed(candidate.parameters)
                request = request.replace(search=None, seeds=self._seeds)
                request = judging.with_evaluations(request, self._rules)
                trial = OpenTrial(request, self._folder.inside(candidate.folder), None)
            except Exception as error:  # Values that are fine alone may not go together.
                self._settle(candidate, state_of(error), error=error)
                continue
            self._active[candidate.number] = trial
            self._scheduler.add(trial.jobs)
        return bool(self._active) and not self._scheduler.interrupted

    def _review(self, candidate: Candidate) -> None:
        trial = self._active[candidate.number]
        reported = self._report(candidate, trial.jobs)
        if trial.errors:
            error = next(iter(trial.errors.values()))
            self._settle(candidate, state_of(error), error=error)
        elif not trial.left:
            self._settle(candidate, "finished", score=trial.conclude().result.iqm)
        elif reported and self._rules.prune and self._sampler.lags(self._candidates, candidate):
            self._settle(candidate, "pruned")
        else:
            return
        self._scheduler.stop(self._active.pop(candidate.number).left)

    def _report(self, candidate: Candidate, jobs: list[Job]) -> bool:
        """Note a score for each new stage that all of its running seeds have passed."""
        begun, known = [job for job in jobs if job.rows], len(candidate.reports)
        for end in judging.STAGES[known:]:
            if not begun or min(job.fraction() for job in begun) < end:
                break
            scores = [x for job in begun if (x := judging.stage_score(job, end)) is not None]
            candidate.reports.append(statistics.fmean(scores) if scores else None)
        return len(candidate.reports) > known and candidate.reports[-1] is not None

    def _settle(
        self,
        candidate: Candidate,
        state: stored.State,
        score: float | None = None,
        error: Exception | None = None,
    ) -> None:
        candidate.state, candidate.score = state, score
        outcome = state if score is None else number(score)
        if error:
            self._errors.append(error)
            candidate.error, outcome = describe(error), f"{state}: {summary_of(error)}"
        self._save()
        self._say(f"Candidate {candidate.number} ({show(candidate.parameters)}): {outcome}")

    def _score_winner(self, best: Candidate) -> Search:
        """Write `best.yaml`, and score it on seeds that had no part in choosing it."""
        folder, scheduler = self._folder.inside(stored.WINNER), self._scheduler
        fresh = {"seed": self._request.spec.seed + self._seeds, "search": None}
        request = self._request.changed(best.parameters | fresh)
        write_whole(
            self._folder.path / "best.yaml", to_yaml(to_values(named(request.spec, request)))
        )
        if self._winner not in (None, best.number) and folder.path.exists():
            folder.path.rename(folder.path.with_name(f"former-winner-{self._winner}"))
        self._winner = best.number
        self._save()
        self._say(f"Scoring candidate {best.number} again, on {self._rules.final_seeds} new seeds.")
        random_return = None if folder.holds() else scheduler.try_out(request)
        trial = OpenTrial(request.replace(seeds=self._rules.final_seeds), folder, random_return)
        winner = trial.carry_out(scheduler)
        # As values, a user's own algorithm would be only a name.
        spec = request.values | {"algorithm": request.spec.algorithm}
        if winner.result.unfinished:
            return Search(self._folder, self._candidates, best, None, spec)
        search = Search(self._folder, self._candidates, best, winner, spec)
        write_json(self._folder.result, search.to_json())
        return search

    def _failure(self) -> Exception:
        """Return the first candidate's own error, when none has finished."""
        note = f"None of the {len(self._candidates)} candidates finished, so there is no winner."
        if not self._errors:
            return InputError(f"{note} {self._file} has their errors.")
        if not any(self._folder.path.glob("*/seed-*")):
            # Nothing was learnt, so the same command may be used once it is mended.
            for candidate in self._candidates:
                self._folder.inside(candidate.folder).discard(stored.TRIAL_FILE)
            self._folder.discard(stored.SEARCH_FILE)
        self._errors[0].add_note(note)
        return self._errors[0]

    def _is_hopeless(self) -> bool:
        states = [one.state for one in self._candidates if one.state != "unfinished"]
        return len(states) >= _FAILURES_TO_GIVE_UP and set(states) == {"failed"}

    def _show(self) -> None:
        done, best = sum(one.state != "unfinished" for one in self._candidates), self._best()
        text = f"candidates done: {done}, in {duration(self._seconds())}"
        text += f", best so far {number(best.score)}" if best else ""
        self._scheduler.display.status(text, min(1, self._spent(done)))

    def _spent(self, candidates: int) -> float:
        """Return the share of the budget that is spent. It always allows one candidate."""
        by_time = self._seconds() / self._rules.seconds if self._rules.seconds and candidates else 0
        return max(candidates / self._sampler.budget, by_time)

    def _best(self) -> Candidate | None:
        return stored.best_of(self._candidates, self._request.spec.evaluation.minimize)

    def _seconds(self) -> float:
        return time.perf_counter() - self._began

    def _save(self) -> None:
        self._saved_at = self._seconds()
        notes = {"format": FORMAT, "seconds": self._saved_at, "winner": self._winner}
        candidates = [dataclasses.asdict(one) for one in self._candidates]
        write_json(self._file, notes | {"candidates": candidates})


def show(parameters: dict[str, Any]) -> str:
    shown = {k: number(x) if isinstance(x, float) else x for k, x in parameters.items()}
    return ", ".join(f"{key.removeprefix('algorithm.')} {x}" for key, x in shown.items())
