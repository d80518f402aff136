"""A drawing's labels for a PDF, where each that is placed by itself costs as much as three lines of text."""

from itertools import pairwise
from typing import NamedTuple

from rfreport.report.drawing import Drawing, Label

_ROW_STYLE = "middle depth"
_ROW_CELL = 6.5 * 0.602  # the width of a character of `.label-row`, in points
_UNEVEN = 0.05  # percent, which is more than rounding gives


class LabelBlock(NamedTuple):
    label: Label  # its text may have several lines
    line_height: float | None = None  # in points, where it has


def label_blocks(drawing: Drawing) -> list[LabelBlock]:
    """The ticks become one block of lines, and the names under a chart one line of fixed-pitch text."""
    ticks = sorted((it for it in drawing.labels if it.style == "end"), key=lambda it: it.top)
    names = sorted((it for it in drawing.labels if it.style == _ROW_STYLE), key=lambda it: it.left)
    blocks, joined = [], set[Label]()
    for labels, block in ((ticks, _column(ticks, drawing.height)), (names, _row(names, drawing.width))):
        if block:
            blocks.append(block)
            joined.update(labels)
    return blocks + [LabelBlock(it) for it in drawing.labels if it not in joined]


def _column(labels: list[Label], height: float) -> LabelBlock | None:
    """None unless they stand above each other at even steps."""
    steps = [below.top - above.top for above, below in pairwise(labels)]
    if not steps or max(steps) - min(steps) > _UNEVEN or len({it.left for it in labels}) > 1:
        return None
    text = "\n".join(it.text for it in labels)
    return LabelBlock(labels[0]._replace(text=text), round(sum(steps) / len(steps) * height / 100, 2))


def _row(labels: list[Label], width: float) -> LabelBlock | None:
    """None unless they stand on one line, and every character has its cell."""
    if len({it.top for it in labels}) != 1 or not all(it.text.replace("…", "").isascii() for it in labels):
        return None
    line = ""
    for it in labels:
        start = round(it.left * width / 100 / _ROW_CELL - len(it.text) / 2)
        line = line.ljust(max(start, len(line) + bool(line))) + it.text
    return LabelBlock(Label(0, labels[0].top, line, "label-row"))
