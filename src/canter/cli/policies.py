"""The commands that use a run's best policy."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import canter
from canter.cli import tables
from canter.cli.options import ENV, Json, Workers, env_settings_of
from canter.cli.output import Output

commands = Typer()

Run = Annotated[Path, Argument(metavar="RUN", help="A run's folder.")]
Episodes = Annotated[int, Option(metavar="N", help="How many to play.")]
Seed = Annotated[int, Option(metavar="S", help="The episodes' seed.")]
Deterministic = Annotated[
    bool | None,
    Option(
        "--deterministic/--sample",
        help="Take the likeliest actions, or sample; by default as the run was evaluated.",
    ),
]


@commands.command("eval")
def evaluate(
    run: Run,
    episodes: Episodes = 100,
    env: Annotated[
        str | None, Option("--env", metavar="ENV", help=f"{ENV}; by default the run's.")
    ] = None,
    deterministic: Deterministic = None,
    seed: Seed = 0,
    workers: Workers = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A change to the environment: env.kwargs.g=9."),
    ] = None,
    json: Json = False,
) -> None:
    """Play new episodes with a run's best policy."""
    with Output(json) as output:
        settings = env_settings_of(changes)
        if deterministic is not None:
            settings["deterministic"] = deterministic
        played = canter.evaluate(run, env, episodes, seed=seed, workers=workers, **settings)
        output.show(tables.evaluation(played))


@commands.command()
def play(
    run: Run,
    video: Annotated[
        Path | None, Option(metavar="FILE", help="An .mp4 or .gif, in place of a window.")
    ] = None,
    episodes: Episodes = 1,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Watch a run's best policy."""
    with Output(json) as output:
        output.show(tables.played(canter.play(run, video, episodes, seed), video))


@commands.command()
def record(
    run: Run,
    dataset_id: Annotated[str, Argument(metavar="DATASET_ID", help="Such as expert-v0.")],
    episodes: Episodes = 100,
    deterministic: Deterministic = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Write episodes of a run's best policy as a Minari data set."""
    with Output(json) as output:
        recording = canter.record(run, dataset_id, episodes, deterministic=deterministic, seed=seed)
        output.show(tables.recording(recording))


@commands.command()
def export(
    run: Run,
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The file to write.")],
    deterministic: Deterministic = None,
    json: Json = False,
) -> None:
    """Write a run's best policy as ONNX. It must first match the policy in onnxruntime."""
    with Output(json) as output:
        output.show(tables.exported(canter.export(run, file, deterministic=deterministic)))
