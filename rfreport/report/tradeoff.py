"""The plot of field against cost: a dot for each candidate, the Pareto front, and limits."""

import re
from collections.abc import Sequence
from itertools import count, pairwise
from math import dist, floor, hypot, log10
from typing import Literal, NamedTuple

from rfreport.report import figures
from rfreport.report.drawing import LABEL_HEIGHT, PAGE_WIDTH, Drawing, Point, label_width
from rfreport.tables.pareto import on_front

Area = tuple[float, float, float, float]  # left, top, right, bottom
_TOP, _FOOT, _RIGHT = 15, 26, 12
_LOGARITHMIC_FROM = 10  # the ratio of the largest value to the smallest
_CROWD = 150  # more dots than this are drawn small
_MOST_LABELS = 30
LONGEST_LABEL = 44
ON_A_PHONE = 270, 290  # the width and height, in points
_DOT_RADIUS = 3.5
# Directions from a dot to its label, with y downward. Above and to the left of the front there is most room.
_DIAGONALS = ((-0.7, -0.7), (0.7, -0.7), (0.7, 0.7), (-0.7, 0.7))
_WAYS = ((-1, 0), (0, -1), (1, 0), *_DIAGONALS, (0, 1))
# The last resort, for dots that lie close together: a column of labels on either side.
_COLUMN_GAP = 30
_COLUMNS = [(side, way * row / 3) for row in range(1, 13) for way in (1, -1) for side in (-1, 1)]


class Candidate(NamedTuple):
    cost: int
    field: int
    label: str = ""  # left out where there is no room for it; earlier candidates come first
    holds: bool = True  # if not, it is drawn faintly and is no part of the front
    ringed: bool = False


class Threshold(NamedTuple):
    """A limit, drawn as a line. The side that it rules out is shaded."""

    of: Literal["cost", "field"]
    relation: str  # `min`, `max` or `exact`
    value: float
    label: str


class _Scale:
    """Values to places on one axis: from 0, or logarithmic where they lie far apart."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        self.start, self.end = start, end
        low, high = min(values), max(*values, 1)
        self.logarithmic = low > 0 and high >= _LOGARITHMIC_FROM * low
        self.low, self.high = 0.0, high * 1.1
        if self.logarithmic:
            margin = (high / low) ** 0.06
            self.low, self.high = low / margin, high * margin

    def place(self, value: float) -> float:
        share = value / self.high
        if self.logarithmic:
            share = log10(value / self.low) / log10(self.high / self.low)
        return self.start + (self.end - self.start) * share

    @property
    def ticks(self) -> list[int]:
        top = floor(log10(self.high))
        if not self.logarithmic:
            steps = (factor * 10**power for power in count(max(top - 1, 0)) for factor in (1, 2, 5))
            return list(range(0, int(self.high) + 1, next(step for step in steps if self.high <= 7 * step)))
        for factors in ((1, 2, 5), (1, 3), (1,)):
            rounds = [factor * 10**power for power in range(top + 1) for factor in factors]
            ticks = [tick for tick in rounds if self.low <= tick <= self.high]
            if len(ticks) <= 9:
                break
        return ticks[:: len(ticks) // 10 + 1]

    def title(self, name: str) -> str:
        return f"{name} (log scale)" if self.logarithmic else name


def tradeoff(
    candidates: Sequence[Candidate],
    thresholds: Sequence[Threshold] = (),
    width: float = PAGE_WIDTH,
    height: float = 220,
    cost: str = "MACs",
    field: str = "Field",
) -> Drawing | None:
    """`cost` and `field` name the axes. None if there is no candidate."""
    if not candidates:
        return None
    costs = [it.cost for it in candidates] + [it.value for it in thresholds if it.of == "cost"]
    fields = [it.field for it in candidates] + [it.value for it in thresholds if it.of == "field"]
    up = _Scale(fields, height - _FOOT, _TOP)
    left = max((label_width(_tick_text(tick)) for tick in up.ticks), default=0) + 7
    plot = _Scatter(Drawing(width, height), _Scale(costs, left, width - _RIGHT), up)
    for threshold in thresholds:
        plot.shade(threshold)
    plot.axes(cost, field)
    plot.dots(candidates)
    for threshold in thresholds:
        plot.limit(threshold)
    plot.names(candidates)
    return plot.drawing


def _tick_text(tick: int) -> str:
    return figures.figure(tick) if tick < 10**4 else re.sub(r"\.0+(?=\D)", "", figures.rounded(tick))


class _LabelSpot(NamedTuple):
    anchor: Point
    side: str
    area: Area
    leader: list[Point]  # along the line from its dot; empty where the label is next to it

    def lies_on(self, points: Sequence[Point]) -> bool:
        left, top, right, bottom = self.area
        return any(left < x < right and top < y < bottom for x, y in points)


def _label_spot(width: float, dot: Point, way: Point, gap: float) -> _LabelSpot:
    (x, y), (right, down) = dot, way
    anchor = x + right * gap, y + down * (gap + 2)
    if right == 0:
        side, left = "middle", anchor[0] - width / 2
    else:
        side, left = ("start", anchor[0]) if right > 0 else ("end", anchor[0] - width)
    area = left, anchor[1] - LABEL_HEIGHT / 2, left + width, anchor[1] + LABEL_HEIGHT / 2
    if gap <= 10:
        return _LabelSpot(anchor, side, area, [])
    across, along = anchor[0] - right - x, anchor[1] - (0 if right else 4 * down) - y
    steps = max(round(hypot(across, along) / 4), 2)  # the first clears the dot
    leader = [(x + across * step / steps, y + along * step / steps) for step in range(1, steps + 1)]
    return _LabelSpot(anchor, side, area, leader)


class _Scatter:
    def __init__(self, drawing: Drawing, across: _Scale, up: _Scale) -> None:
        self.drawing, self.across, self.up = drawing, across, up
        self.left, self.right, self.top, self.base = across.start, across.end, up.end, up.start
        self.taken: list[Area] = []  # where no further label may go
        self.marked: set[Point] = set()  # the dots that labels keep clear of
        self.written: list[_LabelSpot] = []
        self.crowded = False  # labels then lie over dots

    def at(self, candidate: Candidate) -> Point:
        return round(self.across.place(candidate.cost), 1), round(self.up.place(candidate.field), 1)

    def shade(self, threshold: Threshold) -> None:
        if threshold.relation == "exact":
            return
        scale = self.across if threshold.of == "cost" else self.up
        beyond = scale.start if threshold.relation == "min" else scale.end
        first, last = sorted((beyond, scale.place(threshold.value)))
        if threshold.of == "cost":
            self.drawing.box("band", first, self.top, last, self.base)
        else:
            self.drawing.box("band", self.left, first, self.right, last)

    def axes(self, cost: str, field: str) -> None:
        drawing = self.drawing
        for tick in self.up.ticks:
            y = self.up.place(tick)
            drawing.line("grid", (self.left, y), (self.right, y))
            drawing.label(self.left - 4, y, _tick_text(tick), "end")
        for tick in self.across.ticks:
            x = self.across.place(tick)
            drawing.line("grid", (x, self.top), (x, self.base))
            drawing.label(x, self.base + 8, _tick_text(tick), "middle")
        drawing.line("axis", (self.left, self.top), (self.left, self.base), (self.right, self.base))
        drawing.label(0, 5, self.up.title(field), "start strong")
        drawing.label(self.right, self.base + 20, self.across.title(cost), "end strong")

    def dots(self, candidates: Sequence[Candidate]) -> None:
        holding = [it for it in candidates if it.holds]
        unbeaten = on_front([(it.cost, it.field) for it in holding])
        front = sorted({self.at(it) for it, is_best in zip(holding, unbeaten) if is_best})
        self.crowded = len(candidates) > _CROWD
        size = "speck" if self.crowded else "dot"
        for ink, group in (
            (f"failing-{size}", [it for it in candidates if not it.holds]),
            (f"holding-{size}", holding),
        ):
            places = [self.at(it) for it in group]
            if size == "speck":  # most of a crowd would be painted over
                places = [(round(x), round(y)) for x, y in places]
            for x, y in dict.fromkeys(places):
                self.drawing.dot(ink, x, y)
        # In steps, since nothing is to be had between two candidates.
        for (x, y), (next_x, next_y) in pairwise(front):
            self.drawing.line("front", (x, y), (next_x, y), (next_x, next_y))
            self.taken += [(x, y, next_x, y), (next_x, next_y, next_x, y)]
        for x, y in front:
            self.drawing.dot(f"front-{size}", x, y)
        rings = [self.at(it) for it in candidates if it.ringed]
        for x, y in rings:
            self.drawing.add("ring", f"M{x - 5:.1f} {y}a5 5 0 1 0 10 0a5 5 0 1 0 -10 0")
        self.marked = {*front, *rings} if self.crowded else set(map(self.at, candidates))
        for x, y in self.marked:
            self.taken.append((x - _DOT_RADIUS, y - _DOT_RADIUS, x + _DOT_RADIUS, y + _DOT_RADIUS))

    def limit(self, threshold: Threshold) -> None:
        if threshold.of == "cost":
            x = self.across.place(threshold.value)
            self.drawing.line("input", (x, self.top), (x, self.base))
            self.taken.append((x, self.top, x, self.base))
            spots = [(x, self.base - 1), (x, self.top + 1), (x, (self.top + self.base) / 2)]
        else:
            y = self.up.place(threshold.value)
            self.drawing.line("input", (self.left, y), (self.right, y))
            self.taken.append((self.left, y, self.right, y))
            spots = [(self.left, y), (self.right, y), ((self.left + self.right) / 2, y)]
        self.write(threshold.label, "input", [(spot, way, 5) for spot in spots for way in _DIAGONALS])

    def names(self, candidates: Sequence[Candidate]) -> None:
        for candidate in [it for it in candidates if it.label][:_MOST_LABELS]:
            spot = self.at(candidate)
            choices = [(spot, way, gap) for gap in (7, 16, 28, 42) for way in _WAYS]
            choices += [(spot, way, _COLUMN_GAP) for way in _COLUMNS]
            self.write(figures.shortened(candidate.label, LONGEST_LABEL), "strong" if candidate.holds else "", choices)

    def write(self, text: str, style: str, choices: Sequence[tuple[Point, Point, float]]) -> None:
        """Set a label at the first free choice: a spot, a direction from it, and a distance.

        A leader crosses a label or a dot only where no other choice is free.
        """
        spots = (_label_spot(label_width(text), *choice) for choice in choices)
        free = [spot for spot in spots if self._is_free(spot.area)]
        if not free:
            return
        spot = next((it for it in free if not self._crosses(it)), free[0])
        self.taken.append(spot.area)
        self.written.append(spot)
        if self.crowded:
            self.drawing.box("backing", *spot.area)
        self.drawing.label(*spot.anchor, text, f"{spot.side} {style}")
        if spot.leader:
            self.drawing.line("leader", spot.leader[0], spot.leader[-1])

    def _crosses(self, spot: _LabelSpot) -> bool:
        if any(dist(point, dot) < 2.5 for point in spot.leader for dot in self.marked):
            return True  # the label would seem to be that dot's
        return any(spot.lies_on(it.leader) or it.lies_on(spot.leader) for it in self.written)

    def _is_free(self, area: Area) -> bool:
        left, top, right, bottom = area
        if left < self.left or right > self.drawing.width or top < self.top - 4 or bottom > self.base:
            return False
        return not any(left < it[2] and it[0] < right and top < it[3] and it[1] < bottom for it in self.taken)
