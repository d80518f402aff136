"""The group of subcommands, and the exit status of each way to fail."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from rfreport.errors import InputError
from rfreport.text import printable
from rfreport.version import __version__

COMMANDS = {
    "build": "build",
    "show": "show",
    "locate": "locate",
    "check": "check",
    "diff": "diff",
    "compare": "compare",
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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():  # `--help` and `--version` print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_statuses():
            return super().invoke(ctx)


@contextmanager
def _exit_statuses() -> Iterator[None]:
    """Left to itself, click ends these with status 1, which here means a finding."""
    try:
        yield
    except InputError as error:
        _stop(2, f"error: {error}")
    except KeyboardInterrupt:
        _stop(130, "\ninterrupted: every file is whole, old or new; run the command again to finish")
    except BrokenPipeError:
        _stop(141)  # as a shell reports SIGPIPE
    except OSError as error:
        subject = error.filename or "the output cannot be written"
        _stop(2, printable(f"error: {subject}: {error.strerror or error}"))


def _stop(status: int, message: str = "") -> NoReturn:
    if message:
        with suppress(OSError):
            click.echo(message, err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, complain, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rfreport")
def main() -> None:
    """Exact sizes, receptive fields and costs of convolutional networks.

    MODEL is a config, a model file, Python code as FILE.py:NAME, or a shipped network's name, such as resnet50.

    Exit status: 0 fine; 1 a finding of severity error; 2 input that cannot be read.
    """
    # Nothing here multiplies large matrices, and starting a thread for each core slows numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot hold every name
    # Parsing and layout make millions of objects that live to their end; looking through them often is wasted.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
