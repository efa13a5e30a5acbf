"""The commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from canter.cli.output import BAD_INPUT, INTERRUPTED, Output
from canter.errors import InputError

app = typer.Typer(
    help="Train reinforcement-learning policies, fast.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_ENV = "A Gymnasium id, package.module:Name or file.py:Name"
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result alone, as JSON.")]
Steps = Annotated[str | None, typer.Option(metavar="N", help="Stop at this many steps in all.")]
Seconds = Annotated[float | None, typer.Option(metavar="T", help="Stop after this long in all.")]
StopAt = Annotated[
    float | None, typer.Option(metavar="RETURN", help="Stop when new episodes confirm this.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="W", help="Processes that step environments; 0 for none.")
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any key of a spec: algorithm.gamma=0.9."),
]


@app.command()
def train(
    env: Annotated[str, typer.Argument(metavar="ENV_OR_SPEC", help=f"{_ENV}, or a spec's file.")],
    algo: Annotated[str | None, typer.Option(metavar="NAME", help="See `canter list`.")] = None,
    steps: Steps = None,
    seconds: Seconds = None,
    stop_at: StopAt = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="The seed; 0 by default.")] = None,
    workers: Workers = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue this run if begun.")] = False,
    changes: Set = None,
    json: Json = False,
) -> None:
    """Train a policy, evaluate it, and write the run's folder."""
    with Output(json) as output:
        from canter import api
        from canter.request import spec_values
        from canter.training.spec_file import merge

        given = {"algorithm": algo, "seconds": seconds, "stop_at": stop_at, "seed": seed}
        settings = _settings(changes, steps, workers=workers, **given)
        values = merge(spec_values(env), {"env": settings.pop("env", {})})
        _finish(output, api.train(values, out=out, resume=resume, **settings))


@app.command()
def resume(
    run: RunArgument,
    steps: Steps = None,
    seconds: Seconds = None,
    stop_at: StopAt = None,
    workers: Workers = None,
    changes: Set = None,
    json: Json = False,
) -> None:
    """Continue a run from its last checkpoint."""
    with Output(json) as output:
        from canter import api

        settings = _settings(changes, steps, seconds=seconds, stop_at=stop_at, workers=workers)
        _finish(output, api.resume(run, **settings))


@app.command("eval")
def evaluate(
    run: RunArgument,
    episodes: Annotated[int, typer.Option(metavar="N", help="How many to play.")] = 100,
    env: Annotated[
        str | None, typer.Option("--env", metavar="ENV", help=f"{_ENV}; by default the run's.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="The episodes' seed.")] = 0,
    workers: Workers = None,
    json: Json = False,
) -> None:
    """Play new episodes with a run's best policy."""
    with Output(json) as output:
        from canter import api

        output.evaluation(api.evaluate(run, env, episodes, seed=seed, workers=workers))


@app.command()
def check(
    env: Annotated[str, typer.Argument(metavar="ENV", help=f"{_ENV}, or a spec's file.")],
    changes: Set = None,
    json: Json = False,
) -> None:
    """Say what is wrong with an environment, how fast it is, and which algorithms fit."""
    with Output(json) as output:
        from canter.check import check
        from canter.request import Request, spec_values
        from canter.training.setup import algorithms_for

        spec = Request.of(spec_values(env), _settings(changes)).spec
        settings = {name: value for name, value in spec.env if name != "id"}
        report = check(spec.env.id, seed=spec.seed, algorithms_for=algorithms_for, **settings)
        output.report(report)
        if report.problems:
            raise typer.Exit(BAD_INPUT)


@app.command("list")
def list_names(json: Json = False) -> None:
    """List the algorithms, the compiled tasks and the transforms."""
    with Output(json) as output:
        from canter.algorithms.names import ALGORITHMS
        from canter.tasks.ids import TASKS
        from canter.transforms.names import TRANSFORMS

        algorithms = {name: str(cls.__doc__) for name, cls in ALGORITHMS.items()}
        output.names(algorithms, list(TASKS), list(TRANSFORMS))


def _settings(
    changes: list[str] | None, steps: str | None = None, **options: Any
) -> dict[str, Any]:
    from canter.training.spec_file import merge, nest, parse_yaml

    options["steps"] = None if steps is None else parse_yaml(steps, "--steps")
    settings = merge({}, {key: value for key, value in options.items() if value is not None})
    for change in changes or ():
        key, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in algorithm.gamma=0.9, not {change!r}.")
        settings = merge(settings, nest(key.strip(), parse_yaml(text, f"--set {key}")))
    if taken := settings.keys() & {"out", "resume", "run", "callbacks", "parts", "progress"}:
        raise InputError(f"--set takes the keys of a spec, and {taken.pop()!r} isn't one.")
    return settings


def _finish(output: Output, run: Any) -> None:
    output.run(run)
    if run.result.stopped_by == "interrupt":
        raise typer.Exit(INTERRUPTED)
