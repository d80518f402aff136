"""`rfreport show`."""

import sys
from typing import Any

import click

from rfreport.cli.options import code_options, format_option, input_option, outputs_option
from rfreport.cli.output import echo_data

# The rest would not fit a terminal; csv and json have every column.
_ON_A_TERMINAL = ("input", "layer", "type", "channels", "kernel", "stride", "dilation", "out", "jump", "rf", "start")


@click.command("show")
@click.argument("model")
@click.option("--size", metavar="S", help="Input size, such as 224 or 480x640, or `all`. Default: the first.")
@click.option(
    "--table",
    "name",
    default="layers",
    type=click.Choice(["layers", "conventions", "ports", "findings", "summary", "stream", "variants"]),
)
@input_option
@outputs_option
@format_option("table", "csv", "json")
@code_options
def command(
    model: str,
    size: str | None,
    name: str,
    input_name: str | None,
    outputs: tuple[str, ...],
    form: str,
    args: dict[str, Any],
) -> None:
    """Print one table of a network."""
    from rfreport.analysis import Study
    from rfreport.readers.design import load
    from rfreport.text import by_axis
    from rfreport.writers.terminal import to_text

    design = load(model, None if size == "all" else size, input_name, outputs, args)
    others = [] if size else design.sizes[1:]
    study = Study(design, design.sizes[:1] if others else design.sizes)
    table = study.table(name)
    if form == "table":
        only = (*_ON_A_TERMINAL, "global_context", "params", "macs") if name == "layers" else None
        click.echo(to_text(table, only), nl=False)
    else:
        echo_data(table, form)
    if others:
        shown, rest = by_axis(design.sizes[0]), ", ".join(map(by_axis, others))
        click.echo(f"This is {shown}. The config also lists {rest}: use --size, or --size all.", err=True)
    errors = [finding for finding in study.findings if finding.severity == "error"]
    for finding in errors if name != "findings" else ():
        click.echo(f"error: {finding.code}: {finding.message} {finding.hint}", err=True)
    sys.exit(bool(errors))
