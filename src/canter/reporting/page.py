"""`report`: the sections in one file, which needs no network."""

import importlib.resources
import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from canter.errors import InputError, require_extra
from canter.lab.statistics import FEWEST_SEEDS
from canter.lab.stored import StoredRun, StoredSearch, StoredTrial
from canter.reporting import charts, tables
from canter.reporting.entries import Entry, read_entries
from canter.reporting.markup import tag
from canter.reporting.search import search_section
from canter.training.files import write_whole

# The browser itself then refuses any request.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_KINDS = {
    StoredRun: ("run", "runs"),
    StoredTrial: ("trial", "trials"),
    StoredSearch: ("search", "searches"),
}
_MOST_IN_THE_TITLE = 3


def report(folders: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str]) -> Path:
    """Write a page about runs, trials and searches, finished or not, and return its path."""
    require_extra("plotly", "report")
    path = Path(out).expanduser()
    # A slip such as `--out runs/mine/spec.yaml` must not cost that file.
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name ends in .html, unlike {out}.")
    entries = read_entries([folders] if isinstance(folders, str | os.PathLike) else folders)
    page = "<!doctype html>\n" + tostring(_page(entries), "unicode", method="html")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, page.encode())
    except OSError as error:
        raise InputError(f"Can't write to {out}: {error.strerror}.") from None
    return path


def _page(entries: Sequence[Entry]) -> Element:
    from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

    envs = list(dict.fromkeys(entry.env for entry in entries))
    title = ", ".join(envs) if len(envs) <= _MOST_IN_THE_TITLE else f"{len(envs)} environments"
    found = [
        tables.results(entries),
        charts.learning(entries),
        tables.comparison(entries),
        *(search_section(x, x.folder) for x in entries if isinstance(x.folder, StoredSearch)),
        charts.diagnostics(entries),
        tables.settings(entries),
    ]
    sections = [one for one in found if one is not None]
    links = (tag("a", one[0].text, href=f"#{one.get('id')}") for one in sections)
    own = importlib.resources.files("canter.reporting")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", f"{title} · Canter"),
        tag("link", rel="icon", href="data:,"),
        _verbatim("style", (own / "page.css").read_text("utf-8")),
    )
    body = tag(
        "body",
        tag(
            "header", tag("p", f"Canter · {_count(entries)}"), tag("h1", title), tag("nav", *links)
        ),
        _controls(entries),
        tag("main", *sections),
        _verbatim("script", get_plotlyjs()),
        _verbatim("script", (own / "page.js").read_text("utf-8")),
        data_fewest_seeds=FEWEST_SEEDS,
    )
    return tag("html", head, body, lang="en")


def _controls(entries: Sequence[Entry]) -> Element:
    legend = (
        tag("button", x.label(), aria_pressed="true", data_name=x.name, data_colour=x.colour)
        for x in entries
    )
    axes = (
        tag("button", "Steps", aria_pressed="true", data_axis="steps"),
        tag("button", "Time", aria_pressed="false", data_axis="time"),
    )
    seeds = tag("button", "Each seed", aria_pressed="false", id="each")
    hint = "Click to hide or show. Double-click to show one alone."
    return tag(
        "aside",
        tag("div", *legend, id="legend", title=hint),
        tag("div.switch", seeds) if any(len(entry.runs) > 1 for entry in entries) else None,
        tag("div.switch", *axes),
    )


def _count(entries: Sequence[Entry]) -> str:
    counts = {names: sum(type(x.folder) is kind for x in entries) for kind, names in _KINDS.items()}
    return ", ".join(f"{count} {names[count > 1]}" for names, count in counts.items() if count)


def _verbatim(name: str, code: str) -> Element:
    element = Element(name)
    element.text = code
    return element
