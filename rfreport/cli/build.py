"""`rfreport build`."""

import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from rfreport.cli.options import code_options, paper_option, templates_option, with_arguments
from rfreport.errors import InputError
from rfreport.output_names import DEFAULT_OUTPUT
from rfreport.text import plural, printable, some

if TYPE_CHECKING:
    from rfreport.build.request import BuildResult

T = TypeVar("T")
_FORMS = ("csv", "html", "pdf")
_MOST_NAMES = 10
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
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), default=DEFAULT_OUTPUT, show_default=True
)
@click.option("--format", "forms", default=",".join(_FORMS), show_default=True, callback=_forms)
@click.option("-j", "--jobs", type=click.IntRange(min=1), default=_cores, help="Workers. Default: one for each core.")
@click.option("--force", is_flag=True, help="Make reports that are up to date too.")
@click.option("--check", "only_check", is_flag=True, help="Write nothing; exit with 1 if the CSVs there are stale.")
@templates_option
@paper_option
@click.option("--size", metavar="S", help="The input size of FILE.py:NAME, timm:NAME or torchvision:NAME.")
@code_options
def command(
    paths: tuple[str, ...],
    output: Path,
    forms: tuple[str, ...],
    jobs: int,
    force: bool,
    only_check: bool,
    templates: Path | None,
    paper: str,
    size: str | None,
    args: dict[str, Any],
) -> None:
    """Write each network's CSVs, HTML and PDF, and an index.

    PATH is a config, a model file or a folder of configs. Default: configs.
    """
    from rfreport.build.discover import DEFAULT_FOLDER, by_report, find_sources
    from rfreport.build.request import BuildRequest
    from rfreport.build.run import build

    unreadable: list[InputError] = []
    sources, refused = by_report(find_sources(with_arguments(paths, args, size), unreadable.append))
    searched = [Path(path) for path in paths or [DEFAULT_FOLDER] if os.path.isdir(path)]  # noqa: PTH112
    request = BuildRequest(sources, refused, searched, output, forms, templates, paper, jobs, force)
    try:
        if only_check:
            from rfreport.build.check import check

            result = check(request, _progress)
        else:
            result = build(request, _progress, _say)
    except BrokenExecutor:
        raise InputError(f"a worker was killed, perhaps for lack of memory; try `--jobs 1`. {_WHOLE}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = "free some space, check the folder's permissions, or choose another with -o"
        raise InputError(f"cannot write here: {error.strerror}; {remedy}. {_WHOLE}", output) from None
    result.problems.update(map(str, unreadable))
    sys.exit(_close(result, output, only_check))


def _say(line: str) -> None:
    click.echo(printable(line), err=True)


def _close(result: "BuildResult", output: Path, only_check: bool) -> int:
    """Print the closing summary, and return the exit status."""
    errors = [error for name in sorted(result.errors) for error in result.errors[name]]
    # A config that many extend would give the same message for each.
    failures = dict.fromkeys(str(result.failures[name]) for name in sorted(result.failures))
    for line in (*errors, *failures, *sorted(result.problems)):
        click.echo(f"error: {line}", err=True)
    for hint in sorted(result.hints):
        click.echo(f"hint: {hint}", err=True)
    if result.unverified:
        names = some(result.unverified, _MOST_NAMES)
        _say(f"note: {'not checked' if only_check else 'kept'}, and perhaps out of date: {names}")
    if result.untraced:
        remedy = f"name the source in a build, or delete the report's folder from {output} and build again"
        _say(f"note: no source was found for {some(result.untraced, _MOST_NAMES)}; {remedy}")
    for name in result.stale:
        click.echo(printable(f"stale: {output / name}"))
    counts = {
        "stale; run `rfreport build` and commit the result": len(result.stale),
        "built": result.built,
        "up to date": result.up_to_date,
        "failed": len(result.failures),
    }
    done = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    if not done:
        done = "not all could be read" if result.problems else "the CSVs are current"
        if result.unverified:
            done += f", but for {plural(len(result.unverified), 'other report')}, not checked"
    networks = plural(len(result.errors) + len(result.failures), "network")
    found = f"{plural(len(errors), 'error')}, {plural(result.warnings, 'warning')}"
    click.echo(printable(f"{networks} in {output}: {done}. Findings: {found}."))
    if result.failures or result.problems:
        return 2
    return int(bool(errors or result.stale))
