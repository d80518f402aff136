"""What differs from the printed layer table at the other input sizes.

Most rows change alike: all that have an output of 56 at one size have 81 at another. So one line speaks for a run of
rows: those from its first to its last that show the same figure in the printed table. A row between them that shows
that figure and changes in another way ends the run, so that every figure can be read off exactly.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rfreport.network.base import total
from rfreport.report import figures
from rfreport.report.drawing import PAGE_WIDTH
from rfreport.report.layer_table import Cells, LayerTable, TableLine
from rfreport.report.listing import Listing, Sheet, cells_in, cells_wide
from rfreport.report.printed_layers import heads

_COMPARED = ("output", "jump", "field", "measure", "start", "operation", "channels", "params")
_ABSENT = "no row"
_CELLS = cells_in(PAGE_WIDTH, 6.6)
_LONGEST_NAME = 26


class SizeLine(NamedTuple):
    column: str  # its head
    rows: str
    values: tuple[str, ...]  # at each size, the printed one first


@dataclass
class _Run:
    first: str
    last: str
    values: tuple[str, ...]


def differences(tables: Sequence[LayerTable], unit: str) -> list[SizeLine]:
    """The first table is the printed one. MACs differ in nearly every row, so they are given by stage."""
    by_name = [{line.cells.name: line for line in table.lines} for table in tables]
    rows = [[lines.get(name) for lines in by_name] for name in by_name[0]]
    found = []
    for column in _COMPARED:
        head = heads(unit)[Cells._fields.index(column)].strip()
        found += [SizeLine(head, _span(run.first, run.last), run.values) for run in _runs(rows, column)]
    return found + list(_stage_macs(tables[0], by_name))


def _runs(rows: Sequence[Sequence[TableLine | None]], column: str) -> list[_Run]:
    runs: list[_Run] = []
    open_runs: dict[str, _Run] = {}  # by the printed figure
    for lines in rows:
        name, values = _name_and_values(lines, column)
        printed = values[0]
        if len(set(values) - {""}) < 2:
            open_runs.pop(printed, None)
        elif printed in open_runs and open_runs[printed].values == values:
            open_runs[printed].last = name
        else:
            open_runs[printed] = _Run(name, name, values)
            runs.append(open_runs[printed])
    return runs


def _name_and_values(lines: Sequence[TableLine | None], column: str) -> tuple[str, tuple[str, ...]]:
    """Where a row does not run, its output says so, and its other figures are left empty."""
    printed = lines[0]
    assert printed
    if column == "output":
        return printed.cells.name, tuple(line.cells.output if line else _ABSENT for line in lines)
    values = [
        getattr(line.cells, column).strip() or "none" if line and (line is printed or line.row.node.size) else ""
        for line in lines
    ]
    return printed.cells.name, tuple(values)


def _stage_macs(printed: LayerTable, by_name: Sequence[Mapping[str, TableLine]]) -> Iterator[SizeLine]:
    """Unknown at a size with costly rows of its own, which may belong to any stage."""
    is_known = [all(name in by_name[0] or line.row.macs == 0 for name, line in table.items()) for table in by_name]
    for stage, lines in printed.groups:
        names = [line.cells.name for line in lines]
        sums = [
            total(*(table[name].row.macs for name in names if name in table)) if known else None
            for table, known in zip(by_name, is_known)
        ]
        if len(set(sums)) > 1:
            title = figures.shortened(stage.name, 2 * _LONGEST_NAME) if stage and stage.name else None
            yield SizeLine("MACs", title or _span(names[0], names[-1]), tuple(map(figures.rounded, sums)))


def _span(first: str, last: str) -> str:
    if first == last:
        return figures.shortened(first, 2 * _LONGEST_NAME)
    return f"{figures.shortened(first, _LONGEST_NAME)} to {figures.shortened(last, _LONGEST_NAME)}"


def sheets(labels: Sequence[str], found: Sequence[SizeLine]) -> list[Sheet]:
    """As many sizes side by side as fit, each time beside the printed one."""
    if not found:
        return []
    widths = [2 + max(map(len, column)) for column in zip(labels, *(it.values for it in found))]
    room = _CELLS - widths[0] - max(cells_wide(it.rows) for it in found) - max(len(it.column) for it in found) - 3
    banks: list[list[int]] = [[]]
    for size in range(1, len(labels)):
        if banks[-1] and sum(widths[each] for each in (*banks[-1], size)) > room:
            banks.append([])
        banks[-1].append(size)
    return [sheet for bank in banks if (sheet := _sheet(labels, found, [0, *bank]))]


def _sheet(labels: Sequence[str], found: Sequence[SizeLine], sizes: Sequence[int]) -> Sheet | None:
    rows = [[it.rows, it.column, *(it.values[size] for size in sizes)] for it in found]
    rows = [row for row in rows if row[1] == "MACs" or len(set(row[2:]) - {""}) > 1]
    if not rows:
        return None
    return Listing(["Rows", "Figure", *(labels[size] for size in sizes)], rows, PAGE_WIDTH).sheet(shaded=[2])
