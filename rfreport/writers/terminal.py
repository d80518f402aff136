"""Tables as aligned text."""

from collections.abc import Collection, Sequence
from itertools import groupby

from rfreport.tables.table import Cell, Column, Table
from rfreport.text import compact, printable, width
from rfreport.writers.delimited import cell_text

_AXIS_SUFFIXES = ("_d", "_h", "_w")


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Rows of text in columns; those numbered in `right` are flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*rows)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - width(cell))
        return gap + cell if index in right else cell + gap

    return "".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() + "\n" for row in rows)


def to_text(table: Table, only: Collection[str] | None = None) -> str:
    """One column for all axes of a figure, and one figure where they agree. `only` names the figures to show."""
    columns: list[list[str]] = []
    right = []
    for name, group in groupby(table.by_column(), lambda pair: _figure(pair[0])):
        kinds, cells = zip(*((column.kind, cells) for column, cells in group))
        if only is None or name in only:
            right += [len(columns)] * (kinds[0] in ("count", "real"))
            used = [axis for axis in cells if any(cell is not None for cell in axis)]  # a summary always has three
            columns.append([name, *map(_cell, zip(*(used or cells)))])
    return aligned(list(zip(*columns)), right)


def _figure(column: Column) -> str:
    return column.name[:-2] if column.name.endswith(_AXIS_SUFFIXES) else column.name


def _cell(axes: tuple[Cell, ...]) -> str:
    first = axes[0]
    if len(set(axes)) > 1:
        return compact([None if axis is None else float(axis) for axis in axes])
    return f"{first:,}" if type(first) is int and first > 9999 else cell_text(first)
