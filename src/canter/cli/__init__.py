"""The command line. Each command imports what it needs, so that `--help` doesn't wait for JAX."""

from canter.cli.commands import app


def main() -> None:
    app(prog_name="canter")
