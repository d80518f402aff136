"""The graph, drawn beside the table's rows as `git log --graph` draws one."""

from collections.abc import Iterable, Sequence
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
    return _x(max(junction.lane for junction in found)) + _MARGIN + 3


class LanePosition(NamedTuple):
    """Where a row stands in a drawing. With no `dot` it is a heading, which the lanes above that row pass."""

    junction: Junction
    dot: str  # an ink
    top: float
    middle: float
    bottom: float


def draw(drawing: Drawing, places: Iterable[LanePosition]) -> None:
    # Straight stretches are joined, since a PDF pays for each.
    straight: dict[int, list[list[float]]] = {}
    dots = []
    for (lane, arriving, passing, leaves), dot, top, middle, bottom in places:
        stretches = [(each, top, bottom) for each in (passing if dot else passing | arriving)]
        if dot:
            stretches += [(lane, top, middle)] * (lane in arriving) + [(lane, middle, bottom)] * leaves
            for start in map(_x, sorted(arriving - {lane})):
                drawing.add("lane", f"M{start} {top:g}Q{start} {middle:g} {_x(lane)} {middle:g}")
            dots.append((dot, _x(lane), middle))
        for each, start_y, end_y in stretches:
            runs = straight.setdefault(each, [])
            if runs and runs[-1][1] >= start_y:
                runs[-1][1] = max(runs[-1][1], end_y)
            else:
                runs.append([start_y, end_y])
    for lane, runs in sorted(straight.items()):
        drawing.add("lane", "".join(f"M{_x(lane)} {first:g}V{last:g}" for first, last in runs))
    for ink, x, y in dots:
        drawing.dot(ink, x, y)


def _x(lane: int) -> int:
    return _MARGIN + _GAP * lane
