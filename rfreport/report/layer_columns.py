"""The columns of the HTML's layer table, and the exact figures of a row."""

from rfreport.geometry.trace import Trace
from rfreport.report import sortable
from rfreport.report.outline import Row
from rfreport.report.sortable import SortableColumn, Value
from rfreport.tables.advice import Ruler
from rfreport.tables.layers import starts


def columns(unit: str) -> list[SortableColumn]:
    return [
        SortableColumn("layer", "Layer", "text", also=("name",), main=True, searched=True),
        SortableColumn("operation", "Operation", "text", searched=True),
        SortableColumn("channels", "Chan.", also=("chan", "chan.")),
        sortable.OUTPUT,
        sortable.JUMP,
        sortable.FIELD,
        *sortable.measure_columns(unit),
        SortableColumn("shortest", "Shortest", also=("rf_shortest",), hint="The field by the shortest path"),
        SortableColumn("start", "Start"),
        sortable.PARAMS,
        sortable.MACS,
        sortable.WORDS,
    ]


def row_figures(trace: Trace, row: Row, ruler: Ruler) -> list[Value]:
    """From `channels` to `macs`."""
    node = row.node
    field, is_upper_bound = trace.fields.get(node.name), node.name in trace.upper_bounds
    lengths = [span.rf for span in field or ()]
    shortest = field and trace.shortest_fields.get(node.name)
    return [
        sortable.exact(node.channels),
        None if node.step.misfit else sortable.on_axes(node.size),
        sortable.on_axes(span.jump for span in field or ()),
        sortable.field_value(field, is_upper_bound),
        *([sortable.measure_value(lengths, is_upper_bound, ruler)] if ruler.unit else []),
        sortable.on_axes(span.rf for span in shortest or ()),
        sortable.on_axes(starts(field)),
        sortable.exact(row.params),
        sortable.exact(row.macs),
    ]
