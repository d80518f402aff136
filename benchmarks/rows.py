"""A measurement beside its baseline and its target, and the Markdown tables of them."""

from collections.abc import Iterable
from typing import NamedTuple


class Ratio(NamedTuple):
    text: str
    target: str
    holds: bool


def faster(ours: float, baseline: float, at_least: float | None = None) -> Ratio:
    ratio = baseline / ours
    return Ratio(f"{_rounded(ratio)}x as fast", f"{at_least}x or more" if at_least else "", ratio >= (at_least or 0))


def costlier(ours: float, baseline: float, at_most: float | None = None) -> Ratio:
    ratio = ours / baseline
    return Ratio(
        f"{_rounded(ratio)}x the cost", f"{at_most:.3g}x or less" if at_most else "", ratio <= (at_most or ratio)
    )


def _rounded(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"


class Row(NamedTuple):
    work: str
    ours: object
    baseline: str
    ratio: Ratio
    for_users: bool = False  # it goes into docs/performance.md
    release: str = ""  # the same ratio for the release, where that is not the baseline

    def __str__(self) -> str:
        target = self.ratio.target + " (missed)" * (not self.ratio.holds)
        cells = [self.work, self.ours, self.baseline, self.ratio.text, target]
        return _line(cells if self.for_users else [*cells, self.release])


def tables(rows: list[Row]) -> str:
    heads = ["Work", "rfreport", "Baseline", "Ratio", "Target"]
    missed = [row.work for row in rows if not row.ratio.holds]
    parts = [
        "For docs/performance.md:",
        _table(heads, (row for row in rows if row.for_users)),
        "The other rows:",
        _table([*heads, "Version 0.1.0"], (row for row in rows if not row.for_users)),
        f"Missed: {'; '.join(missed)}." if missed else "Every target holds.",
    ]
    return "\n\n".join(parts)


def _table(heads: list[str], rows: Iterable[Row]) -> str:
    return "\n".join([_line(heads), "|---" * len(heads) + "|", *map(str, rows)])


def _line(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
