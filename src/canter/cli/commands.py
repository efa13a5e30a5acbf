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
_FOLDER = "The folder of a run, a trial or a search"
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
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="The HOST:PORT of a Ray cluster to work on.")
]
Seeds = Annotated[int | None, typer.Option(metavar="K", help="Train this many seeds: a trial.")]
Jobs = Annotated[int | None, typer.Option(metavar="J", help="The most seeds to train at once.")]
Algo = Annotated[str | None, typer.Option(metavar="NAME", help="See `canter list`.")]
Seed = Annotated[int | None, typer.Option(metavar="S", help="The first seed; 0 by default.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write.")]
Debug = Annotated[
    bool, typer.Option("--debug", help="In this process, uncompiled, with NaN checks, verbose.")
]
EnvOrSpec = Annotated[str, typer.Argument(metavar="ENV_OR_SPEC", help=f"{_ENV}, or a spec's file.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any key of a spec: algorithm.gamma=0.9."),
]


@app.command()
def train(
    env: EnvOrSpec,
    algo: Algo = None,
    steps: Steps = None,
    seconds: Seconds = None,
    stop_at: StopAt = None,
    seed: Seed = None,
    seeds: Seeds = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    workers: Workers = None,
    out: Out = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue this run if begun.")] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Write the metrics for TensorBoard too.")
    ] = False,
    changes: Set = None,
    debug: Debug = False,
    json: Json = False,
) -> None:
    """Train a policy, evaluate it, and write the run's folder."""
    with Output(json) as output:
        from canter import api

        given = {"algorithm": algo, "seconds": seconds, "stop_at": stop_at, "seed": seed}
        given |= {"seeds": seeds, "jobs": jobs, "tensorboard": tensorboard or None}
        settings = _settings(changes, steps, workers=workers, cluster=cluster, **given)
        values = _with_env(env, settings)
        _finish(output, api.train(values, out=out, resume=resume, debug=debug, **settings))


@app.command()
def resume(
    run: Annotated[Path, typer.Argument(metavar="RUN", help=f"{_FOLDER}.")],
    steps: Steps = None,
    seconds: Seconds = None,
    stop_at: StopAt = None,
    seeds: Seeds = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    workers: Workers = None,
    changes: Set = None,
    debug: Debug = False,
    json: Json = False,
) -> None:
    """Continue a run, a trial or a search from its last checkpoints."""
    with Output(json) as output:
        from canter import api

        given = {"seconds": seconds, "stop_at": stop_at, "seeds": seeds, "jobs": jobs}
        settings = _settings(changes, steps, workers=workers, cluster=cluster, **given)
        _finish(output, api.resume(run, debug=debug, **settings))


@app.command()
def search(
    env: EnvOrSpec,
    algo: Algo = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="The most candidates.")] = None,
    steps: Annotated[str | None, typer.Option(metavar="N", help="The steps of each run.")] = None,
    seed: Seed = None,
    seeds: Annotated[int | None, typer.Option(metavar="K", help="For each candidate.")] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: Out = None,
    changes: Set = None,
    json: Json = False,
) -> None:
    """Search for the best settings, and write best.yaml. The same command continues it."""
    with Output(json) as output:
        from canter import api

        given = {"algorithm": algo, "seed": seed, "seeds": seeds, "jobs": jobs}
        budget = None if trials is None else {"trials": trials}
        settings = _settings(changes, steps, search=budget, cluster=cluster, **given)
        _finish(output, api.search(_with_env(env, settings), out=out, **settings))


@app.command()
def compare(
    one: Annotated[Path, typer.Argument(metavar="TRIAL", help="A trial's or a search's folder.")],
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="Another.")],
    json: Json = False,
) -> None:
    """Give the probability that a seed of one trial beats a seed of another."""
    with Output(json) as output:
        from canter.lab.analysis import compare

        output.comparison(compare(one, other), (str(one), str(other)))


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help=f"{_FOLDER}.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page.")] = Path("report.html"),
    json: Json = False,
) -> None:
    """Write one HTML page of runs, trials and searches, finished or not."""
    with Output(json) as output:
        from canter.report.page import write_report

        output.written("Report", write_report(folders, out))


@app.command()
def play(
    run: RunArgument,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An .mp4 or .gif, in place of a window.")
    ] = None,
    episodes: Annotated[int, typer.Option(metavar="N", help="How many to play.")] = 1,
    seed: Annotated[int, typer.Option(metavar="S", help="The episodes' seed.")] = 0,
    json: Json = False,
) -> None:
    """Watch a run's best policy."""
    with Output(json) as output:
        from canter.play import play

        output.played(play(run, video=video, episodes=episodes, seed=seed), video)


@app.command()
def export(
    run: RunArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    deterministic: Annotated[
        bool | None,
        typer.Option("--deterministic/--sample", help="By default, as the run was evaluated."),
    ] = None,
    json: Json = False,
) -> None:
    """Write a run's best policy as ONNX, once it has matched the policy in onnxruntime."""
    with Output(json) as output:
        from canter.exporting import export

        output.exported(export(run, file, deterministic=deterministic))


@app.command()
def record(
    run: RunArgument,
    dataset_id: Annotated[str, typer.Argument(metavar="DATASET_ID", help="Such as expert-v0.")],
    episodes: Annotated[int, typer.Option(metavar="N", help="How many to record.")] = 100,
    sample: Annotated[bool, typer.Option("--sample", help="Explore, as in training.")] = False,
    seed: Annotated[int, typer.Option(metavar="S", help="The episodes' seed.")] = 0,
    json: Json = False,
) -> None:
    """Write episodes of a run's best policy as a Minari data set."""
    with Output(json) as output:
        from canter.recording import record

        way = False if sample else None
        output.recorded(record(run, dataset_id, episodes, deterministic=way, seed=seed))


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
        from canter.training.fitting import algorithms_for

        spec = Request.of(spec_values(env), _settings(changes)).spec
        settings = {name: value for name, value in spec.env if name != "id"}
        report = check(spec.env.id, seed=spec.seed, algorithms_for=algorithms_for, **settings)
        output.report(report)
        if report.problems:
            raise typer.Exit(BAD_INPUT)


@app.command("list")
def list_names(json: Json = False) -> None:
    """List the algorithms and their presets, the compiled tasks and the transforms."""
    with Output(json) as output:
        from canter.algorithms.names import ALGORITHMS, PRESETS
        from canter.tasks.ids import ALL_TASKS
        from canter.transforms.names import TRANSFORMS

        algorithms = {name: str(cls.__doc__) for name, cls in ALGORITHMS.items()}
        output.names(algorithms, PRESETS, list(ALL_TASKS), list(TRANSFORMS))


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
    arguments = {"out", "resume", "run", "callbacks", "loggers", "parts", "progress", "debug"}
    if taken := settings.keys() & arguments:
        raise InputError(f"--set takes the keys of a spec, and {taken.pop()!r} isn't one.")
    return settings


def _with_env(env: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the spec's values, with the changes to its `env` taken out of `settings`."""
    from canter.request import spec_values
    from canter.training.spec_file import merge

    return merge(spec_values(env), {"env": settings.pop("env", {})})


def _finish(output: Output, done: Any) -> None:
    from canter.lab.run import Run
    from canter.lab.trial import Trial

    if isinstance(done, Run):
        output.run(done)
        interrupted = done.result.stopped_by == "interrupt"
    elif isinstance(done, Trial):
        output.trial(done)
        interrupted = bool(done.result.unfinished)
    else:
        output.search(done)
        interrupted = done.winner is None
    if interrupted:
        raise typer.Exit(INTERRUPTED)
