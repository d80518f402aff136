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


@lru_cache(maxsize=256)
def _jumps(field: Field) -> tuple[float | None, ...]:
    jumps = [span.jump for span in field]
    return tuple([jump if jump is None or isinstance(jump, int) else float(jump) for jump in jumps])


@lru_cache(maxsize=256)
def _largest(field: Field) -> tuple[int, ...]:
    return tuple([span.rf for span in field])


@lru_cache(maxsize=256)
def _smallest(field: Field) -> tuple[int, ...]:
    return tuple([span.rf_min for span in field])


def _shortest_field(row: LayerRow) -> tuple[int, ...] | None:
    shortest = row.field and row.trace.shortest_fields.get(row.layer.name)
    return _largest(shortest) if shortest else None


def _is_upper_bound(row: LayerRow) -> bool | None:
    if row.layer.name in row.trace.upper_bounds and row.node.local:
        return True
    return False if row.field else None


COLUMNS: tuple[Column[LayerRow], ...] = (
    Column("input", "text", "The input size, such as `224x224`", attrgetter("trace.label"), role="key"),
    Column("layer", "text", "The layer's name", attrgetter("layer.name"), role="key"),
    Column("type", "text", "The layer's type, as in a config", attrgetter("layer.type"), role="cause"),
    Column(
        "sources",
        "text",
        "The layers that it reads (its `from`), separated by spaces. A name with a space is in double quotes",
        lambda row: " ".join(map(quoted, row.layer.sources)),
        role="cause",
    ),
    Column(
        "channels", "count", "The number of output channels", attrgetter("node.step.shape.channels"), expect="layer"
    ),
    Column(
        "kernel_*",
        "count",
        "The kernel size, as declared",
        lambda row: row.window and row.window.kernel,
        expect="layer",
        role="cause",
    ),
    Column(
        "stride_*",
        "count",
        "The stride, as declared",
        lambda row: row.window and row.window.stride,
        expect="layer",
        role="cause",
    ),
    Column(
        "dilation_*",
        "count",
        "The dilation, as declared",
        lambda row: row.window and row.window.dilation,
        expect="layer",
        role="cause",
    ),
    Column(
        "options",
        "text",
        "The layer's other declared keys, sorted. A diff uses them to tell an edit from its effects",
        lambda row: options_text(options(row.layer)),
        role="cause",
    ),
    Column(
        "pad_before_*",
        "count",
        "The padding at the start of the axis, at this input size. For a `deconv`, it is the number of samples "
        "cropped. For a `crop`, it is negative",
        lambda row: row.padded_axes and [axis.before for axis in row.padded_axes],
        expect="layer",
        label="padding before",
    ),
    Column(
        "pad_after_*",
        "count",
        "The same for the end of the axis",
        lambda row: row.padded_axes and [axis.after for axis in row.padded_axes],
        expect="layer",
        label="padding after",
    ),
    Column("out_*", "count", "The output size", attrgetter("node.step.shape.size"), expect="head", label="output"),
    Column(
        "jump_*",
        "real",
        "The distance between neighbouring units, in input pixels. It can be a fraction after upsampling",
        lambda row: _jumps(row.field),
        expect="head",
    ),
    Column(
        "rf_*",
        "count",
        "The receptive field in input pixels, over all paths and as if the input had no borders. If it differs from "
        "unit to unit, this is the largest",
        lambda row: _largest(row.field),
        expect="head",
        label="field",
    ),
    Column(
        "rf_min_*",
        "count",
        "The smallest field of any unit",
        lambda row: _smallest(row.field),
        expect="head",
        label="smallest field",
        implied_by=("rf",),
    ),
    Column(
        "rf_shortest_*",
        "count",
        "The field along the shortest path from the input, such as through a ResNet's shortcuts",
        _shortest_field,
        expect="head",
        label="shortest-path field",
        implied_by=("rf", "jump"),
    ),
    Column(
        "start_*",
        "real",
        "The centre of unit 0's field. Pixel 0 has its centre at 0.5, and unit `i` at `start + i × jump`",
        lambda row: starts(row.field),
        expect="head",
    ),
    Column(
        "global_context",
        "flag",
        "Whether the layer also reads with no limit on distance, as through global pooling or an LSTM. `rf` leaves "
        "that out",
        attrgetter("node.global_context"),
        expect="head",
        label="global context",
    ),
    Column(
        "activations",
        "count",
        "The number of values in the layer's output, for a batch of 1",
        lambda row: product(row.node.channels, row.node.step.shape.positions),
        expect="total",
        implied_by=("out", "channels"),
    ),
    Column(
        "params",
        "count",
        "The number of learnable parameters",
        attrgetter("node.step.params"),
        expect="total",
        role="cost",
        label="parameters",
    ),
    Column(
        "macs",
        "count",
        "The multiply-accumulates in convolutions and matrix products, for a batch of 1 and without the bias. A "
        "`deconv` costs its weights times its input positions",
        attrgetter("node.step.macs"),
        expect="total",
        role="cost",
        label="MACs",
    ),
    Column(
        "rf_upper_bound",
        "flag",
        "Whether a unit may read less than `rf` and `locate` say. This happens after a `split` or `pixelshuffle` of "
        "channels whose fields differ, and after a layer whose reach is not known",
        _is_upper_bound,
        expect="head",
        label="field is an upper bound",
        implied_by=("rf",),
    ),
    Column(
        "local",
        "flag",
        "Whether the layer has a local field. If its size is unknown, whether it could have one. This decides which "
        "layers are heads",
        attrgetter("node.local"),
        role=None,
    ),
    Column(
        "context",
        "text",
        "Where the layer reads with no limit. `whole` is the whole input. `behind` and `ahead` are one side of the "
        "last axis. Otherwise it names axes: `w` is a row, `h w` is a cross, and `h:behind` is one side of `h`",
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
