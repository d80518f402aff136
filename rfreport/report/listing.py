"""A table as lines of fixed-pitch text over a drawing. A PDF lays out a whole line as fast as one cell."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise, zip_longest
from textwrap import wrap
from typing import NamedTuple

from rfreport.report.drawing import Drawing

LINE = 10.5  # its height in points, as in print.css
_PITCH = 0.603  # of the font size, in DejaVu Sans Mono and its likes
_LARGEST_FONT, _SMALLEST_FONT = 7.8, 6.0  # the first is that of print.css
_GAP, _WIDEST_GAP = 2, 5
_NARROWEST_TEXT = 14
_ROWS_TOGETHER = 13
_THIRD = 40  # characters of a note, in the widest font that a report may get


class ColumnEdges(NamedTuple):
    left: float  # in points
    right: float


class Strip(NamedTuple):
    """Lines that stay on one page, and what is drawn behind them."""

    text: str
    drawing: Drawing
    title: str = ""  # of a heading above the lines
    subtitle: str = ""
    anchors: Sequence[str] = ()


# Is given a strip's drawing, a row's index, and the row's top and bottom.
Painter = Callable[[Drawing, int, float, float], None]


def cells_wide(text: str) -> int:
    """Past the European alphabets and the punctuation, a character may come from another font, and gets two cells."""
    return len(text) if text.isascii() else sum(1 + (ord(char) > 0x52F and char not in "…−") for char in text)


def cells_in(room: float, font_size: float) -> int:
    return int(room / _PITCH / font_size)


def _shared(cells: int, names: Counter[int], phrases: Counter[int]) -> tuple[int, int]:
    """Widths for the two columns of text, such that the fewest rows need a second line."""

    def overflowing(name: int) -> int:
        columns = ((names, name), (phrases, cells - name))
        return sum(rows for lengths, width in columns for length, rows in lengths.items() if length > width)

    longest = cells - min(_NARROWEST_TEXT, max(phrases))
    name = min((length for length in names if length <= longest), key=overflowing, default=longest)
    return name, min(max(phrases), cells - name)


class Listing:
    """Each row is a name and then figures, but for the column `phrase`, which holds words and may wrap.

    Only those two may hold a user's text. A tab follows a name that may need another font, so that it cannot move the
    figures. A long name gets a line to itself. With no `heads`, there is no line of heads.
    """

    def __init__(
        self, heads: Sequence[str], rows: Sequence[Sequence[str]], room: float, phrase: int | None = 1
    ) -> None:
        self.room = room
        self._rows = rows
        self._phrase = phrase
        columns = list(zip(heads, *rows) if heads else zip(*rows))
        widths = [0 if index in (0, phrase) else max(map(len, column)) for index, column in enumerate(columns)]
        gaps = len(columns) - 1
        fixed = sum(widths) + _GAP * gaps + 1
        names, phrases = (
            Counter(map(cells_wide, columns[0])),
            Counter(map(cells_wide, columns[phrase]) if phrase else [0]),
        )
        text_cells = max(cells_in(room, _SMALLEST_FONT) - fixed, _NARROWEST_TEXT * (2 if phrase else 1))
        name_width, phrase_width = _shared(text_cells, names, phrases)
        needed = name_width + phrase_width + fixed
        self.font_size = min(_LARGEST_FONT, int(100 * room / _PITCH / needed) / 100)
        self._cells = cells_in(room, self.font_size) - 1

        spare = max(self._cells + 1 - needed, 0)
        self._gap = min(_GAP + spare // gaps, _WIDEST_GAP if phrase else 2 * _WIDEST_GAP)
        spare -= (self._gap - _GAP) * gaps
        if phrase:
            widths[phrase] = phrase_width + spare - spare // 2
        widths[0] = name_width + (spare // 2 if phrase else spare)
        self._widths = widths
        self._starts = [sum(widths[:index]) + self._gap * index for index in range(len(widths))]
        self.tab = self._starts[1]
        self.head = "\n".join(self.lines(heads)) if heads else ""

    def column(self, index: int) -> ColumnEdges:
        start, cell = self._starts[index], self.font_size * _PITCH
        return ColumnEdges(start * cell, (start + self._widths[index]) * cell)

    def lines(self, row: Sequence[str]) -> list[str]:
        name, *cells = map(str.rjust, row, [0, *self._widths[1:]])
        overflow: list[str] = []
        if at := self._phrase:
            phrase, width = row[at], self._widths[at]
            first, *rest = (
                wrap(phrase, width * len(phrase) // wide) if (wide := cells_wide(phrase)) > width else [phrase]
            )
            cells[at - 1] = first + " " * (width - cells_wide(first))
            overflow = [" " * self._starts[at] + more for more in rest]
        own_lines = list(self._broken(name)) if cells_wide(name) > self._widths[0] else []
        start = "" if own_lines else name
        start += " " * (self._widths[0] - cells_wide(start)) + (" " * self._gap if start.isascii() else "\t")
        return [*own_lines, (start + (" " * self._gap).join(cells)).rstrip(), *overflow]

    def sheet(
        self, shaded: Sequence[int] = (), paint: Painter | None = None, together: int = _ROWS_TOGETHER
    ) -> "Sheet":
        """All the rows, with a rule under each, and a band behind the columns `shaded`."""
        strips = []
        for first in range(0, len(self._rows), together):
            texts = [self.lines(row) for row in self._rows[first : first + together]]
            edges = list(accumulate((LINE * len(lines) for lines in texts), initial=0.0))
            drawing = Drawing(self.room, edges[-1])
            for left, right in map(self.column, shaded):
                drawing.box("band", left - 3, 0, right + 2, drawing.height)
            for index, (top, bottom) in enumerate(pairwise(edges), first):
                if paint:
                    paint(drawing, index, top, bottom)
            drawing.add("grid", "".join(f"M0 {bottom - 0.3:g}H{self.room}" for bottom in edges[1:]))
            strips.append(Strip("\n".join(line for lines in texts for line in lines), drawing))
        return Sheet(self, strips)

    def _broken(self, name: str) -> Iterator[str]:
        start, used = 0, 0
        for index, char in enumerate(name):
            if (used := used + cells_wide(char)) > self._cells:
                yield name[start:index]
                start, used = index, cells_wide(char)
        yield name[start:]


class Sheet(NamedTuple):
    """What a template needs to set a listing."""

    listing: Listing
    strips: list[Strip]
    indent: float = 0  # room for what is drawn to the left of the lines

    @property
    def style(self) -> str:
        """Only what differs from the stylesheet, since WeasyPrint shares no work between elements that have a style."""
        listing = self.listing
        parts = [
            f"font-size:{listing.font_size}pt" * (listing.font_size != _LARGEST_FONT),
            f"tab-size:{listing.tab}" * any("\t" in strip.text for strip in self.strips),
            f"width:{listing.room}pt" * bool(self.indent),
        ]
        return ";".join(filter(None, parts))


def tabbed(texts: Iterable[str]) -> str:
    """Short texts as three columns: each wrapped to a third of the page, with tabs between."""
    lines = zip_longest(*(wrap(text, _THIRD) for text in texts), fillvalue="")
    return "\n".join("\t".join(line).rstrip() for line in lines)
