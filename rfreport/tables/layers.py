"""layers.csv: one row for each input size and layer."""

from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Windowed
from rfreport.network.base import product
from rfreport.network.resizing import Pad
from rfreport.network.windows import Window
from rfreport.tables import cells
from rfreport.tables.table import Column, Row, Table, on_axes
from rfreport.text import quoted

COLUMNS = (
    cells.INPUT,
    cells.LAYER,
    Column("type", "text", "The layer's type"),
    Column("sources", "text", "The layers that it reads, separated by spaces"),
    Column("channels", "count", "Output channels"),
    Column("kernel_*", "count", "Kernel size, as declared"),
    Column("stride_*", "count", "Stride, as declared"),
    Column("dilation_*", "count", "Dilation, as declared"),
    Column("options", "text", "Its other declared keys, sorted"),
    Column("pad_before_*", "count", "Padding before, at this size; cropped by a `deconv`; negative for a `crop`"),
    Column("pad_after_*", "count", "Padding after, likewise"),
    cells.OUT,
    cells.JUMP,
    cells.RF,
    Column("rf_min_*", "count", "The smallest field over positions"),
    Column("rf_shortest_*", "count", "The field by the shortest path"),
    cells.START,
    Column("global_context", "flag", "Whether it also sees the whole input, through global pooling or the like"),
    Column("activations", "count", "Values in its output, for one sample"),
    cells.PARAMS,
    cells.MACS,
    Column("rf_upper_bound", "flag", "Whether `rf` is only an upper bound, after a slice of unequal channels"),
)


def layers_table(trace: Trace) -> Table:
    return Table(on_axes(COLUMNS, trace.network.dims), [_row(trace, node) for node in trace.layers])


def _row(trace: Trace, node: Node) -> Row:
    layer, step, empty = node.layer, node.step, (None,) * trace.network.dims
    op, shape = layer.op, step.shape
    field, shortest = trace.fields.get(layer.name), trace.shortest_fields.get(layer.name)
    maps = step.edges[0].maps if step.edges and isinstance(op, Window | Pad) else ()
    windows = [axis for axis in maps if isinstance(axis, Windowed)]
    return (
        trace.label,
        layer.name,
        layer.type,
        " ".join(map(quoted, layer.sources)),
        shape.channels,
        *(op.kernel + op.stride + op.dilation if isinstance(op, Window) else empty * 3),
        layer.options,
        *([axis.before for axis in windows] or empty),
        *([axis.after for axis in windows] or empty),
        *(shape.size or empty),
        *(cells.jumps(field) + cells.extents(field) if field else empty * 2),
        *([span.rf_min for span in field] if field else empty),
        *(cells.extents(shortest) if shortest and field else empty),
        *(cells.starts(field) if field else empty),
        node.global_context,
        product(shape.channels, shape.positions),
        step.params,
        step.macs,
        layer.name in trace.upper_bounds if field else None,
    )
