"""conventions.csv: each windowed layer alone, under each framework's rule."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import Struct

from rfreport.geometry.port_fixes import is_usual_exact, port_fix
from rfreport.geometry.ports import Comparison, compare
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.conventions import is_portable
from rfreport.network.windows import Framework, Window
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate

if TYPE_CHECKING:
    import pandas as pd


class WindowRow(Struct):
    """A windowed layer. Where the size of its source is unknown, so is the rest."""

    input: str
    node: Node
    source: Size | None = None
    found: Comparison | None = None
    fix: str | None = None
    pytorch_fix: str | None = None
    caffe_fix: str | None = None


def _size_by(convention: str, name: str, meaning: str) -> Column[WindowRow]:
    return Column(name, "count", meaning, lambda row: row.found and row.found.sizes[convention])


COLUMNS: tuple[Column[WindowRow], ...] = (
    Column("input", "text", "The input size", attrgetter("input")),
    Column("layer", "text", "The layer's name", attrgetter("node.layer.name")),
    Column("in_*", "count", "The size of the layer's own input", attrgetter("source")),
    Column("out_*", "count", "Its output size in the network as declared", attrgetter("node.step.shape.size")),
    _size_by("floor", "floor_*", "Its output size by the floor formula, or empty if it would not fit"),
    _size_by("caffe", "caffe_*", "Its output size in Caffe, or empty if it would not fit"),
    _size_by("tf_same", "same_*", "Its output size with SAME padding"),
    _size_by("tf_valid", "valid_*", "Its output size with VALID padding"),
    Column(
        "same_shift_*",
        "count",
        "How many samples later its first window would start with SAME padding",
        lambda row: row.found and row.found.same_shift,
    ),
    Column(
        "tensorflow",
        "text",
        "The TensorFlow padding that keeps its size and position: `same`, `valid`, `either`, or `explicit` if neither "
        "does",
        lambda row: row.found and row.found.tensorflow,
    ),
    Column("fix", "text", "For `explicit`, the padding to insert: `[before, after]` for each axis", attrgetter("fix")),
    Column(
        "pytorch_fix",
        "text",
        "How to write the layer in PyTorch, if the usual port is not exact",
        attrgetter("pytorch_fix"),
    ),
    Column("caffe_fix", "text", "The same for Caffe", attrgetter("caffe_fix")),
)


def conventions_table(traces: Iterable[Trace], dims: int) -> "pd.DataFrame":
    return tabulate(COLUMNS, [row for trace in traces for row in _rows(trace)], dims)


def _unusual(op: Window, source: Size, target: Framework) -> str | None:
    if is_usual_exact(op, source, target):
        return None
    fix = port_fix(op, source, target)
    return str(fix) if fix else None


def _rows(trace: Trace) -> Iterator[WindowRow]:
    for node in trace.layers:
        op = node.layer.op
        if not is_portable(op):
            continue
        if source := trace.nodes[node.layer.sources[0]].size:
            found = compare(op, source)
            fix = port_fix(op, source, "tensorflow") if found.tensorflow == "explicit" else None
            others = _unusual(op, source, "pytorch"), _unusual(op, source, "caffe")
            yield WindowRow(trace.label, node, source, found, fix.text if fix else None, *others)
        else:
            yield WindowRow(trace.label, node)
