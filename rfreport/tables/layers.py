"""layers.csv: one row for each input size and layer."""

from functools import cache, partial

from rfreport.geometry.fields import Field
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
    dims = trace.network.dims
    figures = cache(partial(_field_cells, dims))  # pointwise layers repeat the field of the layer before
    rows = [
        _row(trace, node, figures(trace.fields.get(node.name), trace.shortest_fields.get(node.name)))
        for node in trace.layers
    ]
    return Table(on_axes(COLUMNS, dims), rows)


def _field_cells(dims: int, field: Field | None, shortest: Field | None) -> Row:
    if not field:
        return (None,) * (5 * dims)
    by_shortest = cells.extents(shortest) if shortest else (None,) * dims
    return (*cells.jumps(field), *cells.extents(field), *(s.rf_min for s in field), *by_shortest, *cells.starts(field))


def _row(trace: Trace, node: Node, field_cells: Row) -> Row:
    layer, step, empty = node.layer, node.step, (None,) * trace.network.dims
    op, shape = layer.op, step.shape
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
        *field_cells,
        node.global_context,
        product(shape.channels, shape.positions),
        step.params,
        step.macs,
        layer.name in trace.upper_bounds if trace.fields.get(layer.name) else None,
    )
