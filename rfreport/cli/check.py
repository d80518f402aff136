"""`rfreport check`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from rfreport.cli.options import code_options, format_option, input_option, outputs_option, with_arguments
from rfreport.errors import InputError, Position
from rfreport.text import plural, printable

_UNREADABLE = "unreadable"
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


class _Item(NamedTuple):
    """A finding, or input that cannot be read."""

    network: str
    input: str
    code: str
    severity: str
    layer: str
    message: str
    hint: str
    where: Position


@click.command("check")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--size", metavar="S", help="Input size, such as 224 or 480x640. Default: all that are configured.")
@input_option
@outputs_option
@format_option("text", "json", "github")
@code_options
def command(
    paths: tuple[str, ...],
    strict: bool,
    size: str | None,
    input_name: str | None,
    outputs: tuple[str, ...],
    form: str,
    args: dict[str, Any],
) -> None:
    """Print the findings, unmet expectations among them. No report is written.

    PATH is a config, a model file or a folder of configs. Default: configs.
    """
    from rfreport.build.discover import by_report, find_sources

    sources: dict[Path | str, None] = {}
    items: list[_Item] = []
    unsearched: list[InputError] = []
    for group in [[path] for path in with_arguments(paths, args)] or [[]]:
        try:
            sources |= dict.fromkeys(find_sources(group, unsearched.append))
        except InputError as error:
            items.append(_unreadable(error, "".join(group) or "configs"))
    items += [_unreadable(error, "") for error in unsearched]
    items += [_unreadable(error, name) for name, error in by_report(sources)[1].items()]
    items += [item for source in sources for item in _items(source, size, input_name, outputs)]
    click.echo(_WRITERS[form](items).encode(), nl=False)
    # A config that many extend would give the same message for each.
    failures = dict.fromkeys(f"{it.where}: {it.message}" for it in items if it.code == _UNREADABLE)
    for failure in failures:
        click.echo(printable(f"error: {failure}"), err=True)
    counts = Counter(item.severity for item in items if item.code != _UNREADABLE)
    found = [plural(counts[it], it) for it in _GITHUB_LEVELS] + [f"{counts['ignored']:,} ignored"]
    unread = f" {len(failures):,} could not be read." * bool(failures)
    click.echo(f"{plural(len(sources), 'network')}: {', '.join(found)}.{unread}", err=True)
    if input_name or outputs:
        click.echo("Expectations are about the whole network, so they were not checked on this part.", err=True)
    sys.exit(2 if failures else int(bool(counts["error"] or (strict and counts["warning"]))))


def _items(source: Path | str, size: str | None, input_name: str | None, outputs: tuple[str, ...]) -> Iterator[_Item]:
    from rfreport.analysis import Study
    from rfreport.readers.design import load

    try:
        study = Study(load(source, size, input_name, outputs))
        reviews = [(analysis, analysis.review) for analysis in study.analyses]  # a sweep is first read here
    except InputError as error:
        yield _unreadable(error, source)
        return
    for analysis, review in reviews:
        for it in review:
            figures = it.code, it.severity, it.layer, it.message, it.advice
            where = analysis.place_of(it) or Position(str(source))
            yield _Item(study.design.name, analysis.trace.label, *figures, where)


def _unreadable(error: InputError, source: Path | str) -> _Item:
    return _Item(
        Path(source).stem, "", _UNREADABLE, "error", "", error.message, "", error.where or Position(str(source))
    )


def _sentence(item: _Item) -> str:
    from rfreport.checks.finding import place_prefix

    message = item.message.removeprefix(place_prefix(item.where))
    return f"{message} {item.hint}".strip()


def _merged(items: list[_Item]) -> Iterator[tuple[_Item, str]]:
    """Each finding once, with its network and the sizes at which it reads the same."""
    sizes: dict[_Item, list[str]] = {}
    for item in items:
        sizes.setdefault(item._replace(input=""), []).append(item.input)
    for item, labels in sizes.items():
        yield item, item.network + f" at {', '.join(dict.fromkeys(labels))}" * any(labels)


def _text(items: list[_Item]) -> str:
    return "".join(
        printable(f"{it.where}: {it.severity}: {it.code} in {subject}: {_sentence(it)}") + "\n"
        for it, subject in _merged(items)
        if it.code != _UNREADABLE
    )


def _json(items: list[_Item]) -> str:
    from rfreport.writers.delimited import to_json

    def record(item: _Item) -> dict[str, str | int | None]:
        figures = {key: printable(value) for key, value in zip(item._fields, item) if isinstance(value, str)}
        return {**figures, "file": printable(item.where.file), "line": item.where.line or None}

    return to_json([record(item) for item in items])


def _github(items: list[_Item]) -> str:
    """Workflow commands, the gravest first, since GitHub shows only the first few."""

    def escaped(text: str, special: str) -> str:
        return printable(text).translate({ord(char): f"%{ord(char):02X}" for char in special})

    root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    lines = []
    for severity, level in _GITHUB_LEVELS.items():
        for item, subject in _merged([item for item in items if item.severity == severity]):
            path, (_, line, column) = Path(item.where.file).resolve(), item.where
            file = path.relative_to(root) if path.is_relative_to(root) else path
            properties = {"file": file.as_posix(), "line": line, "col": column, "title": f"{item.code} in {subject}"}
            listed = ",".join(f"{key}={escaped(str(value), '%:,')}" for key, value in properties.items() if value)
            lines.append(f"::{level} {listed}::{escaped(_sentence(item), '%')}\n")
    return "".join(lines)


_WRITERS: dict[str, Callable[[list[_Item]], str]] = {"text": _text, "json": _json, "github": _github}
