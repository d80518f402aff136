"""One figure before and after, and the words for it."""

from collections.abc import Callable, Sequence
from math import isclose
from typing import Any, NamedTuple

from rfreport.geometry.memory import MEMORY_FIGURES
from rfreport.tables.layers import COLUMNS, COSTS
from rfreport.text import by_axis, compact, in_bytes, readable

Value = Any  # a cell, or a tuple with one for each axis; None where it is unknown or not declared
_LABELS = {column.figure: column.label for column in COLUMNS if column.label}
_LABELS |= {figure: figure.replace("_", " in ") for figure in MEMORY_FIGURES}
_LONGEST_LISTING = 20
UNSET = "unset"  # what programs are told of a key that is left out


class Rounded(float):
    """A number whose last digits a spreadsheet dropped, as in `4.09E+09`."""

    margin: float


def same(before: Value, after: Value) -> bool:
    if isinstance(before, tuple) and isinstance(after, tuple):
        return len(before) == len(after) and all(map(same, before, after))
    kinds = {type(before), type(after)}
    if kinds == {int} or not kinds <= {int, float, Rounded}:
        return bool(before == after)
    # A CSV keeps 12 digits of a fraction, and a spreadsheet as few as 9.
    margin = max(getattr(before, "margin", 1e-9), getattr(after, "margin", 1e-9))
    return isclose(before, after, rel_tol=1e-9, abs_tol=margin)


class Move(NamedTuple):
    figure: str  # a column of layers.csv without its axis, or a declared key
    before: Value
    after: Value
    absent: str = "unknown"  # the word for None

    @property
    def label(self) -> str:
        return _LABELS.get(self.figure, self.figure)

    @property
    def known(self) -> bool:
        return self.before is not None and self.after is not None

    @property
    def moved(self) -> bool:
        return not same(self.before, self.after)

    @property
    def surely_moved(self) -> bool:
        """Whether it differs on an axis that both sides know."""
        axes = zip(self.before, self.after) if self.known and isinstance(self.before, tuple) else [self[1:3]]
        return any(None not in pair and not same(*pair) for pair in axes)

    @property
    def arrow(self) -> str:
        return self.worded(self.spelled)

    def worded(self, spell: Callable[[Value], str]) -> str:
        if self.moved:
            before, after = spell(self.before), spell(self.after)
            if before == after and self.figure in MEMORY_FIGURES:
                before, after = f"{self.before:,.0f} B", f"{self.after:,.0f} B"
            return f"{before} → {after}"
        return spell(self.after) + " (same)" * self.known

    @property
    def as_edit(self) -> str:
        """`stride 2 → 1`; in words where only one side has the key."""
        if self.absent != UNSET or self.known:
            return f"{self.figure} {self.arrow}"
        if self.after is None:
            return f"{self.figure} left out (was {self.spelled(self.before)})"
        return f"{self.figure} {self.spelled(self.after)} (was left out)"

    @property
    def growth(self) -> str:
        """` (+51.8%)` for a cost that moved."""
        if self.figure not in (*COSTS, *MEMORY_FIGURES) or not (self.known and self.moved and self.before):
            return ""
        percent = 100 * (self.after - self.before) / self.before
        return f" ({percent:+,.1f}%)" if abs(percent) >= 0.05 else ""

    def spelled(self, value: Value) -> str:
        if value is None or isinstance(value, str):
            return self.absent if value is None else value
        if self.figure in MEMORY_FIGURES:
            return in_bytes(value)
        if isinstance(value, tuple):
            is_volume = self.figure == "out" and len(value) == 3  # `48` would read as the first axis
            return by_axis(value) if is_volume else compact(value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"about {value:,.0f}" if isinstance(value, Rounded) else readable(value)


def listing(words: Sequence[str]) -> str:
    more = len(words) - _LONGEST_LISTING
    return ", ".join(words[:_LONGEST_LISTING]) + f" and {more:,} more" * (more > 0)
