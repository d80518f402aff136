"""CSV and JSON: the same bytes on every run and machine."""

import csv
import io
import json
from collections.abc import Callable
from typing import Any

from rfreport.tables.table import Cell, Table
from rfreport.text import guarded, number


def cell_text(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return str(cell).lower() if isinstance(cell, bool) else number(cell)


def to_csv(table: Table) -> str:
    columns = []
    for column, cells in table.by_column():
        spell: Callable[[Any], str] = cell_text if column.kind != "text" else lambda cell: guarded(cell_text(cell))
        spelled = {cell: spell(cell) for cell in set(cells)}  # a column repeats few values
        columns.append(map(spelled.__getitem__, cells))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([table.names, *zip(*columns)])
    return text.getvalue()


def to_json(value: Any) -> str:
    """A table becomes a list of objects; whole numbers have no `.0`."""
    return json.dumps(_plain(value), indent=2, ensure_ascii=False) + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, Table):
        return _plain(value.records())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
