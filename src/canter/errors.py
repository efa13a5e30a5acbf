"""The errors that Canter raises itself."""

import difflib
import importlib.util
import traceback
from collections.abc import Iterable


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


def require_extra(module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise InputError(
            f'This needs the {extra} extra. In Canter\'s folder, run: pip install ".[{extra}]"'
        )


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return ` Did you mean 'x'?` for the known name nearest to `name`, or nothing."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return f" Did you mean {by_lower[matches[0]]!r}?" if matches else ""
