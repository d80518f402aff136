"""A picture of a layer's first and last windows under each rule."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from rfreport.network.axes import Slide
from rfreport.network.base import MisfitError
from rfreport.network.conventions import TARGETS, USUAL_PORT, under
from rfreport.network.graph import AXIS_NAMES
from rfreport.network.windows import Window
from rfreport.report.conventions import Difference
from rfreport.report.drawing import PAGE_WIDTH, Drawing, label_width
from rfreport.text import plural

_ROW, _CELL, _CAPTION, _BREAK = 30, 9, 128, 16


class Windows(NamedTuple):
    layer: str
    axis: str
    drawing: Drawing


def windows(found: Iterable[Difference]) -> Windows | None:
    """The first and last windows under each rule, at the first sliding window that differs."""
    for difference in found:
        op, dims = difference.op, len(difference.source)
        rules = {"As declared": op, "SAME" if op.padded else "VALID": under(op, USUAL_PORT)}
        if difference.target != "tensorflow":
            target = TARGETS[difference.target]
            rules[f"{target.title} port"] = under(op, target.convention)
        rules |= {"Caffe": under(op, "caffe"), "Floor formula": under(op, "floor")}
        for axis in reversed(range(dims if op.kind != "deconv" else 0)):
            ways: dict[tuple[int, int] | None, tuple[str, Slide | None]] = {}
            for title, rule in rules.items():
                slide = _slide(rule, axis, difference.source[axis])
                if slide or op.kind != "window":
                    ways.setdefault((slide.before, slide.length) if slide else None, (title, slide))
            if len(ways) > 1:
                return Windows(difference.nodes[0].name, AXIS_NAMES[dims][axis], _drawn(list(ways.values())))
    return None


def _slide(op: Window, axis: int, source: int) -> Slide | None:
    if op.refusal(len(op.kernel)):
        return None
    try:
        (window,) = op.fit(axis, (source,))
    except MisfitError:
        return None
    return window.slide


def _drawn(ways: list[tuple[str, Slide | None]]) -> Drawing:
    slides = [slide for _, slide in ways if slide]
    source, shown = slides[0].source, slides[0].extent + 2 * slides[0].stride + 1
    overhangs = [0, *(slide.overhang for slide in slides)]
    first, end = -max(slide.before for slide in slides), source + max(overhangs)
    head, tail = shown, source - shown + min(overhangs)
    ranges = [range(first, head), range(tail, end)] if head < tail else [range(first, end)]
    cell = min((PAGE_WIDTH - _CAPTION - _BREAK - 1) / sum(map(len, ranges)), 14)
    lefts = (_CAPTION, _CAPTION + cell * len(ranges[0]) + _BREAK)
    parts = [_Part(indices, left, cell) for indices, left in zip(ranges, lefts)]

    drawing = Drawing(PAGE_WIDTH, 12 + _ROW * len(ways))
    drawing.label(parts[0].x(0.5), 5, "0", "middle")
    if parts[-1].x(source) - parts[0].x(1) > 6 + label_width(last := f"{source - 1:,}"):
        drawing.label(parts[-1].x(source), 5, last, "end")
    for row, (title, slide) in enumerate(ways):
        top = 12 + _ROW * row
        drawing.label(0, top + 4, title, "start strong")
        summary = f"{plural(slide.length, 'window')}, from {-slide.before:,}" if slide else "does not fit"
        drawing.label(0, top + 14, summary)
        if slide:
            for part in parts:
                part.samples(drawing, slide, top)
                part.windows(drawing, slide, top + _CELL + 3.5)
            if len(parts) > 1:
                drawing.label(parts[1].left - _BREAK / 2, top + 3, "…", "middle")
    return drawing


class _Part(NamedTuple):
    """The samples at one end of an axis, or all of a short one."""

    indices: range
    left: float
    cell: float

    def x(self, index: float) -> float:
        return self.left + self.cell * (index - self.indices.start)

    def samples(self, drawing: Drawing, slide: Slide, top: float) -> None:
        source, read = slide.source, slide.source + slide.overhang
        stretches: list[tuple[Callable[..., None], int, int]] = [
            (drawing.padding, -slide.before, 0),
            (drawing.padding, source, read),
            (partial(drawing.box, "sample"), 0, min(read, source)),
            (partial(drawing.box, "unread"), read, source),
        ]
        for draw, low, high in stretches:
            if (low := max(low, self.indices.start)) < (high := min(high, self.indices.stop)):
                draw(self.x(low), top, self.x(high), top + _CELL)
        for index in self.indices[1:] if self.cell >= 3 else ():
            drawing.line("seam", (self.x(index), top), (self.x(index), top + _CELL))

    def windows(self, drawing: Drawing, slide: Slide, top: float) -> None:
        units = range(slide.length)
        for unit in sorted({*units[:3], *units[-3:]}):
            low, y = unit * slide.stride - slide.before, top + 4.2 * (unit % 3)
            if low in self.indices and low + slide.extent - 1 in self.indices:
                drawing.line("window", (self.x(low + 0.12), y), (self.x(low + slide.extent - 0.12), y))
                drawing.dot("layer", self.x(low + slide.extent / 2), y)
