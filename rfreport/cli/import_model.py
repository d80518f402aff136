"""`rfreport import`."""

import os
from pathlib import Path

import click

from rfreport.cli.options import size_option
from rfreport.cli.output import writing
from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES


@click.command("import")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Default: print.")
@size_option
@click.option("--fold-norms", is_flag=True, help="Put each norm on its convolution's line, with its parameters.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def command(model: str, output: Path | None, size: str | None, fold_norms: bool, force: bool) -> None:
    """Write a model as editable YAML, with the same figures."""
    from rfreport.readers.design import load
    from rfreport.writers.config import to_config

    if output and output.suffix.lower() not in CONFIG_SUFFIXES:
        raise InputError("a config's name ends in .yaml; give another with -o", output)
    if output and not force and os.path.lexists(output):
        raise InputError("this file exists; give another with -o, or replace it with --force", output)
    content = to_config(load(model, size), fold_norms).encode()
    if output:
        _save(output, content)
        click.echo(f"Wrote {click.format_filename(output)}", err=True)
    else:
        click.echo(content, nl=False)


def _save(output: Path, content: bytes) -> None:
    """A full disk leaves the old file whole."""
    from tempfile import TemporaryDirectory

    with writing(output), TemporaryDirectory(dir=output.parent) as folder:
        (staged := Path(folder, output.name)).write_bytes(content)
        staged.replace(output)
