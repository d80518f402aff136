"""ports.csv: the whole network, run again under each convention."""

from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import Struct

from rfreport.geometry.ports import PortedLayer, all_ports
from rfreport.geometry.trace import Trace
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate
from rfreport.tables.layers import starts

if TYPE_CHECKING:
    import pandas as pd


class PortRow(Struct):
    input: str
    convention: str
    layer: str
    ported: PortedLayer


COLUMNS: tuple[Column[PortRow], ...] = (
    Column("input", "text", "The input size", attrgetter("input")),
    Column(
        "convention",
        "text",
        "`floor`, `caffe`, `tf_same`, `tf_valid` or `tf_port`. A TensorFlow network also has `torch_port` and "
        "`caffe_port`",
        attrgetter("convention"),
    ),
    Column("layer", "text", "The layer's name", attrgetter("layer")),
    Column("out_*", "count", "Its output size under that convention", attrgetter("ported.node.step.shape.size")),
    Column("start_*", "real", "Its `start` under that convention", lambda row: starts(row.ported.field)),
    Column(
        "shift_*",
        "real",
        "How far `start` has moved from the network as declared, in input pixels",
        attrgetter("ported.shift"),
    ),
    Column(
        "verdict",
        "text",
        "`match`, `repadded`, `shifted`, `resized` or `fails`. It is empty if unknown",
        attrgetter("ported.verdict"),
    ),
)


def ports_table(traces: Iterable[Trace], dims: int) -> "pd.DataFrame":
    rows = [
        PortRow(trace.label, convention, layer, ported)
        for trace in traces
        for convention, port in all_ports(trace).items()
        for layer, ported in port.outcomes.items()
    ]
    return tabulate(COLUMNS, rows, dims)
