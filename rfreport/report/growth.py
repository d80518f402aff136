"""The chart of field against depth."""

from collections.abc import Sequence
from itertools import accumulate
from math import floor, log10
from statistics import median_low
from typing import NamedTuple

from rfreport.diff.changes import Changes
from rfreport.geometry.shapes import Node
from rfreport.network.graph import AXES
from rfreport.report import figures
from rfreport.report.drawing import LABEL_HEIGHT, PAGE_WIDTH, Drawing, label_width, spread
from rfreport.tables.advice import Ruler

Extents = Sequence[int | None] | None  # one layer's field on each axis
_TOP, _FOOT = 13, 15
_MOST_DOTS = 160
_FARTHEST_INPUT = 3  # times the largest field; an input beyond it would flatten the curve
_LOGARITHMIC_FROM = 6  # the largest of several fields, over their median
_SAMPLE = 34  # points between a curve and its name, for a leader and a sample of its ink


class Curve(NamedTuple):
    label: str
    ink: str
    values: list[int | None]  # one for each layer
    measure: str = ""  # the largest in ms or mm

    @property
    def so_far(self) -> list[int]:
        """The largest field so far, from the input's 1 on: a shortcut beside a block is no step back."""
        return list(accumulate((value or 1 for value in self.values), max, initial=1))

    @property
    def caption(self) -> str:
        text = f"{self.label} {figures.figure(self.so_far[-1])}"
        return f"{text} ({self.measure})" if self.measure else text


class Span(NamedTuple):
    """Layers that share a label under the chart."""

    label: str
    layers: int


def curves(label: str, ink: str, fields: Sequence[Extents], ruler: Ruler | None = None) -> list[Curve]:
    """Axes that end at the same field share a curve, which follows the largest of them."""
    dims = max((len(field) for field in fields if field), default=0)
    alike: dict[int, list[int]] = {}
    for axis in range(dims):
        alike.setdefault(max(field[axis] or 0 for field in fields if field), []).append(axis)
    return [
        Curve(
            label if len(alike) == 1 else f"{label} {_letters(axes, dims)}",
            ink,
            [max(field[axis] or 0 for axis in axes) if field else None for field in fields],
            ruler.on(axes).in_units([largest] * len(axes)) if ruler else "",
        )
        for largest, axes in alike.items()
    ]


def comparison(changes: Changes) -> Drawing | None:
    """Both field curves of a diff."""
    points = changes.curves
    drawn = curves("before", "before", [it.before for it in points], changes.ruler)
    drawn += curves("after", "field", [it.after for it in points], changes.ruler)
    sides = [int(side) for size in changes.sizes[:1] for side in size.split("x") if side.isdecimal()]
    return chart(drawn, [Span(point.layer, 1) for point in points], sides, (), 170)


def baseline(changes: Changes, rows: Sequence[Sequence[Node]], ruler: Ruler) -> list[Curve]:
    """The curves of before, on the rows of now. Layers that are gone count at the next that remains."""
    places = {point.layer: depth for depth, point in enumerate(changes.curves, 1)}
    depths = [max(places.get(node.name, 0) for node in row) for row in rows[:-1]] + [len(changes.curves)]
    found = []
    for curve in curves("baseline", "before", [point.before for point in changes.curves], ruler):
        so_far = curve.so_far
        found.append(curve._replace(values=[so_far[depth] for depth in depths]))
    return found


def chart(
    drawn: Sequence[Curve],
    spans: Sequence[Span],
    own: Sequence[int],
    others: Sequence[Sequence[int]],
    height: float,
    ruler: Ruler | None = None,
) -> Drawing | None:
    """`own` and `others` are the input sizes to mark. None if no layer has a field."""
    if not any(any(curve.values) for curve in drawn):
        return None
    largest = max(curve.so_far[-1] for curve in drawn)
    holders = {side: size for size in (*reversed(others), own) for side in size}
    near = [side for side in sorted(holders) if side <= _FARTHEST_INPUT * largest]
    most = max(int((height - _TOP - _FOOT) / LABEL_HEIGHT) - len(drawn) - len(own) - 2, 1)
    kept = near[:: -(len(near) // -most) or 1]
    marked = {side: "input" if side in own else "other-input" for side in near if side in own or side in kept}
    ceiling = max([largest, *marked])
    ticks = _ticks(ceiling)
    notes = [(it.so_far[-1], it.caption, it.ink) for it in reversed(drawn)]
    notes += [(side, _input_caption(side, holders[side], ruler), ink) for side, ink in marked.items()]
    if far := [side for side in own if side not in marked]:
        notes.append((ceiling + 1, f"↑ {_input_caption(min(far), own, ruler)}", "input"))

    drawing = Drawing(PAGE_WIDTH, height)
    left = label_width(_tick_text(ticks[-1])) + 6
    right = PAGE_WIDTH - max(label_width(text) for _, text, _ in notes) - 12
    base = height - _FOOT
    plot = _Plot(drawing, left, right, base, len(drawn[0].values), ceiling)
    plot.spans(spans)
    for tick in ticks:
        drawing.line("grid" if tick else "axis", (left, plot.y(tick)), (right, plot.y(tick)))
        drawing.label(left - 4, plot.y(tick), _tick_text(tick), "end")
    for side, ink in marked.items():
        drawing.line(ink, (left, plot.y(side)), (right, plot.y(side)))
    for curve in drawn:
        plot.curve(curve)
    notes.sort(key=lambda note: -note[0])
    wanted = [plot.y(value) if value <= ceiling else 0 for value, _, _ in notes]
    for (value, text, ink), y, placed in zip(notes, wanted, spread(wanted, 4, base)):
        if value <= ceiling:
            drawing.line("leader", (right + 2, y), (right + 7, placed))
        drawing.label(right + 9, placed, text, f"start {ink}")
    return drawing


def _input_caption(side: int, size: Sequence[int], ruler: Ruler | None) -> str:
    """`input 224`, or `input h, w 128 (64 mm)`: a side that not all axes have names its own, as a curve does."""
    axes = [axis for axis, length in enumerate(size) if length == side]
    label = "input" if len(axes) == len(size) else f"input {_letters(axes, len(size))}"
    return Curve(label, "", [side], ruler.on(axes).in_units([side] * len(axes)) if ruler else "").caption


def _letters(axes: Sequence[int], dims: int) -> str:
    return ", ".join(AXES[dims][axis] for axis in axes)


def overlay(drawn: Sequence[Curve], height: float) -> Drawing | None:
    """Several networks' curves, each stretched to the full width and led on to its name. None if all are empty."""
    drawn = [curve for curve in drawn if curve.values]
    if not drawn:
        return None
    ranked = sorted(drawn, key=lambda curve: -curve.so_far[-1])
    ends = [curve.so_far[-1] for curve in ranked]
    logarithmic = ends[0] > _LOGARITHMIC_FROM * median_low(ends)
    ticks = [10**power for power in range(floor(log10(ends[0])) + 1)] if logarithmic else _ticks(ends[0])
    notes = [curve.caption for curve in ranked]

    drawing = Drawing(PAGE_WIDTH, height)
    left = label_width(_tick_text(ticks[-1])) + 6
    right = PAGE_WIDTH - max(map(label_width, notes)) - _SAMPLE - 6
    plot = _Plot(drawing, left, right, height - _FOOT, 1, ends[0], logarithmic)
    drawing.label(0, 4, "Field (log scale)" if logarithmic else "Field", "start strong")
    for tick in ticks:
        drawing.line("axis" if tick == ticks[0] else "grid", (left, plot.y(tick)), (right, plot.y(tick)))
        drawing.label(left - 4, plot.y(tick), _tick_text(tick), "end")
    drawing.line("grid", (right, _TOP), (right, plot.base))
    for share, text, side in ((0, "input", "start"), (0.5, "half of its layers", "middle"), (1, "last layer", "end")):
        drawing.label(plot.x(share), plot.base + 9, text, side)
    wanted = [plot.y(end) for end in ends]
    for curve in drawn:
        plot._replace(layers=len(curve.values)).curve(curve)
    for curve, note, y, placed in zip(ranked, notes, wanted, spread(wanted, 5, height - 5)):
        drawing.line("leader", (right + 1, y), (right + _SAMPLE / 2 - 1, placed))
        drawing.line(curve.ink, (right + _SAMPLE / 2, placed), (right + _SAMPLE, placed))
        drawing.label(right + _SAMPLE + 3, placed, note, "start strong")
    return drawing


class _Plot(NamedTuple):
    drawing: Drawing
    left: float
    right: float
    base: float
    layers: int
    ceiling: int
    logarithmic: bool = False  # from 1

    def x(self, depth: float) -> float:
        return self.left + (self.right - self.left) * depth / self.layers

    def y(self, value: int) -> float:
        share = log10(value) / log10(self.ceiling) if self.logarithmic else value / self.ceiling
        return self.base - (self.base - _TOP) * share

    def spans(self, spans: Sequence[Span]) -> None:
        """Stages get bands. Where labels would touch, that of the longer stage stays."""
        banded = any(span.layers > 1 for span in spans)
        ends = list(accumulate((span.layers for span in spans), initial=0))
        wanted = []
        for index, span in enumerate(spans):
            first, last = self.x(ends[index]), self.x(ends[index + 1])
            if banded and index % 2:
                self.drawing.box("band", first, _TOP, last, self.base)
            wanted.append((span.layers, (first + last) / 2 if banded else last, figures.shortened(span.label, 24)))
        placed: list[tuple[float, float, str]] = []
        for _, middle, text in sorted(wanted, key=lambda it: -it[0]):
            half = label_width(text) / 2
            if half <= middle <= PAGE_WIDTH - half and all(abs(middle - x) > half + room + 3 for x, room, _ in placed):
                placed.append((middle, half, text))
        for middle, _, text in sorted(placed):
            self.drawing.label(middle, self.base + 9, text, "middle depth")
            if not banded:
                self.drawing.line("axis", (middle, self.base), (middle, self.base + 3))

    def curve(self, curve: Curve) -> None:
        last = max((depth for depth, value in enumerate(curve.values, 1) if value), default=0)
        values = curve.so_far[: last + 1]
        corners = [
            (self.x(depth), self.y(value))
            for depth, value in enumerate(values)
            if depth in (0, last) or not values[depth - 1] == value == values[depth + 1]
        ]
        self.drawing.line(curve.ink, *corners[: -1 : len(corners) // 600 + 1], corners[-1])
        if last < self.layers:
            self.drawing.line("leader", corners[-1], (self.right + 2, corners[-1][1]))
        if curve.ink == "field" and self.layers <= _MOST_DOTS:
            for depth, value in enumerate(curve.values, 1):
                if value:
                    self.drawing.dot("layer" if value == values[depth] else "branch", self.x(depth), self.y(value))


def _ticks(highest: int) -> list[int]:
    magnitude = 10 ** max(floor(log10(highest)) - 1, 0)
    step = next(factor * magnitude for factor in (1, 2, 5, 10, 20, 50) if highest <= 6 * factor * magnitude)
    return list(range(0, highest + 1, step))


def _tick_text(tick: int) -> str:
    return figures.figure(tick) if tick < 10**6 else figures.rounded(tick)
