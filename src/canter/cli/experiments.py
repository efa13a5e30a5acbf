"""The commands that make runs, trials and searches, and those that compare them."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import canter
from canter.cli import options, tables
from canter.cli.options import FOLDER, settings_of, spec_with_env
from canter.cli.output import INTERRUPTED, Output

commands = Typer()


@commands.command()
def train(
    env: options.EnvOrSpec,
    algorithm: options.Algorithm = None,
    steps: options.Steps = None,
    seconds: options.Seconds = None,
    stop_at: options.StopAt = None,
    seed: options.Seed = None,
    seeds: options.Seeds = None,
    jobs: options.Jobs = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    resume: Annotated[bool, Option("--resume", help="Continue this run if begun.")] = False,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Write the metrics for TensorBoard too.")
    ] = False,
    changes: options.Set = None,
    debug: options.Debug = False,
    json: options.Json = False,
) -> None:
    """Train a policy, evaluate it, and write the run's folder."""
    with Output(json) as output:
        given = {"algorithm": algorithm, "seconds": seconds, "stop_at": stop_at, "seed": seed}
        given |= {"seeds": seeds, "jobs": jobs, "tensorboard": tensorboard or None}
        settings = settings_of(changes, steps, workers=workers, cluster=cluster, **given)
        values = spec_with_env(env, settings)
        _finish(output, canter.train(values, out=out, resume=resume, debug=debug, **settings))


@commands.command()
def resume(
    run: Annotated[Path, Argument(metavar="RUN", help=f"{FOLDER}.")],
    steps: options.Steps = None,
    seconds: options.Seconds = None,
    stop_at: options.StopAt = None,
    seeds: options.Seeds = None,
    jobs: options.Jobs = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    changes: options.Set = None,
    debug: options.Debug = False,
    json: options.Json = False,
) -> None:
    """Continue a run, a trial or a search from its last checkpoints."""
    with Output(json) as output:
        given = {"seconds": seconds, "stop_at": stop_at, "seeds": seeds, "jobs": jobs}
        settings = settings_of(changes, steps, workers=workers, cluster=cluster, **given)
        _finish(output, canter.resume(run, debug=debug, **settings))


@commands.command()
def search(
    env: options.EnvOrSpec,
    algorithm: options.Algorithm = None,
    trials: Annotated[int | None, Option(metavar="N", help="The most candidates.")] = None,
    steps: options.Steps = None,
    seconds: options.Seconds = None,
    stop_at: options.StopAt = None,
    seed: options.Seed = None,
    seeds: Annotated[int | None, Option(metavar="K", help="For each candidate.")] = None,
    jobs: options.Jobs = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    changes: options.Set = None,
    json: options.Json = False,
) -> None:
    """Search for the best settings, and write best.yaml. The same command continues it."""
    with Output(json) as output:
        given = {"algorithm": algorithm, "seconds": seconds, "stop_at": stop_at, "seed": seed}
        given |= {"seeds": seeds, "jobs": jobs, "workers": workers, "cluster": cluster}
        budget = None if trials is None else {"trials": trials}
        settings = settings_of(changes, steps, search=budget, **given)
        _finish(output, canter.search(spec_with_env(env, settings), out=out, **settings))


@commands.command()
def compare(
    one: Annotated[Path, Argument(metavar="TRIAL", help="A trial's or a search's folder.")],
    other: Annotated[Path, Argument(metavar="OTHER", help="Another.")],
    json: options.Json = False,
) -> None:
    """Give the probability that one trial's seed beats another's."""
    with Output(json) as output:
        output.show(tables.comparison(canter.compare(one, other), one, other))


@commands.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help=f"{FOLDER}.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page.")] = Path("report.html"),
    json: options.Json = False,
) -> None:
    """Write one HTML page of runs, trials and searches. They need not have finished."""
    with Output(json) as output:
        path = str(canter.report(folders, out))
        output.show(tables.Table({"path": path}, {"Report": path}))


def _finish(output: Output, done: Any) -> None:
    if isinstance(done, canter.Run):
        table, interrupted = tables.run(done), done.result.stopped_by == "interrupt"
    elif isinstance(done, canter.Trial):
        table, interrupted = tables.trial(done), bool(done.result.unfinished)
    else:
        table, interrupted = tables.search(done), done.winner is None
    output.show(table)
    if interrupted:
        raise Exit(INTERRUPTED)
