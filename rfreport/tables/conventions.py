"""conventions.csv and ports.csv: the check of one framework's rules against another's."""

from collections.abc import Iterable

from rfreport.geometry.ports import Port, compare, fix
from rfreport.geometry.trace import Trace
from rfreport.network.conventions import is_portable
from rfreport.tables import cells
from rfreport.tables.table import Column, Row, Table, on_axes

CONVENTION_COLUMNS = (
    cells.INPUT,
    cells.LAYER,
    Column("in_*", "count", "The size that the layer really gets"),
    cells.OUT,
    Column("floor_*", "count", "Its size by the floor formula"),
    Column("caffe_*", "count", "Its size in real Caffe"),
    Column("same_*", "count", "Its size under SAME"),
    Column("valid_*", "count", "Its size under VALID"),
    Column("same_shift_*", "count", "How many samples later SAME's first window starts"),
    Column("tensorflow", "text", "The padding that reproduces it: `same`, `valid`, `either` or `explicit`"),
    Column("fix", "text", "For `explicit`: the padding to insert, before and after on each axis"),
)
PORT_COLUMNS = (
    cells.INPUT,
    Column("convention", "text", "`floor`, `caffe`, `tf_same`, `tf_valid` or `tf_port`"),
    cells.LAYER,
    cells.OUT,
    cells.START,
    Column("shift_*", "real", "Input pixels by which it moves, against the network as declared"),
    Column("verdict", "text", "`match`, `shifted`, `resized` or `fails`"),
)


def conventions_table(trace: Trace) -> Table:
    dims = trace.network.dims
    empty, columns = (None,) * dims, on_axes(CONVENTION_COLUMNS, dims)
    rows: list[Row] = []
    for node in trace.layers:
        op, source = node.layer.op, trace.nodes[node.layer.sources[0]].size
        if not is_portable(op):
            continue
        row: Row = (trace.label, node.name)
        if source:
            found = compare(op, source)
            sizes = [length for size in found.sizes.values() for length in size]
            row += (*source, *(node.size or empty), *sizes, *(found.same_shift or empty), found.tensorflow)
            row += (fix(op, node.layer.type, found),)
        rows.append(row + (None,) * (len(columns) - len(row)))
    return Table(columns, rows)


def ports_table(trace: Trace, ports: Iterable[Port]) -> Table:
    empty = (None,) * trace.network.dims
    rows: list[Row] = [
        (
            trace.label,
            port.convention,
            name,
            *(node.step.shape.size or empty),
            *(cells.starts(field) if field else empty),
            *(shift or empty),
            verdict,
        )
        for port in ports
        for name, (node, field, shift, verdict) in port.outcomes.items()
    ]
    return Table(on_axes(PORT_COLUMNS, trace.network.dims), rows)
