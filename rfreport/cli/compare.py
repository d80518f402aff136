"""`rfreport compare`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rfreport.cli.options import code_options, document_options, with_arguments
from rfreport.cli.output import chosen_form, data_bytes, deliver, rendered
from rfreport.files import recording_reads
from rfreport.text import printable

if TYPE_CHECKING:
    from rfreport.comparison import Lineup

_MOST_NETWORKS = 12  # more curves cannot be told apart


@click.command("compare")
@click.argument("models", nargs=-1, metavar="MODEL...")
@click.option("--size", metavar="S", help="Input size for all. Default: the first that all list, else each one's own.")
@document_options
@code_options
def command(
    models: tuple[str, ...],
    size: str | None,
    form: str | None,
    output: Path | None,
    templates: Path | None,
    paper: str,
    args: dict[str, Any],
) -> None:
    """Set two to twelve networks side by side: fields, costs at each stride, memory and findings."""
    if not 2 <= len(models) <= _MOST_NETWORKS:
        remedy = "; for more, see the index that `rfreport build` writes" if len(models) > _MOST_NETWORKS else ""
        raise click.UsageError(f"give 2 to {_MOST_NETWORKS} networks, not {len(models)}{remedy}")
    form = chosen_form(form, output, "comparison")
    models = with_arguments(models, args)

    from rfreport.comparison import Lineup

    with recording_reads() as inputs:
        comparison = Lineup(models, size)
        links = _report_links(comparison, models, output) if output and form == "html" else {}
        content = _content(comparison, form, templates, paper, links)
    deliver(content, output, inputs, templates)
    for note in comparison.notes if form in ("csv", "json") else ():  # the other forms have a place for them
        click.echo(printable(f"note: {note}"), err=True)
    errors = [
        f"error: {network.name}: {finding.code}: {finding.message} {finding.hint}"
        for network in comparison.networks
        for finding in network.analysis.review
        if finding.severity == "error"
    ]
    for error in errors:
        click.echo(printable(error), err=True)
    sys.exit(bool(errors))


def _report_links(comparison: "Lineup", models: tuple[str, ...], page: Path) -> dict[str, str]:
    from rfreport.build.nearby import NearbyReports

    addresses = map(NearbyReports(page).address, models)
    return {network.name: address for network, address in zip(comparison.networks, addresses) if address}


def _content(comparison: "Lineup", form: str, templates: Path | None, paper: str, links: dict[str, str]) -> bytes:
    if form in ("csv", "json"):
        return data_bytes(comparison.table, form)
    if form in ("html", "pdf"):
        from rfreport.writers.documents import Style, comparison_document

        return rendered(partial(comparison_document, comparison, form, Style(templates, paper), links))

    from rfreport.report.comparison import ComparisonPage
    from rfreport.writers.comparison_text import comparison_to_markdown, comparison_to_terminal

    write = comparison_to_markdown if form == "markdown" else comparison_to_terminal
    return write(ComparisonPage(comparison)).encode()
