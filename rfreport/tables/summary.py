"""summary.csv: each network's headline figures."""

from rfreport.geometry.trace import Trace
from rfreport.tables import cells
from rfreport.tables.table import Column, Row, Table, on_axes

COLUMNS = on_axes(
    (
        Column("network", "text", "The report's name"),
        cells.INPUT,
        Column("output", "text", "One of the network's outputs"),
        cells.OUT,
        cells.JUMP,
        cells.RF,
        cells.PARAMS,
        cells.MACS,
        Column("layer", "text", "That output's last layer with a local field, whose size, jump and field these are"),
    ),
    dims=3,
)


def summary_table(name: str, trace: Trace) -> Table:
    def on_three_axes(figures: Row | None) -> Row:
        return (None, None, None, *(figures or ()))[-3:]

    rows: list[Row] = [
        (
            name,
            trace.label,
            output,
            *on_three_axes(node.size),
            *on_three_axes(cells.jumps(field or ())),
            *on_three_axes(cells.extents(field or ())),
            trace.params,
            trace.macs,
            node.name,
        )
        for output, node, field in trace.heads
    ]
    return Table(COLUMNS, rows)
