"""`rfreport sizes`."""

import re
from typing import TYPE_CHECKING, Any

import click

from rfreport import limits
from rfreport.cli.options import code_options, format_option, input_option, outputs_option, size_option
from rfreport.cli.output import echo_data
from rfreport.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rfreport.analysis import Analysis
    from rfreport.tables.advice import Line

_DEFAULT_RANGE = range(32, 1025)
_MOST_SIZES = 100_000
# Where the layers hold at one size only, each size reads the model again, or runs PyTorch again.
_MOST_REREAD = 1024


def _lengths(_context: click.Context, _parameter: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:(?::|-|\.\.)\s*([0-9]{1,18})\s*)?", text)
    lengths = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not lengths or lengths[0] < 1 or lengths[-1] > limits.LENGTH:
        raise click.BadParameter(f"give the first size and the last, from 1 to {limits.LENGTH:,}, such as 32:1024")
    if len(lengths) > _MOST_SIZES:
        raise click.BadParameter(f"{len(lengths):,} sizes pass the limit of {_MOST_SIZES:,}; the rules cover all sizes")
    return lengths


def _budget(_context: click.Context, _parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    from rfreport.expect.entries import Numbers, bytes_fault

    try:
        (number,) = Numbers(text).values
    except ValueError:
        number = None
    if number is None or number.percent or number.value < 1:
        raise click.BadParameter("give an amount of memory, such as 24G, 24GiB or 512M")
    if fault := bytes_fault(number):
        raise click.BadParameter(fault)
    return int(number.value)


@click.command("sizes")
@click.argument("model")
@click.option(
    "--range", "lengths", metavar="A:B", callback=_lengths, help="Sizes to list, both ends included. Default: 32:1024."
)
@click.option(
    "--max-memory",
    "budget",
    metavar="BYTES",
    callback=_budget,
    help="Print only the largest size whose activations fit in this, such as 24G or 24GiB.",
)
@click.option("--training", is_flag=True, help="With --max-memory: count what the backward pass needs.")
@size_option
@input_option
@outputs_option
@format_option("table", "csv", "json")
@code_options
def command(
    model: str,
    lengths: range | None,
    budget: int | None,
    training: bool,
    size: str | None,
    input_name: str | None,
    outputs: tuple[str, ...],
    form: str,
    args: dict[str, Any],
) -> None:
    """Print the input sizes that work, and how to tile or stream.

    A size runs if every layer fits and every merge agrees. It is clean if, besides, each strided window uses as much
    padding after as before, leaving nothing unread. In the rules, n counts from 0.
    """
    from rfreport.analysis import Study
    from rfreport.readers.design import load
    from rfreport.tables.advice import range_lines, rule_lines, same_size_lines, size_lines
    from rfreport.writers.terminal import aligned

    if training and budget is None:
        raise click.UsageError("--training goes with --max-memory; give that too")
    if lengths and budget:
        raise click.UsageError("--max-memory tries all sizes; leave out --range")
    analyses = Study(load(model, size, input_name, outputs, args)).analyses
    analysis = next((it for it in analyses if not it.trace.misfits), analyses[0])
    if budget:
        _print_largest(analysis, budget, training, form)
        return
    rules = analysis.size_rules
    if form != "table":
        table = _table(analysis, lengths or _DEFAULT_RANGE)
        echo_data(table, form)
        return
    sections = {
        "Input sizes": [*rule_lines(rules), *same_size_lines(rules), *size_lines(rules, [it.size for it in analyses])]
    }
    sections |= {f"At {it.trace.label}": lines for it in analyses if (lines := _failures(it))}
    if lengths or not rules.retrace_reason:
        lengths = lengths or _DEFAULT_RANGE
        sections[f"From {lengths[0]} to {lengths[-1]}"] = range_lines(_table(analysis, lengths))
    sections |= _in_pieces(analysis)
    blocks = [aligned([[title]]) + aligned([("", *line) for line in lines]) for title, lines in sections.items()]
    click.echo("\n".join(blocks), nl=False)


def _print_largest(analysis: "Analysis", budget: int, training: bool, form: str) -> None:
    from rfreport.geometry.budget import largest_within
    from rfreport.tables.layers import layers_table
    from rfreport.tables.memory import COUNTED, memory_lines
    from rfreport.tables.summary import summary_table
    from rfreport.text import in_bytes
    from rfreport.writers.terminal import aligned

    design, use = analysis.design, "training" if training else "inference"
    limit = f"{in_bytes(budget)} in {use}, with a batch of {design.input.batch or 1} in {design.input.value_type}"
    found = largest_within(analysis.trace, design.network, f"memory_{use}", budget)
    if found is None:
        remedy = "a smaller `input.batch`" if (design.input.batch or 1) > 1 else "a larger budget"
        click.echo(f"No size that runs was found within {limit}; try {remedy}.", err=True)
        raise click.exceptions.Exit(1)
    if form != "table":
        echo_data(summary_table(design.name, [found], layers_table([found], design.dims)), form)
        return
    lines = [("largest", found.label), *memory_lines(found), ("counted", COUNTED)]
    if no_rules := analysis.size_rules.unknown:
        lines.append(("note", f"only some sizes were tried, since {no_rules}"))
    click.echo(aligned([[f"Within {limit}"]]) + aligned([("", *line) for line in lines]), nl=False)


def _failures(analysis: "Analysis") -> "list[Line]":
    """Where a model's own code fails. Its rules come from another size, and so cannot say."""
    from rfreport.checks.fit import misfits

    if not analysis.design.spec(analysis.size).cut_short:
        return []
    return [(it.code, it.message) for it in misfits(analysis.trace) if it.code != "unknown-layer"]


def _table(analysis: "Analysis", lengths: range) -> "pd.DataFrame":
    from rfreport.tables.sizes import sizes_table

    design, rules = analysis.design, analysis.size_rules
    if rules.retrace_reason and len(lengths) > _MOST_REREAD:
        remedy = f"give a --range of at most {_MOST_REREAD:,} sizes"
        raise InputError(f"each size must be traced anew, since {rules.retrace_reason}; {remedy}")
    return sizes_table(rules, design.network, design.dims, lengths)


def _in_pieces(analysis: "Analysis") -> "dict[str, list[Line]]":
    from rfreport.tables.advice import Ruler, streaming_lines, tiling_lines

    ruler = Ruler.of(analysis.design.input, analysis.design.dims)
    return {
        **{
            f"Tiling {it.output}, at {analysis.trace.label}": tiling_lines(it, ruler, analysis.size)
            for it in analysis.tilings
        },
        **{f"Streaming {it.output}": streaming_lines(it, ruler) for it in analysis.streamings},
    }
