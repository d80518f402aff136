"""`rfreport import`."""

import os
from pathlib import Path
from typing import Any

import click

from rfreport.cli.options import code_options, input_option, size_option
from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES, recording_reads


@click.command("import")
@click.argument("model")
@click.option("-o", "--output", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Default: print.")
@size_option
@input_option
@click.option("--fold-norms", is_flag=True, help="Put each norm on its convolution's line, with its parameters.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@code_options
def command(
    model: str,
    output: Path | None,
    size: str | None,
    input_name: str | None,
    fold_norms: bool,
    force: bool,
    args: dict[str, Any],
) -> None:
    """Write a model as editable YAML, with the same figures."""
    from rfreport.readers.design import load
    from rfreport.writers.config import to_config
    from rfreport.writers.saving import save

    if output and output.suffix.lower() not in CONFIG_SUFFIXES:
        raise InputError("a config's name ends in .yaml; give another with -o", output)
    if output and not force and os.path.lexists(output):
        raise InputError("this file exists; give another with -o, or replace it with --force", output)
    with recording_reads() as inputs:
        content = to_config(load(model, size, input_name, args=args), fold_norms).encode()
    if output:
        save(output, content, inputs, replace_config=force)
        click.echo(f"Wrote {click.format_filename(output)}", err=True)
    else:
        click.echo(content, nl=False)
