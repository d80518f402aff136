"""How a column is declared. The CSVs, the DataFrames, `expect`, the diff and the docs all follow from this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from rfreport.network.graph import AXES

Cell = str | int | float | bool | None  # None: unknown
Subject = TypeVar("Subject", contravariant=True)  # what one row is about


@dataclass(frozen=True)
class Column(Generic[Subject]):
    """One figure of a table. A name that ends in `_*` stands for one column on each axis.

    `value` gives a row's cell, or None if it is unknown. For a figure with axes it gives a cell for each.

    `expect` makes the figure a key of `expect`, and says what that key means without a `layer`: nothing (`layer`),
    the figure at each head (`head`), or its sum over all layers (`total`). A figure of the `network` takes no
    `layer`.

    `role` is its part in a diff. A `key` identifies the row. A `cause` is declared, so a change of it is an edit. An
    `effect` is worked out. A `cost` is an effect that is summed over layers. With no role it is not compared. The diff
    calls the figure `label`, and leaves it out of its summary of a layer in which one of `implied_by` moved too.
    """

    name: str
    kind: Literal["text", "count", "real", "flag"]
    meaning: str  # as docs/columns.md gives it
    value: Callable[[Subject], Any]
    expect: Literal["layer", "head", "total", "network"] | None = None
    role: Literal["key", "cause", "effect", "cost"] | None = "effect"
    label: str = ""
    implied_by: tuple[str, ...] = ()

    @property
    def figure(self) -> str:
        """The name without an axis."""
        return self.name.removesuffix("_*")

    @property
    def has_axes(self) -> bool:
        return self.name.endswith("_*")

    def names(self, dims: int) -> list[str]:
        """Its headings in a table of a network with this many axes."""
        if self.has_axes:
            return [f"{self.figure}_{axis}" for axis in AXES[dims]]
        return [self.name]


def kinds(columns: Iterable[Column[Any]], dims: int = 3) -> dict[str, str]:
    """Each heading, and the kind of its cells."""
    return {name: column.kind for column in columns for name in column.names(dims)}
