"""Output that several commands share."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rfreport.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

ENDINGS = {"table": ".txt", "csv": ".csv", "json": ".json", "markdown": ".md", "html": ".html", "pdf": ".pdf"}


def data_bytes(table: "pd.DataFrame", form: str) -> bytes:
    """As `csv` or `json`, in the same bytes on every machine."""
    from rfreport.writers.delimited import to_csv, to_json

    return (to_csv(table) if form == "csv" else to_json(table.to_dict("records"))).encode()


def echo_data(table: "pd.DataFrame", form: str) -> None:
    click.echo(data_bytes(table, form), nl=False)


def chosen_form(form: str | None, output: Path | None, stem: str) -> str:
    """By `--format`, else by the file's ending. `stem` is the name to suggest for a PDF."""
    suffix = output.suffix.lower() if output else ""
    form = form or next((name for name, ending in ENDINGS.items() if suffix == ending), "table")
    if form == "pdf" and not output and sys.stdout.isatty():
        raise click.UsageError(f"a PDF needs a file: add -o {stem}.pdf")
    return form


def rendered(document: Callable[[], bytes]) -> bytes:
    """An HTML or PDF document, with a word on any library or font that is missing."""
    from rfreport.writers.documents import MissingLibraryError, font_hints

    with font_hints() as hints:
        try:
            content = document()
        except MissingLibraryError as error:
            raise InputError(str(error)) from None
    for hint in hints:
        click.echo(f"hint: {hint}", err=True)
    return content


def deliver(content: bytes, output: Path | None, inputs: Iterable[Path], templates: Path | None) -> None:
    """To standard output, or to a file that is no input, nor a template, whether or not this form read it."""
    if not output:
        click.echo(content, nl=False)
        return

    from rfreport.writers.saving import save

    kept = list(inputs)
    if templates:
        kept += [templates, *(file for pattern in ("*.j2", "*.css", "*.js") for file in templates.glob(pattern))]
    save(output, content, kept)
