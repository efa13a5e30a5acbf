"""The command line. Each command imports what it needs, so that `--help` doesn't wait for JAX."""

from typing import Annotated

import typer

import canter
from canter.cli import environments, experiments, policies

app = typer.Typer(
    help="Train reinforcement-learning policies, fast.",
    epilog="Try `canter train CartPole-v1`, or `canter check my_env.py:MyEnv` for your own.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (environments, experiments, policies):
    app.add_typer(group.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"canter {canter.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="canter")
