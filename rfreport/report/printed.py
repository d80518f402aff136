"""The tables of a report's PDF, which prints one size in full."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from rfreport.report import front, other_sizes, sheets
from rfreport.report.headlines import Headline, Remark
from rfreport.report.layer_table import LayerTable
from rfreport.report.listing import Sheet
from rfreport.report.printed_layers import layer_sheet

if TYPE_CHECKING:
    from rfreport.report.network import Report

_MOST_REMARKS, _MOST_OF_A_CAUSE = 40, 3


class Printed:
    tile_layout = staticmethod(front.tile_layout)
    obstacles = staticmethod(front.obstacles)
    costs = staticmethod(sheets.costs_sheet)
    steps = staticmethod(sheets.steps_sheet)
    differences = staticmethod(sheets.differences_sheet)

    def __init__(self, report: "Report") -> None:
        self._report = report
        self._main = report.main
        self.panes = sorted(report.panes, key=lambda pane: pane is not report.main)  # the printed one first

    @cached_property
    def layers(self) -> Sheet:
        """Its rows are marked for the findings at every size, which all link to it."""
        main, report = self._main, self._report
        marks = report.marks_of(self.panes)
        table = main.table
        if marks != main.marks:
            table = LayerTable(main.trace, main.rows, main.stages, marks, report.ruler)
        named = {main.host(remark.finding.layer) for remark in report.remarks}
        anchors = {name: anchor for name in named if name and (anchor := main.anchor(name))}
        return layer_sheet(table, report.ruler.unit, anchors)

    @cached_property
    def other_sizes(self) -> list[Sheet]:
        found = other_sizes.differences([pane.table for pane in self.panes], self._report.ruler.unit)
        return other_sizes.sheets([pane.label for pane in self.panes], found)

    @cached_property
    def further_rows(self) -> list[str]:
        """A model's code may run other layers at another size."""
        names = dict.fromkeys(row.node.name for pane in self.panes for row in pane.rows)
        return [name for name in names if not self._main.host(name)]

    @property
    def remarks(self) -> list[Remark]:
        """One cause may be worded anew at each of many sizes; the first few of those will do."""
        seen: Counter[tuple[str, str]] = Counter()
        shown = []
        for remark in self._report.remarks:
            cause = remark.finding.code, remark.finding.layer
            seen[cause] += 1
            if seen[cause] <= _MOST_OF_A_CAUSE or remark.finding.severity == "error":
                shown.append(remark)
        return shown[:_MOST_REMARKS]

    def headlines(self, rows: Sequence[Headline]) -> Sheet:
        report = self._report
        return sheets.headlines_sheet(rows, len(report.headlines) > len(report.panes), report.ruler)
