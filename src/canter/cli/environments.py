"""The commands that come before training: what an environment is like, and what can train it."""

from typing import Annotated

from typer import Exit, Option, Typer

import canter
from canter.cli import tables
from canter.cli.options import EnvOrSpec, Json, Set, settings_of, spec_with_env
from canter.cli.output import BAD_INPUT, Output

commands = Typer()


@commands.command()
def check(
    env: EnvOrSpec,
    seconds: Annotated[float, Option(metavar="T", help="The longest to play at random.")] = 5.0,
    changes: Set = None,
    json: Json = False,
) -> None:
    """Say what is wrong with an environment, and what can train it."""
    with Output(json) as output:
        settings = settings_of(changes, seconds=seconds)
        findings = canter.check(spec_with_env(env, settings), **settings)
        output.show(tables.findings(findings))
        if findings.problems:
            raise Exit(BAD_INPUT)


@commands.command("list")
def list_names(json: Json = False) -> None:
    """List the algorithms, presets, compiled tasks and transforms."""
    with Output(json) as output:
        from canter.algorithms.names import ALGORITHMS, PRESETS
        from canter.tasks.ids import ALL_TASKS
        from canter.transforms.names import TRANSFORMS

        output.show(tables.names(ALGORITHMS, PRESETS, list(ALL_TASKS), list(TRANSFORMS)))
