"""The page's elements. A string is always text, so nothing from a user can become markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from canter.text import number, printable

Child = Element | str | None


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """`tag("p.note", ...)` has the class `note`, and `data_key=` gives `data-key`."""
    name, *classes = name.split(".")
    attributes["class"] = " ".join(classes) or None
    given = {k.replace("_", "-"): printable(str(x)) for k, x in attributes.items() if x is not None}
    element = Element(name, given)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child:
            element.text = (element.text or "") + printable(child)
    return element


def section(title: str, lead: str, *children: Child) -> Element:
    name = title.split()[0].lower()
    return tag("section", tag("h2", title), tag("p.lead", lead), *children, id=name)


class Cell(NamedTuple):
    content: Sequence[Child]
    order: float | str | None
    """What the column is sorted by. Numbers are set to the right, and `None` goes last."""


def cell(value: Any, shown: str | None = None, aside: str | None = None) -> Cell:
    """Return a cell of a number, of text, or of nothing, with a small remark under it."""
    if shown is None:
        shown = value if isinstance(value, str) else number(value)
    return Cell([shown, tag("small", aside) if aside else None], value)


def setting(value: Any) -> Cell:
    """Return a cell of any value that a spec can hold."""
    if is_number(value):
        return cell(value, f"{value:,}" if isinstance(value, int) else f"{value:.6g}")
    return cell(as_text(value))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def table(headings: Sequence[Child], rows: Iterable[Sequence[Cell]], snug: bool = False) -> Element:
    """Return a table that sorts by any column. A `snug` one is only as wide as it needs."""
    rows = list(rows)
    columns = ([row[i].order for row in rows] for i in range(len(headings)))
    kinds = [".text" if any(isinstance(x, str) for x in orders) else "" for orders in columns]
    head = (tag(f"th{k}", tag("button", x)) for k, x in zip(kinds, headings, strict=True))
    body = (
        (tag(f"td{k}", *x.content, data_order=x.order) for k, x in zip(kinds, row, strict=True))
        for row in rows
    )
    parts = tag("thead", tag("tr", *head)), tag("tbody", *(tag("tr", *row) for row in body))
    return tag("div.card.scrolls" + ".snug" * snug, tag("table", *parts))
