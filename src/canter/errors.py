"""The errors that Canter raises itself, and the advice that they give."""

import difflib
import importlib.util
import json
import shlex
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote


class InputError(ValueError):
    """What the user gave is wrong. The message is complete: the command line shows it alone."""


class EnvError(RuntimeError):
    """A running environment broke its contract, or the process that ran it was lost."""


class DivergenceError(ArithmeticError):
    """Learning made a weight NaN or infinite. The checkpoints are from before that."""


class ExportError(RuntimeError):
    """An exported file couldn't be shown to act as its policy does, so it wasn't written."""


def is_complete(error: BaseException) -> bool:
    """Say whether its message tells all, so that a traceback would only bury it."""
    own = InputError | EnvError | DivergenceError | ExportError
    return isinstance(error, own) and not error.__cause__


def describe(error: BaseException) -> str:
    """Return what a user should read of an error, the cause first."""
    if is_complete(error):
        return "\n".join([f"Error: {error}", *getattr(error, "__notes__", ())])
    return "".join(traceback.format_exception(error)).rstrip()


def require_extra(module: str, extra: str, what: str = "This") -> None:
    """Say that `what` needs an extra, and how to install that, unless its `module` is there."""
    if not importlib.util.find_spec(module):
        raise InputError(f"{what} needs the {extra} extra. Run: {install_command(extra)}")


def install_command(extra: str) -> str:
    """Return the command that adds an extra to this environment, from where Canter came."""
    from importlib.metadata import distribution

    own = distribution("canter")
    # An environment that uv made has no pip.
    if (own.read_text("INSTALLER") or "").strip() == "uv":
        words = ["uv", "pip", "install", "--python", sys.executable]
    else:
        words = [sys.executable, "-m", "pip", "install"]
    # The format is PEP 610's. An install from an index has no such file.
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    url = origin.get("url", "")
    path = unquote(url.removeprefix("file://"))
    if vcs := origin.get("vcs_info"):
        words.append(f"canter[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}")
    elif url.startswith("file://") and Path(path).exists():
        words += ["-e"] * origin.get("dir_info", {}).get("editable", False) + [f"{path}[{extra}]"]
    else:  # The installed copy satisfies this, so only the extra's packages are fetched.
        words.append(f"canter[{extra}]=={own.version}")
    return shlex.join(words)


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return ` Did you mean 'x'?` for the known name nearest to `name`, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower[matches[0]]!r}?" if matches else ""
