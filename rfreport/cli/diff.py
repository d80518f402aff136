"""`rfreport diff`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rfreport.cli.options import code_options, input_option, paper_option, templates_option, with_arguments
from rfreport.errors import InputError
from rfreport.files import recording_reads

if TYPE_CHECKING:
    from rfreport.diff.changes import Diff

_FORMS = {"table": ".txt", "csv": ".csv", "json": ".json", "markdown": ".md", "html": ".html", "pdf": ".pdf"}


@click.command("diff")
@click.argument("paths", nargs=-1, metavar="OLD NEW")
@click.option("--against", metavar="REF", help="Take OLD from this git revision, and give one path. Default: configs.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything changed.")
@click.option("--size", metavar="S", help="Compare at this input size only.")
@input_option
@click.option(
    "--format",
    "form",
    type=click.Choice(list(_FORMS), case_sensitive=False),
    help="Default: by FILE's ending, or table.",
)
@click.option("-o", "--output", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@templates_option
@paper_option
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
    form = form or next(
        (name for name, ending in _FORMS.items() if output and output.suffix.lower() == ending), "table"
    )
    if form == "pdf" and not output and sys.stdout.isatty():
        raise click.UsageError("a PDF needs a file: add -o diff.pdf")

    paths = with_arguments(paths, args)

    from rfreport import revisions
    from rfreport.writers.saving import save

    with recording_reads() as inputs:
        if against is None:
            diff = revisions.between(paths[0], paths[1], size, input_name)
        else:
            diff = revisions.against(against, paths[0] if paths else "configs", size, input_name)
        content = _document(diff, form, templates, paper) if form in ("html", "pdf") else _text(diff, form).encode()
    if output:
        save(output, content, [*inputs, *_named_inputs(paths, templates)])
    else:
        click.echo(content, nl=False)
    for error in diff.errors:
        click.echo(f"error: {error}", err=True)
    sys.exit(2 if diff.errors else int(exit_code and diff.changed))


def _named_inputs(paths: tuple[str, ...], templates: Path | None) -> Iterator[Path]:
    """What the arguments stand for, whether or not this diff had to read it."""
    from rfreport.build.names import SUMMARY, TABLE_FILES, VARIANTS_FILE

    for path in map(Path, paths):
        for table in (SUMMARY, VARIANTS_FILE, *TABLE_FILES):
            yield path / table
            yield from path.glob(f"*/{table}")
    if templates:
        yield templates
        for pattern in ("*.j2", "*.css", "*.js"):
            yield from templates.glob(pattern)


def _text(diff: "Diff", form: str) -> str:
    from rfreport.writers.diff_data import to_diff_csv, to_diff_json
    from rfreport.writers.diff_markdown import to_markdown
    from rfreport.writers.diff_text import to_terminal

    return {"table": to_terminal, "csv": to_diff_csv, "json": to_diff_json, "markdown": to_markdown}[form](diff)


def _document(diff: "Diff", form: str, templates: Path | None, paper: str) -> bytes:
    from rfreport.writers.documents import MissingLibraryError, Style, diff_document, font_hints

    with font_hints() as hints:
        try:
            content = diff_document(diff, form, Style(templates, paper))
        except MissingLibraryError as error:
            raise InputError(str(error)) from None
    for hint in hints:
        click.echo(f"hint: {hint}", err=True)
    return content
