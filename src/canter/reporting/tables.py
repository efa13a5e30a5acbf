"""The results, the comparisons and the settings."""

import collections
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from canter.lab.statistics import FEWEST_SEEDS, probability_of_beating
from canter.lab.stored import StoredRun, StoredSearch, minimizes, problem
from canter.reporting.entries import Entry
from canter.reporting.markup import Cell, as_text, cell, section, setting, table, tag
from canter.text import duration, number

_MEASURES = {
    "strength": "the mean return of its evaluations, less a random policy's",
    "efficiency": "how early in training that strength came",
    "stability": "1 if the return never fell between evaluations",
    "consistency": "1 if every seed followed the same curve",
}
_SECRET_KEY = re.compile(
    r"passw(or)?d|secret|credential|api.?key|access.?key|(token|auth)(\.|$)", re.I
)
_LOGIN = re.compile(r"://[^/\s]*@")
_WINNER = "The search's winner, trained again on new seeds."
_PROVISIONAL = "The best candidate so far. It was picked for this score, so new seeds may do worse."


def results(entries: Sequence[Entry]) -> Element:
    rows = [_result(entry) for entry in entries]
    headings = [name for name in rows[0] if any(row[name].order is not None for row in rows)]
    lead = (
        "A score is that of a run's best checkpoint, on episodes that had no part in choosing it. "
        "Over seeds it is the interquartile mean of those that finished, with a 95% interval from "
        f"{FEWEST_SEEDS} seeds on. Steps and time are those of the median seed."
    )
    remarks = list(_remarks(entries))
    body = table(headings, ([row[name] for name in headings] for row in rows))
    return section("Results", lead, body, tag("div.remarks", *remarks) if remarks else None)


def comparison(entries: Sequence[Entry]) -> Element:
    lead = "SLM Lab's four measures (Keng and Graesser, 2019), of the seeds that finished."
    measured = [(entry, entry.trial.measures()) for entry in entries]
    rows = [
        [entry.cell(), *(_measure(getattr(one, x), one.undefined.get(x)) for x in _MEASURES)]
        for entry, one in measured
        if len(one.undefined) < len(_MEASURES)
    ]
    headings = [tag("span", x.capitalize(), tag("small", line)) for x, line in _MEASURES.items()]
    unmeasured = collections.defaultdict(list)
    for entry, one in measured:
        if len(one.undefined) == len(_MEASURES):
            reason = one.undefined["strength"] if entry.trial.scores else "no seed has a score"
            unmeasured[reason].append(entry.name)
    lines = [tag("p.lead", f"Undefined, as {x}: {', '.join(y)}.") for x, y in unmeasured.items()]
    measures = table(["Name", *headings], rows) if rows else None
    return section("Comparison", lead, measures, *lines, *_chances(entries))


def settings(entries: Sequence[Entry]) -> Element | None:
    specs = [dict(_flatten(entry.spec)) for entry in entries]
    for entry, spec in zip(entries, specs, strict=True):
        spec["env.id"] = entry.env
        if not isinstance(entry.folder, StoredRun):
            spec.pop("seed", None)
    keys = [
        key
        for key in dict.fromkeys(key for spec in specs for key in spec)
        if any(as_text(spec.get(key)) != as_text(specs[0].get(key)) for spec in specs)
    ]
    if not keys:
        return None
    grid = [
        [setting(_shareable(key, x[key])) if key in x else cell(None) for key in keys]
        for x in specs
    ]
    # The longer side runs down the page.
    if len(keys) > len(entries):
        across = zip(keys, *grid, strict=True)
        rows = [[cell(key), *(x._replace(order=str(x.order)) for x in row)] for key, *row in across]
        body = table(["Setting", *(entry.label() for entry in entries)], rows)
    else:
        body = table(["Name", *keys], ([x.cell(), *y] for x, y in zip(entries, grid, strict=True)))
    return section("Settings that differ", "Every other setting is the same in all of them.", body)


def state(name: str) -> Cell:
    return Cell([tag("span.state", name, data_state=name)], name)


def failure(title: str, error: str) -> Element:
    last_line = error.strip().rpartition("\n")[2]
    return tag("details", tag("summary", tag("b", title), " ", last_line), tag("pre", error))


def _result(entry: Entry) -> dict[str, Cell]:
    summary, runs = entry.trial.summary(), entry.runs
    finished = [run.result for run in runs if run.result and run.score is not None]
    successes = [x for one in finished if (x := one["evaluation"]["success_rate"]) is not None]
    success = statistics.fmean(successes) if successes else None
    latest = [x for run in runs if (x := run.result or (run.rows and run.rows[-1]))]
    steps, seconds = (
        statistics.median_low(one[key] or 0 for one in latest) if latest else None
        for key in ("env_steps", "seconds")
    )
    spread = cell(None)
    if summary and len(finished) > 1:
        kind = "95% interval" if summary.kind == "interval" else "range"
        shown = f"{number(summary.low)} to {number(summary.high)}"
        spread = cell(summary.high - summary.low, shown, kind)
    count = sum(run.state == "finished" for run in runs)
    done = f"{count} of {len(runs)}" if count < len(runs) else None
    metric = f"{entry.metric}, lower is better" if minimizes(entry.spec) else entry.metric
    score = cell(summary and summary.iqm, aside=None if metric == "return" else metric)
    return {
        "Name": entry.cell(),
        "Score": score._replace(content=[tag("b", *score.content)]),
        "Spread": spread,
        "Success": cell(success, None if success is None else f"{success:.1%}"),
        "Seeds": cell(count, done),
        "Steps": cell(steps),
        "Time": cell(seconds, None if seconds is None else duration(seconds)),
        "Environment": cell(entry.env),
        "Algorithm": cell(entry.algorithm),
        "State": state(_state(entry)),
    }


def _state(entry: Entry) -> str:
    states = {"unfinished"} if entry.is_provisional else {run.state for run in entry.runs}
    if isinstance(entry.folder, StoredSearch) and not entry.folder.finished:
        states.add("unfinished")
    return next((x for x in ("failed", "diverged", "unfinished") if x in states), "finished")


def _remarks(entries: Sequence[Entry]) -> Iterator[Element]:
    """Yield each failure, then each note once, with those that it is about."""
    about = collections.defaultdict(list)
    for entry in entries:
        notes = collections.Counter[str]()
        for run in entry.runs:
            if run.failure and run.state != "finished":
                yield failure(f"{entry.name}, seed {run.seed}", run.failure.error)
            if evaluation := run.result and run.result["evaluation"]:
                notes.update(evaluation["notes"])
            if isinstance(entry.folder, StoredSearch):
                notes[_PROVISIONAL if entry.is_provisional else _WINNER] += 1
        for note, count in notes.items():
            some = f" ({count} of {len(entry.runs)} seeds)" if count < len(entry.runs) else ""
            about[note].append(entry.name + some)
    for note, names in about.items():
        yield tag("p", tag("b", ", ".join(names)), " ", note)


def _measure(value: float | None, reason: str | None) -> Cell:
    return cell(None, "undefined", reason) if value is None else cell(value)


def _chances(entries: Sequence[Entry]) -> Iterator[Element]:
    """Yield a table for each set of trials whose scores mean the same."""
    trials = [x for x in entries if len(x.trial.merits) > 1 and not x.is_provisional]
    alike, apart = list[list[Entry]](), collections.defaultdict(list)
    for entry in trials:
        if reason := _why_apart(entry):
            apart[reason].append(entry.name)
        elif rivals := next((x for x in alike if _judged(x[0]) == _judged(entry)), None):
            rivals.append(entry)
        else:
            alike.append([entry])
    for rivals in (x for x in alike if len(x) > 1):
        yield tag("h3", f"Which beats which on {rivals[0].env}")
        lead = (
            f"The chance that a seed of the row gets a better {rivals[0].metric} than one of the "
            "column. A tie counts as half, and a seed that diverged loses. Failed and unfinished "
            "ones are left out. From few seeds it is a rough figure."
        )
        yield tag("p.lead", lead)
        rows = ([x.cell(), *(_chance(x, y) for y in rivals)] for x in rivals)
        yield table(["Name", *(entry.label() for entry in rivals)], rows, snug=True)
    for reason, names in apart.items() if len(trials) > 1 else ():
        yield tag("p.lead", f"Not set against others, as {reason}: {', '.join(names)}.")


def _judged(entry: Entry) -> tuple[Any, ...]:
    return problem(entry.spec), entry.metric, minimizes(entry.spec)


def _why_apart(entry: Entry) -> str | None:
    env = problem(entry.spec)
    if env["opponent"] == "pool":
        return "each seed was scored against its own past selves"
    return "one lambda can't be told from another" if "<lambda>" in str(env["id"]) else None


def _chance(row: Entry, column: Entry) -> Cell:
    if row is column:
        return cell(None)
    chance = probability_of_beating(row.trial.merits, column.trial.merits)
    tint = f"--tint: var(--{'good' if chance > 0.5 else 'bad'}); --share: {abs(chance - 0.5):.0%}"
    return Cell([tag("span.chance", f"{chance:.0%}", style=tint)], chance)


def _shareable(key: str, value: Any) -> Any:
    """A page is passed around, so it leaves out what a simulator or a service was let in with."""
    if _SECRET_KEY.search(key):
        return "(hidden)"
    if isinstance(value, dict):
        return {name: _shareable(str(name), part) for name, part in value.items()}
    if isinstance(value, list):
        return [_shareable("", part) for part in value]
    return _LOGIN.sub("://(hidden)@", value) if isinstance(value, str) else value


def _flatten(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
