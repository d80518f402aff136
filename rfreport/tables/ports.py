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

_GRAVEST_FIRST = ("fails", "resized", "shifted", "repadded", None, "match")


class PortRow(Struct):
    input: str
    convention: str
    layer: str
    ported: PortedLayer


COLUMNS: tuple[Column[PortRow], ...] = (
    Column("input", "text", "The input size", attrgetter("input")),
    Column("convention", "text", "`floor`, `caffe`, `tf_same`, `tf_valid` or `tf_port`", attrgetter("convention")),
    Column("layer", "text", "The layer's name", attrgetter("layer")),
    Column("out_*", "count", "Its output size under that convention", attrgetter("ported.node.step.shape.size")),
    Column("start_*", "real", "Its `start` under that convention", lambda row: starts(row.ported.field)),
    Column(
        "shift_*",
        "real",
        "Input pixels by which `start` moves, against the network as declared",
        attrgetter("ported.shift"),
    ),
    Column(
        "verdict",
        "text",
        "`match`, `repadded` (zeros at the borders), `shifted`, `resized` (also where it fits only in the port) "
        "or `fails`; empty if unknown",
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


def gravest_verdicts(ports: "pd.DataFrame", layers: "pd.DataFrame", convention: str) -> dict[str, str | None]:
    """One convention's verdict on the whole network, by input size. None is unknown."""
    ported = ports[ports["convention"] == convention]
    joined = ported.merge(layers[["input", "layer", "out_w"]], on=["input", "layer"], suffixes=("", "_declared"))
    # A layer that fails as declared too says nothing of the port.
    verdicts = joined["verdict"].where(joined["out_w"].notna() | joined["out_w_declared"].notna(), None)
    ranks = verdicts.map(_GRAVEST_FIRST.index).groupby(joined["input"], sort=False).min()
    return {str(size): _GRAVEST_FIRST[rank] for size, rank in ranks.items()}
