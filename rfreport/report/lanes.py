"""The graph, drawn beside the table's rows as `git log --graph` draws one."""

from collections.abc import Sequence
from typing import NamedTuple

from rfreport.report.drawing import Drawing
from rfreport.report.outline import Row

_MOST_LANES = 8  # further branches share the last
_GAP = 5
_MARGIN = 4


class Junction(NamedTuple):
    """The lanes at one row."""

    lane: int
    arriving: frozenset[int]
    passing: frozenset[int]
    leaves: bool

    @property
    def above(self) -> frozenset[int]:
        return self.arriving | self.passing


def junctions(rows: Sequence[Row]) -> list[Junction]:
    """A row's output keeps a lane until its last reader."""
    last_reader = {source: row for row in rows for source in row.sources}
    lanes: dict[Row | None, int] = {None: 0}
    load = [1] + [0] * (_MOST_LANES - 1)
    found = []
    for row in rows:
        arriving = frozenset(lanes[source] for source in row.sources)
        for source in row.sources:
            load[lanes[source]] -= last_reader[source] is row
        passing = frozenset(lane for lane, branches in enumerate(load) if branches)
        free = arriving - passing or set(range(_MOST_LANES)) - passing or {_MOST_LANES - 1}
        lanes[row] = min(free)
        load[lanes[row]] += row in last_reader
        found.append(Junction(lanes[row], arriving, passing, row in last_reader))
    return found


def width(found: Sequence[Junction]) -> int:
    return 2 * _MARGIN + 3 + _GAP * max(junction.lane for junction in found)


def draw(drawing: Drawing, junction: Junction, kind: str, top: float, line: float, bottom: float) -> None:
    """One row, whose dot stands in its first line, `line` high. `kind` is the dot's ink."""
    x, y = _MARGIN + _GAP * junction.lane, top + line / 2
    for lane in sorted(junction.passing):
        drawing.add("lane", f"M{_MARGIN + _GAP * lane} {top:g}V{bottom:g}")
    for lane in sorted(junction.arriving):
        start = _MARGIN + _GAP * lane
        drawing.add("lane", f"M{x} {top:g}V{y:g}" if start == x else f"M{start} {top:g}Q{start} {y:g} {x} {y:g}")
    if junction.leaves:
        drawing.add("lane", f"M{x} {y:g}V{bottom:g}")
    drawing.dot(kind, x, y)


def draw_past(drawing: Drawing, junction: Junction, top: float, bottom: float) -> None:
    """The lanes through a heading that stands above a row."""
    for lane in sorted(junction.above):
        drawing.add("lane", f"M{_MARGIN + _GAP * lane} {top:g}V{bottom:g}")
