"""variants.csv: one row for each variant of a sweep, input size and head."""

import re
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.tables import summary
from rfreport.tables.column import Cell, Column, kinds
from rfreport.tables.pareto import unbeaten
from rfreport.text import number, printable

if TYPE_CHECKING:
    import pandas as pd

_DECIMAL = re.compile(r"-?\d{1,15}(\.\d{1,15})?", re.ASCII)
SUMMARY_HEADINGS = list(kinds(summary.COLUMNS))


class VariantAtSize(NamedTuple):
    """What is kept of a variant at one input size."""

    label: str
    rows: list[tuple[Cell, ...]]  # of the summary, one for each head
    macs: int | None = None
    field: Size | None = None  # on each axis, the largest of any head; None if that of one is unknown
    is_upper_bound: bool = False


class Variant(NamedTuple):
    values: tuple[Cell, ...]  # of the swept parameters
    sizes: list[VariantAtSize]
    reason: str  # why it does not hold; empty if it does

    @property
    def holds(self) -> bool:
        return not self.reason


class VariantRow(NamedTuple):
    variant: Variant
    at: VariantAtSize
    pareto: bool | None


COLUMNS: tuple[Column[VariantRow], ...] = (
    Column(
        "holds",
        "flag",
        "Whether the variant fits and meets every `expect`, at all of its sizes. All its rows agree",
        attrgetter("variant.holds"),
    ),
    Column(
        "pareto",
        "flag",
        "Whether it is on the [Pareto front](sweeps.md#the-pareto-front) at this size",
        attrgetter("pareto"),
    ),
    Column("reason", "text", "The first reason found why it does not hold", lambda row: row.variant.reason or None),
)
HEADINGS = [*SUMMARY_HEADINGS, *kinds(COLUMNS)]  # those that follow the swept parameters


def value_cell(value: Any) -> Cell:
    """A parameter's value as it is written, and as a number where that is spelled the same."""
    if isinstance(value, str) and (match := _DECIMAL.fullmatch(value)):
        figure = float(value) if match[1] else int(value)
        if number(figure) == value:
            return figure
    return printable(_spelled(value))


def _spelled(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_spelled(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else str(value)


def measured(network: str, trace: Trace) -> VariantAtSize:
    rows = []
    for head in summary.head_rows(network, trace):
        cells: list[Cell] = []
        for column in summary.COLUMNS:
            cells += column.value(head) if column.has_axes else [column.value(head)]
        rows.append(tuple(cells))
    fields = [[span.rf for span in head.field] for head in trace.heads if head.field]
    if len(fields) < len(trace.heads):
        return VariantAtSize(trace.label, rows, trace.macs)
    is_upper_bound = any(head.node.name in trace.upper_bounds for head in trace.heads)
    return VariantAtSize(trace.label, rows, trace.macs, tuple(map(max, zip(*fields))), is_upper_bound)


def unmeasured(network: str, label: str) -> VariantAtSize:
    """Of a variant whose values describe no network."""
    known = {"network": network, "input": label}
    return VariantAtSize(label, [tuple(map(known.get, SUMMARY_HEADINGS))])


def ranked(variants: Iterable[Variant]) -> list[VariantRow]:
    """Each variant at each size. One that holds, but whose MACs or field are unknown, is neither on a front nor off."""
    rows = [VariantRow(variant, at, None if variant.holds else False) for variant in variants for at in variant.sizes]
    by_size: dict[str, dict[int, tuple[int, Size]]] = {}
    for index, (variant, at, _) in enumerate(rows):
        if variant.holds and at.macs is not None and at.field:
            by_size.setdefault(at.label, {})[index] = at.macs, at.field
    for offers in by_size.values():
        for index, is_best in zip(offers, unbeaten(list(offers.values()))):
            rows[index] = rows[index]._replace(pareto=is_best)
    return rows


def variants_table(names: Iterable[str], rows: Sequence[VariantRow]) -> "pd.DataFrame":
    import pandas as pd

    cells = [
        (*row.variant.values, *of_head, *(column.value(row) for column in COLUMNS))
        for row in rows
        for of_head in row.at.rows
    ]
    return pd.DataFrame(cells, columns=[*names, *HEADINGS], dtype=object)
