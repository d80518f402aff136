"""`rfreport diff`."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rfreport.cli.options import code_options, document_options, input_option, with_arguments
from rfreport.cli.output import chosen_form, deliver, rendered
from rfreport.files import recording_reads

if TYPE_CHECKING:
    from rfreport.diff.changes import Diff


@click.command("diff")
@click.argument("paths", nargs=-1, metavar="OLD NEW")
@click.option("--against", metavar="REF", help="Take OLD from this git revision, and give one path. Default: configs.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything changed.")
@click.option("--size", metavar="S", help="Compare at this input size only.")
@input_option
@document_options
@code_options
def command(
    paths: tuple[str, ...],
    against: str | None,
    exit_code: bool,
    size: str | None,
    input_name: str | None,
    form: str | None,
    output: Path | None,
    templates: Path | None,
    paper: str,
    args: dict[str, Any],
) -> None:
    """Say what was edited between two revisions, and what moved because of it.

    OLD and NEW are configs, model files, layers.csv files, report folders or folders of configs, in any mix.
    """
    if len(paths) not in ((2,) if against is None else (0, 1)):
        raise click.UsageError("give OLD and NEW, or one path and --against REF")
    form = chosen_form(form, output, "diff")
    paths = with_arguments(paths, args) or ("configs",)

    from rfreport import revisions

    with recording_reads() as inputs:
        if against is None:
            diff = revisions.between(paths[0], paths[1], size, input_name)
        else:
            diff = revisions.against(against, paths[0], size, input_name)
        links = _report_links(diff, paths, output) if output and form == "html" else {}
        content = _content(diff, form, templates, paper, links)
    deliver(content, output, chain(inputs, _named_inputs(paths)), templates)
    for error in diff.errors:
        click.echo(f"error: {error}", err=True)
    sys.exit(2 if diff.errors else int(exit_code and diff.changed))


def _named_inputs(paths: tuple[str, ...]) -> Iterator[Path]:
    """What the arguments stand for, whether or not this diff had to read it."""
    from rfreport.output_names import SUMMARY, TABLE_FILES, VARIANTS_FILE

    for path in map(Path, paths):
        for table in (SUMMARY, VARIANTS_FILE, *TABLE_FILES):
            yield path / table
            yield from path.glob(f"*/{table}")


def _report_links(diff: "Diff", paths: tuple[str, ...], page: Path) -> dict[str, dict[str, str]]:
    from rfreport.build.nearby import NearbyReports

    reports = NearbyReports(page)
    sides = dict(zip(("before", "after")[-len(paths) :], paths))  # a git revision has no reports
    links: dict[str, dict[str, str]] = {}
    for changes in diff.shown:
        names = {"before": changes.old, "after": changes.new}
        addresses = {side: reports.address(given, names[side]) for side, given in sides.items()}
        links[changes.new] = {side: address for side, address in addresses.items() if address}
    return links


def _content(diff: "Diff", form: str, templates: Path | None, paper: str, links: dict[str, dict[str, str]]) -> bytes:
    if form in ("html", "pdf"):
        from rfreport.writers.documents import Style, diff_document

        return rendered(partial(diff_document, diff, form, Style(templates, paper), links))

    from rfreport.writers.diff_data import to_diff_csv, to_diff_json
    from rfreport.writers.diff_markdown import to_markdown
    from rfreport.writers.diff_text import to_terminal

    write = {"table": to_terminal, "csv": to_diff_csv, "json": to_diff_json, "markdown": to_markdown}[form]
    return write(diff).encode()
