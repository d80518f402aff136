"""`rfreport show`."""

import sys
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import click

from rfreport.cli.options import code_options, format_option, input_option, outputs_option
from rfreport.cli.output import echo_data
from rfreport.text import by_axis, printable

if TYPE_CHECKING:
    import pandas as pd

    from rfreport.analysis import Analysis

# The rest would not fit a terminal; csv and json have every column.
_ON_A_TERMINAL = ("input", "layer", "type", "channels", "kernel", "stride", "dilation", "out", "jump", "rf", "start")
_LEAVE_GAPS = ("does-not-fit", "merge-size", "framework-refuses", "unknown-layer", "unknown-reach")
_TABLES_WITH_GAPS = ("layers", "summary", "conventions", "ports", "stream")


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

    design = load(model, None if size == "all" else size, input_name, outputs, args)
    others = [] if size else design.sizes[1:]
    study = Study(design, design.sizes[:1] if others else design.sizes)
    table = study.table(name)
    if form == "table":
        click.echo(_as_text(name, table), nl=False)
        notes = [note for analysis in study.analyses for note in _notes(name, analysis)]
        if notes:
            click.echo("\n".join(["", *map(printable, notes)]))
    else:
        echo_data(table, form)
    if others:
        shown, rest = by_axis(design.sizes[0]), ", ".join(map(by_axis, others))
        click.echo(f"This is {shown}. The config also lists {rest}: use --size, or --size all.", err=True)
    errors = [finding for finding in study.findings if finding.severity == "error"]
    for finding in errors if name != "findings" else ():
        click.echo(f"error: {finding.code}: {finding.message} {finding.hint}", err=True)
    sys.exit(bool(errors))


def _as_text(name: str, table: "pd.DataFrame") -> str:
    from rfreport.writers.terminal import to_text

    if name == "layers":
        return to_text(table, (*_ON_A_TERMINAL, "global_context", "params", "macs"))
    if name == "variants":
        constant = [column for column in ("network", "output", "layer") if table[column].nunique() <= 1]
        swept = list(takewhile(lambda column: column != "network", table.columns))
        return to_text(table.drop(columns=constant), parameters=swept)
    return to_text(table)


def _notes(name: str, analysis: "Analysis") -> Iterator[str]:
    """Below a table: the totals of the layers, and why cells are empty."""
    trace = analysis.trace
    if name == "layers":
        params, macs = ("unknown" if count is None else f"{count:,}" for count in (trace.params, trace.macs))
        yield f"Total at {trace.label}: {params} parameters, {macs} MACs."
    if name not in _TABLES_WITH_GAPS:
        return
    for node in trace.misfits:
        yield f"Cells are empty in {node.name} and what depends on it: it {trace.fault(node)} at {trace.label}."
    for finding in analysis.review:
        if finding.code in _LEAVE_GAPS and finding.severity != "error":  # errors follow on standard error
            reason = f" ({finding.ignored})" if finding.ignored else ""
            yield f"{finding.severity}{reason}: {finding.code}: {finding.message}"
