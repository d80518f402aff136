"""A drawing: one SVG path for each ink, and labels that the templates set over it as ordinary text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Point = tuple[float, float]
PAGE_WIDTH = 510  # points between the margins, on A4 and on Letter
LABEL_HEIGHT = 9
_HATCH_GAP = 3.5


class Label(NamedTuple):
    left: float  # in percent of the drawing
    top: float
    text: str
    style: str  # CSS classes: `start`, `middle` or `end`, and any others


class Picture(NamedTuple):
    """A raster under the paths, placed in percent of the drawing."""

    left: float
    top: float
    width: float
    height: float
    url: str  # a `data:` URL


def label_width(text: str) -> float:
    """Enough room for a label in the widest font that a report may get."""
    return sum(7.0 if ord(char) > 0x2000 or char in "MWmw%@" else 5.3 if char.isupper() else 4.5 for char in text)


@dataclass
class Drawing:
    """In points, with y downward. Inks are painted in the order of their first use."""

    width: float
    height: float
    strokes: dict[str, list[str]] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)
    picture: Picture | None = None

    @property
    def paths(self) -> list[tuple[str, str]]:
        return [(ink, "".join(parts)) for ink, parts in self.strokes.items()]

    def add(self, ink: str, path: str) -> None:
        self.strokes.setdefault(ink, []).append(path)

    def line(self, ink: str, *points: Point) -> None:
        self.add(ink, "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points))

    def dot(self, ink: str, x: float, y: float) -> None:
        # A stroke with round caps stays round when a narrow screen squeezes the drawing.
        self.add(ink, f"M{x:.1f} {y:.1f}h.01")

    def box(self, ink: str, left: float, top: float, right: float, bottom: float) -> None:
        self.add(ink, f"M{left:.2f} {top:.2f}H{right:.2f}V{bottom:.2f}H{left:.2f}z")

    def padding(self, left: float, top: float, right: float, bottom: float) -> None:
        """A hatched box, which still stands out in grey."""
        self.box("padding", left, top, right, bottom)
        for index in range(int((left + top) / _HATCH_GAP) + 1, int((right + bottom) / _HATCH_GAP) + 1):
            total = index * _HATCH_GAP
            first, last = max(left, total - bottom), min(right, total - top)
            self.line("hatch", (first, total - first), (last, total - last))

    def label(self, x: float, y: float, text: str, style: str = "start") -> None:
        """`y` is the middle of the line."""
        self.labels.append(Label(round(100 * x / self.width, 2), round(100 * y / self.height, 2), text, style))


def spread(wanted: Sequence[float], low: float, high: float) -> list[float]:
    """Heights for labels, given from the top down, moved just enough to keep them apart."""
    placed: list[float] = []
    for y in wanted:
        placed.append(max(y, placed[-1] + LABEL_HEIGHT if placed else low))
    for index in reversed(range(len(placed))):
        placed[index] = min(placed[index], high)
        high = placed[index] - LABEL_HEIGHT
    return placed
