"""Saved tables, which may have been through a spreadsheet, as snapshots."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import pandas as pd

from rfreport import limits
from rfreport.config.sizes import parse_size
from rfreport.config.validate import flag
from rfreport.config.words import plain_word
from rfreport.diff.numbers import decimal_marks, is_number, read_number
from rfreport.diff.saved_keys import with_parsed_keys
from rfreport.diff.snapshot import Snapshot
from rfreport.errors import InputError, Position
from rfreport.files import read_bytes
from rfreport.network.graph import INPUT
from rfreport.output_names import FINDINGS_FILE, LAYERS_FILE, SUMMARY
from rfreport.tables import findings, layers, summary
from rfreport.tables.column import Cell, Column
from rfreport.tables.column import kinds as column_kinds
from rfreport.text import by_axis, printable, unguarded

_HEADER = re.compile(r"^(?=.*\binput\b)(?=.*\blayer\b).*$", re.IGNORECASE | re.MULTILINE)
_OTHER_TABLES = {
    "pareto": "variants",
    "convention": "ports",
    "tensorflow": "conventions",
    "code": "findings",
    "network": "summary",
}


def read_layers(path: Path, name: str) -> Snapshot:
    frame = _read(path, layers.COLUMNS, needed=("input", "layer"))
    if frame.empty:
        raise InputError("the table has no rows; build it again with `rfreport build`", path)
    if "type" in frame and frame["type"].isna().all():  # every layer has a type, so the column says nothing
        frame = frame.drop(columns="type")
    frame = with_parsed_keys(frame, path)
    by_size = [_in_network_order(rows, path) for _, rows in frame.groupby("input", sort=False)]
    if len({size.count("x") for size in set(frame["input"])}) > 1:
        raise InputError("its input sizes differ in their number of axes; one table holds one network", path)
    return Snapshot(name, pd.concat(by_size))


def read_report(folder: Path, name: str) -> Snapshot:
    """A network's folder, with its findings, and its rows of the summary beside it."""
    found = headlines = None
    if (path := folder / FINDINGS_FILE).is_file():
        found = _read(path, findings.COLUMNS, ("input", "layer", "code", "severity"))
    if (path := folder.resolve().parent / SUMMARY).is_file():
        headlines = _summaries(path, path.stat().st_mtime_ns).get(name)
    return Snapshot(name, read_layers(folder / LAYERS_FILE, name).layers, found, headlines)


def read_variants(path: Path) -> list[list[str]]:
    """The heading and the rows, as text. Empty if the report has no such table of rfreport's."""
    if not path.is_file():
        return []
    try:
        rows: list[list[str]] = _cells(path).to_numpy().tolist()
    except InputError:
        return []
    return rows if {"network", "input", "holds", "pareto"} <= set(rows[0]) else []


@lru_cache(maxsize=2)  # each network of two folders asks
def _summaries(path: Path, _modified: int) -> dict[str, pd.DataFrame]:
    try:
        table = _read(path, summary.COLUMNS, ("network", "input", "output", "layer", "params", "macs"))
    except InputError:  # a file of that name that is not ours; the layers give the totals
        return {}
    return {str(network): rows for network, rows in table.groupby("network", sort=False)}


def _read(path: Path, columns: Iterable[Column[Any]], needed: tuple[str, ...]) -> pd.DataFrame:
    """The known columns as exact values, indexed by line number."""
    kinds = column_kinds(columns)
    cells = _cells(path)
    heading = Position(str(path), int(cells.index[0]))
    names = [plain_word(name) for name in cells.iloc[0]]
    for marker, table in _OTHER_TABLES.items():
        if marker in names and marker not in kinds and "sources" not in names:
            raise InputError(f"this is a {table} table; give `{LAYERS_FILE}`, or the report's folder", heading)
    for name in kinds:
        if names.count(name) > 1 or (name in needed and name not in names):
            cause = "appears twice; keep one" if name in names else "is missing; build the table again"
            raise InputError(f"the column `{name}` {cause}", heading)
    cells = cells.iloc[1:].set_axis(names, axis="columns")
    texts = {name: cells[name].tolist() for name in kinds if name in names}
    numeric = {text for name in texts if kinds[name] in ("count", "real") for text in texts[name]}
    marks = decimal_marks(numeric)
    readers: dict[str, Callable[[str], Cell]] = {
        "text": lambda text: printable(unguarded(text)),
        "flag": partial(flag, where=None, what="it"),
        "real": partial(read_number, marks=marks, whole=False),
        "count": partial(read_number, marks=marks, whole=True),
    }
    values = {}
    for name, column in texts.items():
        read = partial(_size, marks=marks) if name == "input" else readers[kinds[name]]
        parsed: dict[str, Cell] = {}
        for text in dict.fromkeys(column):  # a column repeats few values
            try:
                parsed[text] = read(text.strip()) if text.strip() or name == "input" else None
            except InputError as error:
                where = Position(str(path), int(cells.index[column.index(text)]))
                raise InputError(f"column `{name}`: {error.message}", where) from None
        values[name] = [parsed[text] for text in column]
    return pd.DataFrame(values, index=cells.index, dtype=object)


def _cells(path: Path) -> pd.DataFrame:
    """The heading and the rows that are not empty, as text."""
    try:
        text = read_bytes(path, limits.CSV_BYTES).decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; save the file as `CSV UTF-8`", path) from None
    if not (header := _HEADER.search(text)):
        cause = "there is no heading with the columns `input` and `layer`"
        raise InputError(f"{cause}; give a table that `rfreport build` wrote, as UTF-8", Position(str(path), 1))
    options: dict[str, Any] = {"header": None, "dtype": object, "keep_default_na": False, "skip_blank_lines": False}
    try:
        cells: pd.DataFrame = pd.read_csv(io.StringIO(text[header.start() :]), sep=None, engine="python", **options)
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"not a valid CSV: {error}; check the separators and quotes", path) from None
    cells.index += text.count("\n", 0, header.start()) + 1
    if cells.iloc[-1].isna().any() and not text.endswith("\n"):
        raise InputError("the last row is cut short; build the table again", Position(str(path), int(cells.index[-1])))
    cells = cells.fillna("")
    return cells[[bool("".join(row).strip()) for row in cells.to_numpy().tolist()]]


def _size(text: str, marks: set[str]) -> str:
    if not text:
        raise InputError("the cell is empty; give the input size in every row")
    return by_axis(parse_size(int(read_number(text, marks, whole=True)) if is_number(text) else text).lengths.values)


def _in_network_order(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """One size's rows, checked to be a whole network, so that no sum is partial."""
    lines: dict[str, int] = {}
    for line, name in zip(rows.index, rows["layer"]):
        if name in lines or name in (None, INPUT):
            cause = f"`{name}` is listed twice at this size" if name else "the layer has no name"
            remedy = "a spreadsheet keeps names such as `1.10` only in a column of text"
            raise InputError(f"{cause}; {remedy}", Position(str(path), line))
        lines[name] = line
    listed = zip(lines, rows.get("sources", ()))
    reads = {name: [source for source in sources if source != INPUT] for name, sources in listed}
    for name, sources in reads.items():
        if missing := [source for source in sources if source not in lines]:
            remedy = "restore the rows that were removed, or the names that a spreadsheet changed"
            where = Position(str(path), lines[name])
            raise InputError(f"`{name}` reads `{missing[0]}`, which is not listed; {remedy}", where)
    if all(lines[source] < lines[name] for name, sources in reads.items() for source in sources):
        return rows
    try:
        return rows.loc[[lines[name] for name in TopologicalSorter(reads).static_order()]]
    except CycleError as error:
        where = Position(str(path), lines[error.args[1][0]])
        raise InputError("layers read each other in a cycle; build the table again", where) from None
