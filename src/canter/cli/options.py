"""The arguments and options that commands share, and the settings that they stand for."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from canter.errors import InputError

ENV = "A Gymnasium or PettingZoo id, package.module:Name or file.py:Name"
FOLDER = "The folder of a run, a trial or a search"

EnvOrSpec = Annotated[str, Argument(metavar="ENV_OR_SPEC", help=f"{ENV}, or a spec's file.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder to write.")]
Json = Annotated[bool, Option("--json", help="Print the result alone, as JSON.")]
Debug = Annotated[bool, Option("--debug", help="In this process, uncompiled, with NaN checks.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any key of a spec: algorithm.gamma=0.9."),
]

# Each of these sets the spec's key of the same name.
Algorithm = Annotated[
    str | None, Option("--algo", "--algorithm", metavar="NAME", help="See `canter list`.")
]
Steps = Annotated[str | None, Option(metavar="N", help="Stop a run at this many steps in all.")]
Seconds = Annotated[float | None, Option(metavar="T", help="Stop a run after this long in all.")]
StopAt = Annotated[
    float | None, Option(metavar="RETURN", help="Stop a run when new episodes confirm this.")
]
Seed = Annotated[int | None, Option(metavar="S", help="The first seed; 0 by default.")]
Seeds = Annotated[int | None, Option(metavar="K", help="Train this many seeds: a trial.")]
Jobs = Annotated[int | None, Option(metavar="J", help="The most seeds to train at once.")]
Workers = Annotated[
    int | None, Option(metavar="W", help="Processes that step environments; 0 for none.")
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="The HOST:PORT of a Ray cluster to work on.")
]

# The keywords of the Python calls that aren't a spec's keys.
_NOT_SETTINGS = {"out", "resume", "run", "callbacks", "loggers", "parts", "progress", "debug"}


def settings_of(
    changes: list[str] | None, steps: str | None = None, **options: Any
) -> dict[str, Any]:
    """Return the options that were given, with each `--set` made after them."""
    from canter.training.spec_file import merge, nest
    from canter.training.yaml_text import parse_yaml

    options["steps"] = None if steps is None else parse_yaml(steps, "--steps")
    settings = merge({}, {key: value for key, value in options.items() if value is not None})
    for change in changes or ():
        key, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in algorithm.gamma=0.9, not {change!r}.")
        value = parse_yaml(text, f"--set {key}", key.strip().split("."))
        settings = merge(settings, nest(key.strip(), value))
    if taken := settings.keys() & _NOT_SETTINGS:
        raise InputError(f"--set takes the keys of a spec, and {taken.pop()!r} isn't one.")
    return settings


def env_settings_of(changes: list[str] | None) -> dict[str, Any]:
    """Return the keys of `env` that `--set` gives, where it may give no others."""
    from canter.envs.spec import EnvSpec

    settings = settings_of(changes)
    settings = (settings.pop("env", None) or {}) | settings
    EnvSpec.parse(settings)
    return settings


def spec_with_env(env_or_spec: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the spec's values, with the changes to its `env` taken out of `settings`."""
    from canter.request import spec_values
    from canter.training.spec_file import merge

    return merge(spec_values(env_or_spec), {"env": settings.pop("env", {})})
