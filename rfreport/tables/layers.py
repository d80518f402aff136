"""layers.csv: one row for each input size and layer. New columns go last."""

from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from rfreport.geometry.fields import Field
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Windowed
from rfreport.network.base import product
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate
from rfreport.tables.options import options, options_text
from rfreport.text import quoted

if TYPE_CHECKING:
    import pandas as pd


class LayerRow:
    """One layer at one input size."""

    def __init__(self, trace: Trace, node: Node) -> None:
        self.trace = trace
        self.node = node
        self.layer = node.layer
        self.field = trace.fields.get(node.layer.name) or ()
        op, edges = node.layer.op, node.step.edges
        self.window = op.window
        self.padded_axes: list[Windowed] = []
        if edges and (op.window or op.border_change):
            self.padded_axes = [axis.window for axis in edges[0].maps if axis.window]


@lru_cache(maxsize=256)  # pointwise layers and most ports repeat a field
def starts(field: Field | None) -> tuple[float | None, ...]:
    return tuple([None if (twice := span.twice_start) is None else float(twice / 2) for span in field or ()])


def _jumps(row: LayerRow) -> list[float | None]:
    jumps = [span.jump for span in row.field]
    return [jump if jump is None or isinstance(jump, int) else float(jump) for jump in jumps]


def _shortest_field(row: LayerRow) -> list[int] | None:
    shortest = row.field and row.trace.shortest_fields.get(row.layer.name)
    return [span.rf for span in shortest] if shortest else None


def _is_upper_bound(row: LayerRow) -> bool | None:
    if row.layer.name in row.trace.upper_bounds and row.node.local:
        return True
    return False if row.field else None


COLUMNS: tuple[Column[LayerRow], ...] = (
    Column("input", "text", "The input size, such as `224x224`", attrgetter("trace.label"), role="key"),
    Column("layer", "text", "The layer's name", attrgetter("layer.name"), role="key"),
    Column("type", "text", "Its type, as in a config", attrgetter("layer.type"), role="cause"),
    Column(
        "sources",
        "text",
        "Its `from`, separated by spaces; a name with a space is in double quotes",
        lambda row: " ".join(map(quoted, row.layer.sources)),
        role="cause",
    ),
    Column("channels", "count", "Output channels", attrgetter("node.step.shape.channels"), expect="layer"),
    Column(
        "kernel_*",
        "count",
        "Kernel size, as declared",
        lambda row: row.window and row.window.kernel,
        expect="layer",
        role="cause",
    ),
    Column(
        "stride_*",
        "count",
        "Stride, as declared",
        lambda row: row.window and row.window.stride,
        expect="layer",
        role="cause",
    ),
    Column(
        "dilation_*",
        "count",
        "Dilation, as declared",
        lambda row: row.window and row.window.dilation,
        expect="layer",
        role="cause",
    ),
    Column(
        "options",
        "text",
        "Its other declared keys, sorted, so that a diff can tell an edit from its effects",
        lambda row: options_text(options(row.layer)),
        role="cause",
    ),
    Column(
        "pad_before_*",
        "count",
        "Padding before, as resolved at this size. For a `deconv`, the samples cropped; for a `crop`, negative",
        lambda row: [axis.before for axis in row.padded_axes],
        expect="layer",
        label="padding before",
    ),
    Column(
        "pad_after_*",
        "count",
        "Padding after, likewise",
        lambda row: [axis.after for axis in row.padded_axes],
        expect="layer",
        label="padding after",
    ),
    Column("out_*", "count", "Output size", attrgetter("node.step.shape.size"), expect="head", label="output"),
    Column(
        "jump_*", "real", "Input pixels between neighbouring units; a fraction after upsampling", _jumps, expect="head"
    ),
    Column(
        "rf_*",
        "count",
        "Extent of a unit's field on a borderless input, over all paths; the largest, where it varies by position",
        lambda row: [span.rf for span in row.field],
        expect="head",
        label="field",
    ),
    Column(
        "rf_min_*",
        "count",
        "The smallest field over positions",
        lambda row: [span.rf_min for span in row.field],
        expect="head",
        label="smallest field",
        implied_by=("rf",),
    ),
    Column(
        "rf_shortest_*",
        "count",
        "The field by the shortest path",
        _shortest_field,
        expect="head",
        label="shortest-path field",
        implied_by=("rf", "jump"),
    ),
    Column(
        "start_*",
        "real",
        "Centre of unit 0's field, where pixel 0's centre is 0.5. Unit i is centred at `start + i × jump`",
        lambda row: starts(row.field),
        expect="head",
    ),
    Column(
        "global_context",
        "flag",
        "Whether the layer has context with no bound, as through global pooling or an LSTM. `rf` leaves that out",
        attrgetter("node.global_context"),
        expect="head",
        label="global context",
    ),
    Column(
        "activations",
        "count",
        "Values in its output, for one sample",
        lambda row: product(row.node.channels, row.node.step.shape.positions),
        expect="total",
        implied_by=("out", "channels"),
    ),
    Column(
        "params",
        "count",
        "Learnable values",
        attrgetter("node.step.params"),
        expect="total",
        role="cost",
        label="parameters",
    ),
    Column(
        "macs",
        "count",
        "Multiply-adds of one sample in convolutions and matrix products, bias not counted. "
        "A `deconv` costs weights × input positions",
        attrgetter("node.step.macs"),
        expect="total",
        role="cost",
        label="MACs",
    ),
    Column(
        "rf_upper_bound",
        "flag",
        "Whether a unit may read less than `rf` and `locate` say: after a `split` or `pixelshuffle` of channels whose "
        "fields differ, or a layer whose reach is not known",
        _is_upper_bound,
        expect="head",
        label="field is an upper bound",
        implied_by=("rf",),
    ),
    Column(
        "local",
        "flag",
        "Whether it has a local field, or may have one where its size is unknown. The heads are found by this",
        attrgetter("node.local"),
        role=None,
    ),
    Column(
        "context",
        "text",
        "Which context has no bound: `whole`; `behind` or `ahead` on the last axis; or the axes, as `w` for a row, "
        "`h w` for a cross, and `h:behind` for one side",
        lambda row: row.node.context or None,
        implied_by=("global_context",),
    ),
)
BY_FIGURE = {column.figure: column for column in COLUMNS}
COSTS = [column.name for column in COLUMNS if column.role == "cost"]


def figure_of(row: LayerRow, figure: str) -> tuple[Any, ...]:
    """One layer's cells of a figure, without a table: one for each axis, or a single one."""
    column = BY_FIGURE[figure]
    value = column.value(row)
    if not column.has_axes:
        return (value,)
    return tuple(value or [None] * row.trace.network.dims)


def layers_table(traces: Iterable[Trace], dims: int) -> "pd.DataFrame":
    return tabulate(COLUMNS, [LayerRow(trace, node) for trace in traces for node in trace.layers], dims)
