"""Which metrics are drawn where. A chart carries its numbers, and `page.js` draws them."""

import json
import statistics
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from canter.algorithms.names import ALGORITHMS
from canter.reporting.curves import explanation, series
from canter.reporting.entries import Entry
from canter.reporting.markup import section, tag

_COUNTERS = {"env_steps", "updates", "seconds", "episodes"}
_SUCCESS = "evaluation/info/is_success.last"
_LEARNING = {
    "evaluation/mean_return": (
        "Evaluation return",
        "The policy at that point, on separate episodes.",
    ),
    "mean_return": ("Training return", "The episodes that it learnt from, exploration included."),
    "evaluation/score": ("Evaluation score", "The metric that chooses the best checkpoint."),
    _SUCCESS: ("Success rate", "The share of evaluation episodes that ended in success."),
}
_OF_THE_LOOP = {
    "mean_length": "Steps in a training episode. A flat line at a time limit means that none ends.",
    "restarts": "Episodes that were cut off because the simulator failed. It should stay at 0.",
}


def chart(kind: str, title: str, lines: Iterable[str], **data: Any) -> Element:
    caption = tag("figcaption", tag("h4", title), *(tag("p", line) for line in lines))
    numbers = tag("script", type="application/json")
    # Nothing else in a script can end it.
    numbers.text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return tag("figure.card", caption, tag("div.plot", data_kind=kind), numbers)


def learning(entries: Sequence[Entry]) -> Element | None:
    """Returns can be compared only within an environment, so each has its own charts."""
    parts, envs = [], list(dict.fromkeys(entry.env for entry in entries))
    for env in envs:
        own = [entry for entry in entries if entry.env == env]
        keys, charts = _keys(own), []
        for key, (title, line) in _LEARNING.items():
            drawn = [x for x in own if key != "evaluation/score" or x.metric != "return"]
            if key in _keys(drawn):
                floor = _random_return(drawn) if key.endswith("return") else None
                charts.append(_curves(drawn, key, title, [line], each_seed=True, floor=floor))
        shares = [_curves(own, key, key, []) for key in keys if _is_share(key)]
        if charts:
            parts += [tag("h3", env) if len(envs) > 1 else None, tag("div.charts.large", *charts)]
        if shares:
            parts += [tag("h3", "Returns by agent and by group"), tag("div.charts", *shares)]
    return section("Learning", explanation(), *parts) if parts else None


def diagnostics(entries: Sequence[Entry]) -> Element | None:
    left_out = _COUNTERS | _LEARNING.keys()
    if not any(row.get("restarts") for entry in entries for run in entry.runs for row in run.rows):
        left_out.add("restarts")
    keys = [key for key in _keys(entries) if key not in left_out and not _is_share(key)]
    charts: dict[bool, list[Element]] = {False: [], True: []}
    for key in keys:
        of_env = key.removeprefix("evaluation/").startswith("info/")
        lines = [] if of_env else _readings(entries, key)
        charts[of_env].append(_curves(entries, key, key, lines))
    parts = [tag("div.charts", *charts[False])]
    if charts[True]:
        lead = "Numbers from its info, as sums over an episode, or under .last as its last value."
        parts += [tag("h3", "From the environment"), tag("p.lead", lead)]
        parts.append(tag("div.charts", *charts[True]))
    lead = "What went on inside the learning. Look here when a curve above disappoints."
    return section("Diagnostics", lead, *parts) if keys else None


def _curves(
    entries: Sequence[Entry],
    key: str,
    title: str,
    lines: Iterable[str],
    each_seed: bool = False,
    floor: float | None = None,
) -> Element:
    found = ((entry.index, series(entry.runs, key, each_seed)) for entry in entries)
    drawn = [{"entry": index, **one} for index, one in found if one]
    return chart("curves", title, lines, series=drawn, floor=floor)


def _random_return(entries: Sequence[Entry]) -> float | None:
    """Pool the trials' estimates, if they are of one environment with the same settings."""
    envs = [(x.spec.get("env") or {}) | {"num_envs": None} for x in entries]
    known = [x.trial.random_return for x in entries if x.trial.random_return is not None]
    return statistics.fmean(known) if known and envs.count(envs[0]) == len(envs) else None


def _keys(entries: Iterable[Entry]) -> list[str]:
    return list(dict.fromkeys(key for entry in entries for key in entry.keys))


def _is_share(key: str) -> bool:
    return key.removeprefix("evaluation/").startswith("returns/")


def _readings(entries: Sequence[Entry], key: str) -> list[str]:
    """Return how to read `key`, or `GROUP/key`: by algorithm, where they disagree."""
    if key in _OF_THE_LOOP:
        return [_OF_THE_LOOP[key]]
    by_line: dict[str, list[str]] = {}
    for name in dict.fromkeys(x.algorithm or "" for x in entries if key in x.keys):
        known = getattr(ALGORITHMS.get(name), "METRICS", {})
        if line := known.get(key) or known.get(key.rpartition("/")[2]):
            by_line.setdefault(line.replace("`", ""), []).append(name)
    return [f"{', '.join(x)}: {line}" if len(by_line) > 1 else line for line, x in by_line.items()]
