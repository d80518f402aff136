"""Figures as a report spells them."""

import re
from collections.abc import Iterable, Sequence
from typing import SupportsFloat

from rfreport.geometry.fields import Field
from rfreport.network.base import Size
from rfreport.tables.advice import Ruler
from rfreport.text import once_or_by_axis, readable

UNKNOWN = "–"
_DIGIT, _GUTTER = 5.4, 7  # in points, in DejaVu Sans at the size of a PDF's tables
_ONE_FOR_ALL = re.compile(r"(?<![\dx,.-])-?\d[\d,.]*(?![\dx,.])")
_LONGEST_WORD, _FEW = 36, 5
_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def count(value: int | None) -> str:
    return UNKNOWN if value is None else f"{value:,}"


def on_axes(values: Iterable[SupportsFloat | None] | None) -> str:
    """One figure where the axes agree, else `480x640`. If one of them is rounded, a `~` leads them all."""
    values = list(values or ())
    figures = [figure(value) for value in values]
    if set(figures) <= {"?"}:
        return UNKNOWN
    if len(set(figures)) == 1:
        return figures[0]
    if any(text.startswith("~") for text in figures):
        figures = ["?" if value is None else f"{float(_two_places(float(value))):.12g}" for value in values]
        return "~" + once_or_by_axis(figures)
    return "x".join(text.replace(",", "") for text in figures)


def size_text(size: Sequence[SupportsFloat | None] | None) -> str:
    """A volume keeps all its axes, since `48` under `48x96x96` would read as the first of them."""
    text = on_axes(size)
    return in_full(text, 3) if size and len(size) == 3 else text


def in_full(text: str, dims: int) -> str:
    """Each figure that stands for all axes, written out: `2x2x2` for `2`."""
    return _ONE_FOR_ALL.sub(lambda match: "x".join([match[0].replace(",", "")] * dims), text)


def evened(column: Sequence[str], dims: int) -> list[str]:
    """A volume's column of figures: where one of them differs by axis, all give every axis."""
    is_mixed = dims == 3 and any("x" in text for text in column)
    return [in_full(text, dims) if is_mixed else text for text in column]


def figure(value: SupportsFloat | None) -> str:
    if value is None:
        return "?"
    real = float(value)
    if round(real, 4) == real:
        return readable(value)
    return f"~{_two_places(real)}"


def _two_places(real: float) -> str:
    """Of a small fraction, its first two digits."""
    return f"{real:.2f}" if abs(real) > 1 else f"{real:.2g}"


def rounded(value: float | None) -> str:
    """Three digits and a prefix: `25.6M`."""
    if value is None:
        return UNKNOWN
    for power, prefix in enumerate(_PREFIXES):
        if value < 999.5 * 1000**power:
            return f"{value / 1000**power:#.3g}".removesuffix(".") + prefix if power else str(value)
    return f"{value:.2e}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is only close to them."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:,.0%}"


def share_of_input(field: Field | None, size: Size) -> str:
    shares = [percent(span.rf / length) for span, length in zip(field or (), size)]
    return once_or_by_axis(shares, " x ") or UNKNOWN


def jump_text(field: Field | None) -> str:
    return on_axes(span.jump for span in field or ())


def field_text(field: Field | None, upper_bound: bool) -> str:
    """`427`; `188–204` where it varies by position; `≤427` where it is only an upper bound."""
    if not field:
        return UNKNOWN
    largest, smallest = on_axes(span.rf for span in field), on_axes(span.rf_min for span in field)
    if upper_bound or smallest == largest:
        return "≤" * upper_bound + largest
    both = f"{smallest}–{largest}"
    return in_full(both, len(field)) if "x" in both else both


def field_measure(field: Field | None, upper_bound: bool, ruler: Ruler) -> str:
    """The largest field as `191.9 ms` or `≤92x46x46 mm`; empty where the config gives no unit."""
    measure = ruler.in_units([span.rf for span in field or ()])
    return measure and "≤" * upper_bound + measure


def squeeze(rows: Iterable[Sequence[object]], room: float) -> float:
    """The share of the usual font size at which columns of figures, none of them wrapped, fit into `room` points."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    return min(round(room / sum(_DIGIT * max(width, 4) + _GUTTER for width in widths), 2), 1)


def shortened(name: str, longest: int) -> str:
    """Names differ most at their ends, so the middle gives way."""
    return name if len(name) <= longest else f"{name[: longest // 3]}…{name[longest // 3 + 1 - longest :]}"


def brief(text: str) -> str:
    """A sentence with its long names shortened."""
    return " ".join(shortened(word, _LONGEST_WORD) for word in text.split(" "))


def few(words: Sequence[str]) -> str:
    """`a, b, c, d and 60 more`"""
    if len(words) <= _FEW:
        return ", ".join(words)
    return f"{', '.join(words[: _FEW - 1])} and {len(words) - _FEW + 1:,} more"
