"""One side of a comparison: a network's tables, wherever they came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from rfreport.diff.moves import Value
from rfreport.network.graph import AXES

Record = dict[Any, Any]


@dataclass(frozen=True)
class Snapshot:
    """What a source does not hold is None."""

    name: str
    layers: pd.DataFrame  # columns of layers.csv, possibly not all; exact Python values, and None for unknown
    findings: list[Record] | None = None
    summary: list[Record] | None = None
    settings: Mapping[str, Value] | None = None  # what is declared for the whole network

    @cached_property
    def sheets(self) -> dict[str, "Sheet"]:
        return {str(size): Sheet(str(size), rows) for size, rows in self.layers.groupby("input", sort=False)}

    @property
    def dims(self) -> int:
        return next(iter(self.sheets.values())).dims


class Sheet:
    """The layers at one input size, in network order."""

    def __init__(self, size: str, rows: pd.DataFrame) -> None:
        self.size = size
        self.lengths = tuple(map(int, size.split("x")))
        self.dims = len(self.lengths)
        self.rows = rows
        self.names: list[str] = rows["layer"].tolist()
        self._figures: dict[str, dict[str, Value]] = {}

    def columns(self, figure: str) -> list[str]:
        """Those that hold a figure: one, or one for each axis."""
        return [figure] if figure in self.rows else [f"{figure}_{axis}" for axis in AXES[self.dims]]

    def has(self, figure: str) -> bool:
        return any(column in self.rows for column in self.columns(figure))

    def __getitem__(self, figure: str) -> dict[str, Value]:
        """A figure of every layer, by name."""
        if figure not in self._figures:
            empty = [None] * len(self.names)
            cells = [self.rows[column].tolist() if column in self.rows else empty for column in self.columns(figure)]
            unknown = (None,) * len(cells)
            values = cells[0] if figure in self.rows else [None if axes == unknown else axes for axes in zip(*cells)]
            self._figures[figure] = dict(zip(self.names, values))
        return self._figures[figure]
