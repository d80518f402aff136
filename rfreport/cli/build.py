"""`rfreport build`."""

import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from rfreport.cli.options import paper_option, templates_option
from rfreport.errors import InputError
from rfreport.text import plural, printable

if TYPE_CHECKING:
    from rfreport.build.run import Outcome

T = TypeVar("T")
_FORMS = ("csv", "html", "pdf")
_WHOLE = "Every file is whole, old or new, and the next build makes what is missing"


def _forms(_context: click.Context, _parameter: click.Parameter, text: str) -> tuple[str, ...]:
    given = set(text.lower().replace(",", " ").split())
    if not given or not given <= set(_FORMS):
        raise click.BadParameter("give one or more of csv, html and pdf, separated by commas")
    return tuple(form for form in _FORMS if form in given)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _progress(results: Iterable[T], count: int) -> Iterator[T]:
    hidden = not (count and sys.stderr.isatty())
    with click.progressbar(
        results, length=count, label="Building", show_pos=True, file=sys.stderr, hidden=hidden
    ) as bar:
        yield from bar


@click.command("build")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default="reports", show_default=True)
@click.option("--format", "forms", default=",".join(_FORMS), show_default=True, callback=_forms)
@click.option("-j", "--jobs", type=click.IntRange(min=1), default=_cores, help="Workers. Default: one for each core.")
@click.option("--force", is_flag=True, help="Make reports that are up to date too.")
@click.option("--check", "only_check", is_flag=True, help="Write nothing; exit with 1 if the CSVs there are stale.")
@templates_option
@paper_option
def command(
    paths: tuple[str, ...],
    output: Path,
    forms: tuple[str, ...],
    jobs: int,
    force: bool,
    only_check: bool,
    templates: Path | None,
    paper: str,
) -> None:
    """Write each network's CSVs, HTML and PDF, and an index.

    PATH is a config, a model file or a folder of configs. Default: configs.
    """
    from rfreport.build.discover import by_report, find_sources
    from rfreport.build.plan import Request
    from rfreport.build.run import build, check

    def on_wait() -> None:
        click.echo(f"Waiting for another build in {printable(str(output))} to finish.", err=True)

    sources, refused = by_report(find_sources(paths))
    whole_folders = all(Path(path).is_dir() for path in paths)
    request = Request(sources, refused, whole_folders, output, forms, templates, paper, jobs, force)
    try:
        outcome = check(request, _progress) if only_check else build(request, _progress, on_wait)
    except BrokenExecutor:
        raise InputError(f"a worker was killed, perhaps for lack of memory; try `--jobs 1`. {_WHOLE}") from None
    except OSError as error:
        remedy = "free some space, check the folder's permissions, or choose another with -o"
        raise InputError(f"cannot write here: {error.strerror}; {remedy}. {_WHOLE}", output) from None
    sys.exit(_close(outcome, output, only_check))


def _close(outcome: "Outcome", output: Path, only_check: bool) -> int:
    """Print the closing summary, and return the exit status."""
    records = [outcome.records[name] for name in sorted(outcome.records)]
    errors = [error for record in records for error in record["errors"]]
    # A config that many extend would give the same message for each.
    failures = dict.fromkeys(str(outcome.failures[name]) for name in sorted(outcome.failures))
    for line in (*errors, *failures, *sorted(outcome.problems)):
        click.echo(f"error: {line}", err=True)
    for hint in sorted(outcome.hints):
        click.echo(f"hint: {hint}", err=True)
    for name in outcome.removed:
        click.echo(f"removed the report of {name}, whose config is gone", err=True)
    for name in outcome.stale:
        click.echo(printable(f"stale: {output / name}"))
    if only_check:
        counts = {"stale; run `rfreport build` and commit the result": len(outcome.stale)}
    else:
        counts = {"built": outcome.built, "up to date": len(records) - outcome.built}
    counts["failed"] = len(outcome.failures)
    done = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "the CSVs are current"
    found = f"{plural(len(errors), 'error')}, {plural(sum(record['warnings'] for record in records), 'warning')}"
    networks = plural(len(records) + len(outcome.failures), "network")
    click.echo(printable(f"{networks} in {output}: {done}. Findings: {found}."))
    return 2 if outcome.failures or outcome.problems else int(bool(errors or outcome.stale))
