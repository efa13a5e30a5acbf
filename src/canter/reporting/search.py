"""A search: its candidates, and which parameters mattered."""

from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from canter.lab.stored import Candidate, StoredSearch, minimizes
from canter.reporting.charts import chart
from canter.reporting.curves import series
from canter.reporting.entries import Entry
from canter.reporting.importance import FEWEST_CANDIDATES, importances
from canter.reporting.markup import Cell, as_text, cell, is_number, section, setting, table, tag
from canter.reporting.tables import failure, state
from canter.text import duration

_MOST_CURVES = 30


class _Parameter(NamedTuple):
    values: list[Any]
    """Each candidate's: numbers if all are, or else text."""
    scale: str


def search_section(entry: Entry, search: StoredSearch) -> Element:
    candidates, best = search.candidates, search.best
    keys = list(dict.fromkeys(key for one in candidates for key in one.parameters))
    counts = {x.state: sum(y.state == x.state for y in candidates) for x in candidates}
    lead = ", ".join(f"{count} {name}" for name, count in counts.items())
    lead = f"Candidates: {lead or 'none yet'}, in {duration(search.seconds)}."
    if best:
        lead += (
            f" The best is number {best.number}. Having been picked, its score here is optimistic."
        )
    scored = [one for one in candidates if one.score is not None]

    def dots(title: str, lines: list[str], x: list[Any], scale: str) -> Element:
        marks = {"y": [one.score for one in scored], "numbers": [one.number for one in scored]}
        chosen = best and scored.index(best)
        return chart(
            "dots", title, lines, x=x, scale=scale, best=chosen, entry=entry.index, **marks
        )

    overview = [_importances(entry, search, keys), *_curves(entry, search)]
    each = []
    if scored:
        order = [one.number for one in scored]
        each.append(dots("Score by candidate", [], order, "linear"))
        each += [dots(f"Score by {key}", [], *_parameter(search, scored, key)) for key in keys]
    rows = (
        [
            _number(x, x is best),
            cell(x.score),
            state(x.state),
            *map(setting, map(x.parameters.get, keys)),
        ]
        for x in sorted(candidates, key=lambda one: _standing(search, one), reverse=True)
    )
    errors = [failure(f"Candidate {one.number}", one.error) for one in candidates if one.error]
    part = section(
        f"Search: {entry.name}",
        lead,
        tag("div.charts.large", *overview),
        tag("div.charts", *each),
        table(["Candidate", "Score", "State", *keys], rows) if candidates else None,
        tag("div.remarks", *errors) if errors else None,
    )
    part.set("id", f"search-{entry.index}")
    return part


def _standing(search: StoredSearch, candidate: Candidate) -> tuple[int, int, float]:
    """Order from worst to best: those with no score, the pruned by how far they got, the rest."""
    sign = -1 if minimizes(search.spec) else 1
    if candidate.score is not None:
        return 2, 0, sign * candidate.score
    return (
        int(candidate.state == "pruned"),
        len(candidate.reports) * (candidate.state == "pruned"),
        0,
    )


def _parameter(search: StoredSearch, candidates: list[Candidate], key: str) -> _Parameter:
    values = [one.parameters.get(key) for one in candidates]
    if not all(map(is_number, values)):
        return _Parameter([as_text(value) for value in values], "category")
    kinds = ((search.spec.get("search") or {}).get("space") or {}).get(key)
    logarithmic = isinstance(kinds, dict) and any("log" in kind for kind in kinds)
    return _Parameter(values, "log" if logarithmic else "linear")


def _importances(entry: Entry, search: StoredSearch, keys: list[str]) -> Element:
    judged = [one for one in search.candidates if one.state not in ("unfinished", "failed")]
    parameters = {key: _parameter(search, judged, key).values for key in keys}
    found, bars = importances(parameters, [_standing(search, one) for one in judged]), []
    for key, (share, sure) in found.items():
        name = tag("span", key, None if sure else tag("small", "could be chance"))
        bar = tag("div", tag("i", style=f"width: {share:.1%}; background: {entry.colour}"))
        bars.append(
            tag("div.bar" if sure else "div.bar.unsure", name, tag("b", f"{share:.0%}"), bar)
        )
    line = (
        "How much each sets the best quarter of the candidates apart, by PED-ANOVA. The shares "
        "add up to 100% even if none matters, so each is checked against shuffled scores."
        if found
        else f"This takes {FEWEST_CANDIDATES} candidates that have ended, and differ in score."
    )
    caption = tag("figcaption", tag("h4", "Importance of each parameter"), tag("p", line))
    return tag("figure.card.importances", caption, *bars)


def _curves(entry: Entry, search: StoredSearch) -> list[Element]:
    ranked = sorted(search.candidates, key=lambda one: _standing(search, one), reverse=True)
    # The best is drawn last, on top.
    shown = [(x, trial.runs) for x in reversed(ranked[:_MOST_CURVES]) if (trial := search.trial(x))]
    # A run on a data set has no training episodes.
    trained = any("mean_return" in row for _, runs in shown for run in runs for row in run.rows)
    key, what = (
        ("mean_return", "training return") if trained else ("evaluation/score", "evaluation score")
    )
    drawn = []
    for candidate, runs in shown:
        if found := series(runs, key):
            lines = {axis: {"x": one["x"], "y": one["y"]} for axis, one in found.items()}
            own = {"name": f"candidate {candidate.number}", "faint": candidate is not search.best}
            drawn.append({"entry": entry.index, **own, **lines})
    line = "The best is in colour. One that was pruned ends early."
    if len(ranked) > _MOST_CURVES:
        line += f" These are the first {_MOST_CURVES} of the table."
    return [chart("curves", f"The candidates' {what}", [line], series=drawn)] if drawn else []


def _number(candidate: Candidate, best: bool) -> Cell:
    return cell(candidate.number, f"{candidate.number}{' ★' if best else ''}")
