"""`show --table stream`: what each layer keeps between the chunks of a stream."""

from collections.abc import Iterable
from math import prod
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from rfreport.geometry.chunks import chunking
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.base import product, total
from rfreport.tables.column import Column
from rfreport.tables.frames import tabulate

if TYPE_CHECKING:
    import pandas as pd


class StreamRow(NamedTuple):
    size: str
    node: Node
    cache: int | None = None
    values: int | None = None
    note: str = ""


COLUMNS: tuple[Column[StreamRow], ...] = (
    Column("input", "text", "The input size", attrgetter("size")),
    Column("layer", "text", "The layer's name", attrgetter("node.name")),
    Column("type", "text", "The layer's type", attrgetter("node.layer.type")),
    Column(
        "cache",
        "count",
        "How many samples of its input it must keep between chunks. With several sources, the most for any one",
        attrgetter("cache"),
    ),
    Column(
        "cache_values",
        "count",
        "How many numbers it keeps in all: its state, and each source's samples times their channels and other axes",
        attrgetter("values"),
    ),
    Column(
        "note",
        "text",
        "What it keeps of each source, whether it has a state, or why `cache` is empty",
        attrgetter("note"),
    ),
)


def stream_table(traces: Iterable[Trace], axis: int, dims: int) -> "pd.DataFrame":
    return tabulate(COLUMNS, [_row(trace, node, axis) for trace in traces for node in trace.layers], dims)


def _row(trace: Trace, node: Node, axis: int) -> StreamRow:
    chunks, layer = trace.cached(chunking, axis), node.layer
    if reason := chunks.obstacles.get(node.name):
        return StreamRow(trace.label, node, note=reason)
    if node.name not in chunks.caches:
        return StreamRow(trace.label, node, 0, 0, "it does not read the stream")
    samples = chunks.caches[node.name].samples
    kept = [(source, count) for source, count in zip(layer.sources, samples) if count != 0]
    if endless := [source for source, count in kept if count is None]:
        return StreamRow(trace.label, node, note=f"all of the past of {', '.join(dict.fromkeys(endless))}")
    values = [product(count, trace.nodes[name].channels, _across(trace.nodes[name], axis)) for name, count in kept]
    notes = [f"{count} of {source}" for source, count in kept if len(layer.sources) > 1]
    if layer.op.carries_state and node.step.edges[0].maps[axis].unbounded[0]:
        values.append(product(layer.op.state_values, _across(node, axis)))
        notes.append("its state")
    return StreamRow(trace.label, node, max(count or 0 for count in samples), total(*values), ", ".join(notes))


def _across(node: Node, axis: int) -> int:
    """The positions of a map at one time."""
    return prod(length for other, length in enumerate(node.size or ()) if other != axis)
