"""Tables as aligned text."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rfreport.text import by_axis, number, printable, width
from rfreport.writers.delimited import cell_text

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_PLAIN = 9999
_AXIS_SUFFIXES = ("_d", "_h", "_w")


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Rows of text in columns; those numbered in `right` are flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*rows)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - width(cell))
        return gap + cell if index in right else cell + gap

    return "".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() + "\n" for row in rows)


def to_text(table: "pd.DataFrame", only: Collection[str] | None = None, parameters: Collection[str] = ()) -> str:
    """One column for all axes of a figure, and one figure where they agree. `only` names the figures to show.

    `parameters` are columns that the user named, in which an ending such as `_w` is no axis.
    """
    columns: list[list[str]] = []
    right = []
    for figure, names in groupby(table.columns, lambda name: name if name in parameters else _figure_of(name)):
        if only is not None and figure not in only:
            continue
        axes = [table[name].tolist() for name in names]
        used = [axis for axis in axes if any(cell is not None for cell in axis)]  # a summary always has three
        if any(type(cell) in (int, float) for axis in used for cell in axis):
            right.append(len(columns))
        # One long number gives the whole column its separators.
        grouped = any(type(cell) is int and abs(cell) > _LONGEST_PLAIN for axis in used for cell in axis)
        rows = list(zip(*(used or axes)))
        # Under `48x96x96`, a lone `48` would read as the first axis.
        in_full = figure == "out" and len(used) == 3 and any(len(set(cells)) > 1 for cells in rows)
        columns.append([figure, *(_cell(cells, grouped, in_full) for cells in rows)])
    return aligned(list(zip(*columns)), right)


def _figure_of(name: str) -> str:
    return name[:-2] if name.endswith(_AXIS_SUFFIXES) else name


def _cell(axes: tuple[Any, ...], grouped: bool, in_full: bool) -> str:
    if len(set(axes)) > 1 or (in_full and axes[0] is not None):
        return by_axis(axes)
    if grouped and type(axes[0]) in (int, float):
        return f"{Decimal(number(axes[0])):,f}"
    return cell_text(axes[0])
