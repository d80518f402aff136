"""The `rfreport` command. Each subcommand is a module with a `command`, which imports what it needs as it runs."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from rfreport import __version__
from rfreport.errors import InputError

COMMANDS = {
    "build": "build",
    "show": "show",
    "locate": "locate",
    "check": "check",
    "diff": "diff",
    "sizes": "sizes",
    "init": "init",
    "import": "import_model",
    "schema": "schema",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:  # noqa: ARG002
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:  # noqa: ARG002
        return import_module(f"rfreport.cli.{COMMANDS[cmd_name]}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(2)
        except KeyboardInterrupt:
            click.echo("\ninterrupted: every file is whole, old or new; run the command again to finish", err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rfreport")
def main() -> None:
    """Exact sizes, receptive fields and costs of convolutional networks.

    MODEL is a config, a model file, or a shipped network's name, such as resnet50.

    Exit status: 0 fine; 1 a finding of severity error; 2 input that cannot be read.
    """
    # Nothing here multiplies large matrices, and starting a thread for each core slows numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot hold every name
    # Parsing and layout make millions of objects that live to their end; looking through them often is wasted.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
