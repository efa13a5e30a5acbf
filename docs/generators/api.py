"""The Python API, from the source's signatures and docstrings."""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from generators.markdown import listed, table

import canter
from canter import parts
from canter.algorithms.algorithm import Algorithm
from canter.lab.search import Search
from canter.settings import Settings

FIRST = ("train", "resume", "load", "evaluate", "search", "Run", "Policy", "Evaluation")
# What the manual shows must keep working, and these are for Canter's own use.
PRIVATE = re.compile(
    r"\w+\.(_[^_].*|folder)|Algorithm\.numbers|Copies\.groups|Dataset\.steps|Task\.whole"
)
OPENING = """# Python API

This page is generated from the source. What the manual doesn't show is private, and may change."""


def page() -> str:
    public = {f"canter.{name}": getattr(canter, name) for name in (*FIRST, *dir(canter))}
    functions = {name: x for name, x in public.items() if inspect.isfunction(x)}
    classes = {name: x for name, x in public.items() if inspect.isclass(x)}
    errors = {name: x for name, x in classes.items() if issubclass(x, Exception)}
    settings = {name: x for name, x in classes.items() if issubclass(x, Algorithm | canter.Network)}
    classes = {name: x for name, x in classes.items() if name not in errors | settings}
    own = {f"canter.parts.{name}": getattr(parts, name) for name in parts.__all__}
    sections = [
        OPENING,
        "## Functions",
        *itertools.starmap(_entry, functions.items()),
        "## Algorithms",
        "Each takes its [settings](settings.md#algorithm) as keywords.",
        _summaries(settings),
        "## Classes",
        *itertools.starmap(_entry, classes.items()),
        "## What calls return",
        *(_entry(x.__name__, x) for x in _returned([*functions.values(), *classes.values()])),
        "## Errors",
        _summaries(errors),
        "## Parts",
        "These are for [an algorithm or a loop of your own](extending.md).",
        *(_entry(name, x) for name, x in own.items() if callable(x) or inspect.ismodule(x)),
    ]
    return "\n\n".join(sections)


def _summaries(classes: dict[str, type]) -> str:
    rows = ([f"`{name}`", _line(cls.__doc__)] for name, cls in classes.items())
    return table(["Class", "What it is"], rows)


def _entry(name: str, thing: Any) -> str:
    node = _source(thing)
    body = [ast.get_docstring(node) or inspect.getmodule(thing).__doc__.split("\n\n")[0]]
    if isinstance(node, ast.FunctionDef):
        call = textwrap.fill(_call(thing, node, name), 88, subsequent_indent="    ")
        body.insert(0, f"```text\n{call}\n```")
    else:
        members = dict(_members(thing, node))
        bare = [member for member, text in members.items() if not text]
        rows = [[f"`{member}`", text] for member, text in members.items() if text]
        body = body if ast.get_docstring(node) or not members else []
        body += [table(["Member", "Meaning"], rows)] if rows else []
        body += [f"It {'also ' * bool(rows)}has {listed(bare)}."] if bare else []
    return "\n\n".join([f"### {name}", *body])


def _source(thing: Any) -> Any:
    """Parse it, since each version of Python prints a live signature in its own way."""
    tree = ast.parse(inspect.getsource(thing))
    return tree if inspect.ismodule(thing) else tree.body[0]


def _call(owner: Any, node: ast.FunctionDef, name: str) -> str:
    scope = vars(inspect.getmodule(owner))
    for part in ast.walk(node.args):
        if isinstance(part, ast.arg):
            part.annotation = None
        elif isinstance(part, ast.Name) and isinstance(scope.get(part.id), int | float):
            part.id = repr(scope[part.id])
    return name + re.sub(r"^\((self|cls)(, (/, )?)?", "(", f"({ast.unparse(node.args)})")


def _members(thing: Any, node: ast.ClassDef | ast.Module) -> Iterator[tuple[str, str]]:
    """Yield the fields and the documented methods. Settings have a page of their own."""
    is_class = inspect.isclass(thing)
    has_fields = is_class and not issubclass(thing, Settings)
    for member, after in itertools.zip_longest(node.body, node.body[1:]):
        if not (name := _public_name(thing, member)):
            continue
        if isinstance(member, ast.AnnAssign):
            if has_fields:
                yield name, _line(after.value.value if isinstance(after, ast.Expr) else "")
        elif name == "__init__":
            if thing in vars(parts).values():
                yield _call(thing, member, thing.__name__), "Make one."
        elif "property" in map(ast.unparse, member.decorator_list):
            yield name, _line(ast.get_docstring(member))
        elif ast.get_docstring(member) or not is_class:
            yield _call(thing, member, name), _line(ast.get_docstring(member))


def _public_name(owner: Any, member: ast.stmt) -> str | None:
    if not isinstance(member, ast.AnnAssign | ast.FunctionDef):
        return None
    name = member.name if isinstance(member, ast.FunctionDef) else ast.unparse(member.target)
    return None if PRIVATE.fullmatch(f"{owner.__name__.rpartition('.')[2]}.{name}") else name


def _returned(public: list[Any]) -> list[type]:
    """Return the classes that these return or hold, at any depth, and that have no public name."""
    found = list(public)
    for thing in found:
        node, scope = _source(thing), vars(inspect.getmodule(thing)) | {"Search": Search}
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        for member in (x for x in members if _public_name(thing, x)):
            hint = member.returns if isinstance(member, ast.FunctionDef) else member.annotation
            for cls in map(scope.get, re.findall(r"\w+", ast.unparse(hint))):
                is_ours = inspect.isclass(cls) and cls.__module__.startswith("canter.")
                if is_ours and cls not in found and Settings not in cls.__mro__:
                    found.append(cls)
    return found[len(public) :]


def _line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "\\|")
