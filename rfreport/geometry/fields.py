"""Nominal fields of all layers: spans carried forward through the graph."""

from functools import cache, partial

import numpy as np

from rfreport.geometry.shapes import Node, Nodes, local_edges
from rfreport.geometry.spans import PIXEL, Needed, Span, advance, union
from rfreport.geometry.steps import Edge
from rfreport.network.graph import INPUT
from rfreport.network.ops import Merge, Select
from rfreport.network.resizing import PixelShuffle

Field = tuple[Span, ...]  # one span for each axis
Fields = dict[str, Field | None]  # None: unknown. A layer with no local field on the origin is absent.
_FARTHEST_UNIT = 2**31


def carry(nodes: Nodes, origin: str = INPUT, shortest: bool = False) -> Fields:
    """Each layer's field on `origin`, over all paths or by the shortest."""
    dims = len(nodes[INPUT].size or ())
    fields: Fields = {origin: (PIXEL,) * dims}
    units_read = cache(partial(_units_read, nodes))
    name = origin  # `needed` reads the loop's current layer; few networks ever call it
    needed: list[Needed] = [partial(lambda axis: units_read(axis)[name], axis) for axis in range(dims)]
    for name, node in nodes.items():
        sources, edges = node.layer.sources, node.step.edges
        if name == origin:
            continue
        if not edges:
            if node.local and any(source in fields for source in sources):
                fields[name] = None
            continue
        branches = [
            fields[source] if edge.identity else _advance(fields[source], edge, needed)
            for source, edge in zip(sources, edges)
            if edge.local and source in fields
        ]
        if branches:
            fields[name] = branches[0] if len(branches) == 1 else _merge(branches, node, needed, shortest)
    return fields


def _advance(field: Field | None, edge: Edge, needed: list[Needed]) -> Field | None:
    return field and _known([*map(advance, field, edge.maps, needed)])


def _merge(branches: list[Field | None], node: Node, needed: list[Needed], shortest: bool) -> Field | None:
    known = [branch for branch in branches if branch]
    if len(known) < len(branches):
        return None
    if shortest:
        return tuple([min(spans, key=lambda span: span.rf or np.inf) for spans in zip(*known)])
    return _known([*map(union, zip(*known), node.size or (), needed)])


def _known(spans: list[Span | None]) -> Field | None:
    known = tuple([span for span in spans if span is not None])
    return known if len(known) == len(spans) else None


def _units_read(nodes: Nodes, axis: int) -> dict[str, range]:
    """For each layer: its own units, and those past its borders that later layers read."""
    ranges = {name: range(node.size[axis]) for name, node in nodes.items() if node.size}
    for name, node in reversed(nodes.items()):
        for source, edge in zip(node.layer.sources, node.step.edges):
            if edge.local:
                ends = np.array([ranges[name].start, ranges[name].stop - 1]).clip(-_FARTHEST_UNIT, _FARTHEST_UNIT)
                indices, _ = edge.maps[axis].taps(ends)
                own = ranges[source]
                ranges[source] = range(min(own.start, int(indices.min())), max(own.stop, int(indices.max()) + 1))
    return ranges


def upper_bounds(nodes: Nodes, fields: Fields) -> set[str]:
    """Layers whose field is only an upper bound: they depend on some of a map's channels, whose fields differ."""
    bounded: set[str] = set()
    if not any(isinstance(node.layer.op, Select | PixelShuffle) for node in nodes.values()):
        return bounded
    unequal: set[str] = set()
    for name, node in nodes.items():
        op, sources = node.layer.op, [source for source, _ in local_edges(nodes, node)]
        reads_unequal = not unequal.isdisjoint(sources)
        picks = isinstance(op, Select) or (isinstance(op, PixelShuffle) and not op.inverse)
        if (picks and reads_unequal) or not bounded.isdisjoint(sources):
            bounded.add(name)
        stacks = isinstance(op, Merge) and op.concatenates and len({fields.get(s) for s in node.layer.sources}) > 1
        if stacks or (isinstance(op, PixelShuffle) and op.inverse) or (reads_unequal and not op.mixes_channels()):
            unequal.add(name)
    return bounded
