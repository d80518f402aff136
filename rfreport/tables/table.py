"""A table of exact values, which becomes a DataFrame, or a CSV that never loses a digit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from rfreport.network.graph import AXES

if TYPE_CHECKING:
    import pandas as pd

Cell = str | int | float | bool | None  # None: unknown
Row = tuple[Cell, ...]
Kind = Literal["text", "count", "real", "flag"]


class Column(NamedTuple):
    name: str  # ending in `_*` for one column on each axis
    kind: Kind
    meaning: str


def on_axes(columns: Iterable[Column], dims: int) -> tuple[Column, ...]:
    return tuple(
        column._replace(name=column.name.replace("*", axis))
        for column in columns
        for axis in (AXES[dims] if column.name.endswith("*") else "-")
    )


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: list[Row]

    @classmethod
    def stacked(cls, tables: Sequence["Table"]) -> "Table":
        return cls(tables[0].columns, [row for table in tables for row in table.rows])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def records(self) -> list[dict[str, Cell]]:
        names = self.names
        return [dict(zip(names, row)) for row in self.rows]

    def by_column(self) -> Iterable[tuple[Column, Sequence[Any]]]:
        return zip(self.columns, zip(*self.rows) if self.rows else [()] * len(self.columns))

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({column.name: _array(column.kind, cells) for column, cells in self.by_column()}, copy=False)


def _array(kind: Kind, cells: Sequence[Any]) -> Any:
    import numpy as np
    import pandas as pd

    if kind == "text":
        return np.array([cell or "" for cell in cells], dtype=object)
    # Filling and masking here is many times as fast as letting pandas look for the gaps.
    missing, filled = np.array([cell is None for cell in cells], dtype=bool), [cell or 0 for cell in cells]
    if kind == "real":
        return pd.arrays.FloatingArray(np.array(filled, dtype=np.float64), missing)
    if kind == "flag":
        return pd.arrays.BooleanArray(np.array(filled, dtype=bool), missing)
    try:
        return pd.arrays.IntegerArray(np.array(filled, dtype=np.int64), missing)
    except OverflowError:
        return np.array([pd.NA if cell is None else cell for cell in cells], dtype=object)
