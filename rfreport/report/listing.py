"""A long table as lines of fixed-pitch text, which a PDF lays out ten times as fast as cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import NamedTuple

_PITCH = 0.603  # of the font size, in DejaVu Sans Mono and its likes
_LARGEST_FONT, _SMALLEST_FONT = 7.8, 6.0
_GAP, _WIDEST_GAP = 2, 5
_NARROWEST_TEXT = 14


class ListingHead(NamedTuple):
    text: str
    left: float  # in points
    width: float
    flush_right: bool


def cells_wide(text: str) -> int:
    """Past the European alphabets, a character may come from another font, and is given two cells."""
    return len(text) if text.isascii() else sum(1 + (ord(char) > 0x52F) for char in text)


def _shared(cells: int, names: Counter[int], phrases: Counter[int]) -> tuple[int, int]:
    """Widths for the two columns of text, such that the fewest rows need a second line."""

    def overflowing(name: int) -> int:
        columns = ((names, name), (phrases, cells - name))
        return sum(rows for lengths, width in columns for length, rows in lengths.items() if length > width)

    name = min((length for length in names if length <= cells - _NARROWEST_TEXT), key=overflowing)
    return name, min(max(phrases), cells - name)


class Listing:
    """Each row is a name, a phrase, and then figures. Only the name may hold a user's text.

    A tab follows a name that may need another font, so that it cannot move the figures.
    A long name gets a line to itself.
    """

    def __init__(self, heads: Sequence[str], rows: Sequence[Sequence[str]], room: float) -> None:
        names, phrases = (Counter(cells_wide(row[column]) for row in (heads, *rows)) for column in (0, 1))
        figures = [max(map(len, column)) for column in zip(heads, *rows)][2:]
        fixed = sum(figures) + _GAP * (len(heads) - 1) + 1
        name, phrase = _shared(max(int(room / _PITCH / _SMALLEST_FONT) - fixed, 2 * _NARROWEST_TEXT), names, phrases)
        needed = name + phrase + fixed
        self.font_size = int(100 * min(_LARGEST_FONT, room / _PITCH / needed)) / 100
        self._cell = self.font_size * _PITCH
        self._cells = int(room / self._cell) - 1
        spare = max(self._cells + 1 - needed, 0)
        self._gap = min(_GAP + spare // (len(heads) - 1), _WIDEST_GAP)
        spare -= (self._gap - _GAP) * (len(heads) - 1)
        self._widths = [name + spare // 2, phrase + spare - spare // 2, *figures]
        self.tab = self._widths[0] + self._gap
        self.heads = list(self._heads(heads))

    def _heads(self, heads: Sequence[str]) -> Iterator[ListingHead]:
        left = 0
        for index, (text, width) in enumerate(zip(heads, self._widths)):
            yield ListingHead(text, round(left * self._cell, 1), round(width * self._cell, 1), index > 1)
            left += width + self._gap

    def lines(self, row: Sequence[str]) -> list[str]:
        name, phrase, *figures = row
        name_width, phrase_width, *widths = self._widths
        own_lines = list(self._broken(name)) if cells_wide(name) > name_width else []
        first, *rest = wrap(phrase, phrase_width) if len(phrase) > phrase_width else [phrase]
        cells = (" " * self._gap).join([first.ljust(phrase_width), *map(str.rjust, figures, widths)])
        start = "" if own_lines else name
        start += " " * (name_width - cells_wide(start)) + (" " * self._gap if start.isascii() else "\t")
        return [*own_lines, start + cells.rstrip(), *(" " * self.tab + more for more in rest)]

    def _broken(self, name: str) -> Iterator[str]:
        start, used = 0, 0
        for index, char in enumerate(name):
            if (used := used + cells_wide(char)) > self._cells:
                yield name[start:index]
                start, used = index, cells_wide(char)
        yield name[start:]
