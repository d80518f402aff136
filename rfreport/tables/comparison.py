"""The table of `rfreport compare`: one row for each network and jump. Like the summary, it always has three axes."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from rfreport.config.selection import needed_by, only
from rfreport.geometry.strides import stage_outputs
from rfreport.geometry.trace import Trace
from rfreport.network.base import total
from rfreport.readers.assemble import assemble
from rfreport.readers.design import Design
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate
from rfreport.tables.layers import BY_FIGURE, LayerRow

if TYPE_CHECKING:
    import pandas as pd


class StrideRow(NamedTuple):
    network: str
    trace: Trace
    output: LayerRow | None = None  # of the stage; None if no layer of the network has a field
    params: int | None = None
    macs: int | None = None


def stride_rows(name: str, design: Design, trace: Trace) -> list[StrideRow]:
    rows = [
        StrideRow(name, trace, LayerRow(trace, node), *_costs_through(node.name, design, trace))
        for node in stage_outputs(trace)
    ]
    return rows or [StrideRow(name, trace)]


def _costs_through(layer: str, design: Design, trace: Trace) -> tuple[int | None, int | None]:
    """The parameters and the MACs of all that a layer needs."""
    spec = design.spec(trace.size)
    needed = needed_by(spec, [layer])
    nodes = [node for node in trace.layers if node.name in needed]
    if any(node.layer.shares and node.layer.shares not in needed for node in nodes):
        # The layer that counts those weights is not needed. Cutting the network passes them on.
        part = replace(only(spec, needed), outputs={})
        nodes = Trace(assemble(part, design.dims, design.channels, design.framework), trace.size).layers
    return total(*(node.step.params for node in nodes)), total(*(node.step.macs for node in nodes))


def _of_output(figure: str, meaning: str) -> Column[StrideRow]:
    """A column of layers.csv, at the stage's output."""
    column = BY_FIGURE[figure]

    def value(row: StrideRow) -> Any:
        cells = column.value(row.output) if row.output else None
        return (None, None, None, *(cells or ()))[-3:] if column.has_axes else cells

    return Column(column.name, column.kind, meaning, value)


COLUMNS: tuple[Column[StrideRow], ...] = (
    Column(
        "network",
        "text",
        "The network's name, with as much of its path as is needed to tell it from the others",
        attrgetter("network"),
    ),
    _of_output("layer", "The last layer at this jump that every path passes through, or else the last at this jump"),
    _of_output("jump", "The layer's jump"),
    _of_output("rf", "Its receptive field"),
    _of_output("channels", "Its output channels"),
    Column(
        "params",
        "count",
        "The parameters of the layer and all the layers that it needs. Shared weights count once",
        attrgetter("params"),
    ),
    Column("macs", "count", "The MACs of the same layers", attrgetter("macs")),
    Column("input", "text", "The input size", attrgetter("trace.label")),
    _of_output("out", "The layer's output size"),
    _of_output("rf_upper_bound", "Whether its field is only an upper bound"),
    _of_output("global_context", "Whether it also reads with no limit on distance"),
)


def comparison_table(rows: Sequence[StrideRow]) -> "pd.DataFrame":
    return tabulate(COLUMNS, rows, dims=3)
