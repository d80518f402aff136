"""The columns and exact values by which sortable.js sorts and filters a table. query.js reads the values."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, SupportsFloat

from rfreport.geometry.fields import Field
from rfreport.tables.advice import Ruler

_LARGEST_EXACT = 2**53  # in JavaScript's numbers
Value = Any  # plain JSON


class SortableColumn(NamedTuple):
    key: str  # its name in a filter and in the address
    head: str = ""  # without one it is not shown, and comes after those that are
    kind: Literal["figure", "text", "flag", "either"] = "figure"
    unit: str = ""  # that a limit may end in
    also: tuple[str, ...] = ()  # other names in a filter
    main: bool = False  # comes first on a phone
    searched: bool = False  # a filter's words are looked for in it
    order: tuple[str, ...] = ()  # the keys to sort by, if not its own
    hint: str = ""


OUTPUT = SortableColumn("output", "Output", also=("out",))
JUMP = SortableColumn("jump", "Jump")
FIELD = SortableColumn("field", "Field", unit="px", also=("rf",), main=True)
PARAMS = SortableColumn("params", "Params", also=("parameters",), main=True)
MACS = SortableColumn("macs", "MACs", main=True)
WORDS = SortableColumn("", kind="text", searched=True)


def described(columns: Iterable[SortableColumn]) -> list[dict[str, Any]]:
    return [column._asdict() for column in columns]


def exact(figure: SupportsFloat | None) -> Value:
    """A number, or its digits where a number would not hold it."""
    if isinstance(figure, int):
        return figure if abs(figure) < _LARGEST_EXACT else str(figure)
    return None if figure is None else float(figure)


def on_axes(figures: Iterable[SupportsFloat | None] | None) -> Value:
    """One value where the axes agree, else a list. A volume keeps its three."""
    values = [exact(figure) for figure in figures or ()]
    return values if len(set(values)) > 1 or len(values) == 3 else next(iter(values), None)


def at_most(value: Value, is_upper_bound: bool) -> Value:
    return {"high": value} if is_upper_bound and value is not None else value


def field_value(field: Field | None, is_upper_bound: bool) -> Value:
    """`{high, low}` where it varies by position: in the order in which the build's cache gives them back."""
    low, high = on_axes(span.rf_min for span in field or ()), on_axes(span.rf for span in field or ())
    return at_most(high, is_upper_bound) if is_upper_bound or low == high else {"high": high, "low": low}


def measure_value(lengths: Iterable[int | None], is_upper_bound: bool, ruler: Ruler) -> Value:
    """A field's lengths in the ruler's unit, without the noise of floating point."""
    measures = (length and round(length * step, 9) for length, step in zip(lengths, ruler.per_sample) if step)
    return at_most(on_axes(measures), is_upper_bound)


def measure_columns(unit: str) -> list[SortableColumn]:
    return [SortableColumn(unit, f"In {unit}", unit=unit)] if unit else []


def share_value(field: Field | None, is_upper_bound: bool, size: Sequence[int]) -> Value:
    """The largest field in percent of the input."""
    return at_most(on_axes(100 * span.rf / length for span, length in zip(field or (), size)), is_upper_bound)
