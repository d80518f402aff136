"""Nominal fields of all layers: spans carried forward through the graph."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, lru_cache, partial

import numpy as np

from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.spans import PIXEL, Needed, Span, Uniform, advance, slid, union, united
from rfreport.geometry.steps import Edge
from rfreport.geometry.walk import Follow, backward, followed, forward
from rfreport.network.graph import INPUT

Field = tuple[Span, ...]  # one span for each axis
Fields = dict[str, Field | None]  # None: unknown. A layer with no local field on the origin is absent.
_Spans = tuple[Span | None, ...]  # a field on its way, with None for an axis on which the branch is not local
_FARTHEST_UNIT = 2**31
_ONLY_UNIFORM = frozenset([Uniform])


def carry(nodes: Nodes, origin: str = INPUT, shortest: bool = False) -> Fields:
    """Each layer's field on `origin`, over all paths or by the shortest."""
    axes = range(len(nodes[INPUT].size or ()))
    units_read = cache(partial(_units_read, nodes))  # few networks ever ask

    def needed(node: Node) -> list[Needed]:
        return [partial(lambda axis: units_read(axis)[node.name], axis) for axis in axes]

    def through(spans: _Spans | None, node: Node, edge: Edge) -> _Spans | None:
        if spans and edge.slides and _is_uniform(spans):
            return _slid(spans, edge)
        return spans and _advance(spans, edge, needed(node))

    def unite(branches: list[_Spans | None], node: Node) -> _Spans | None:
        if all(map(_is_uniform, branches)) and (merged := _united(tuple(branches), shortest)):
            return merged
        return _merge(branches, node, needed(node), shortest)

    fields: Fields = {origin: (PIXEL,) * len(axes)}
    start: _Spans | None = fields[origin]
    for node, spans in forward(nodes, origin, start, through, unite, Follow.FIELD if shortest else Follow.SPANS):
        if node.local and (spans is None or all(spans)):
            fields[node.layer.name] = spans  # type: ignore[assignment]
    for name, node in nodes.items():
        if node.blocked_by and node.local and any(source in fields for source in node.layer.sources):
            fields[name] = None
    return fields


def _is_uniform(spans: _Spans | None) -> bool:
    """Most fields are. They owe nothing to a layer's size or readers, so sizes, ports and variants share the work."""
    return spans is not None and _ONLY_UNIFORM.issuperset(map(type, spans))


@lru_cache(maxsize=4096)
def _slid(spans: tuple[Uniform, ...], edge: Edge) -> _Spans | None:
    moved = tuple(slid(span, through.slide) for span, through in zip(spans, edge.maps) if through.slide)
    return moved if all(moved) else None


@lru_cache(maxsize=4096)
def _united(branches: tuple[tuple[Uniform, ...], ...], shortest: bool) -> _Spans | None:
    """None where the branches disagree on a jump."""
    merged = tuple(_shortest(spans) if shortest else united(spans) for spans in zip(*branches))
    return merged if all(merged) else None


def _shortest(spans: Sequence[Span]) -> Span:
    return min(spans, key=lambda span: span.rf or np.inf)


def _advance(spans: _Spans, edge: Edge, needed: list[Needed]) -> _Spans | None:
    if edge.unknown:
        return None
    advanced: list[Span | None] = []
    for span, through, units in zip(spans, edge.maps, needed):
        if span is None or not through.local:
            advanced.append(None)
        elif advanced and span is spans[0] and _repeats(advanced[0]) and through == edge.maps[0]:
            advanced.append(advanced[0])
        elif further := advance(span, through, units):
            advanced.append(further)
        else:
            return None
    return tuple(advanced)


def _merge(branches: list[_Spans | None], node: Node, needed: list[Needed], shortest: bool) -> _Spans | None:
    known = [branch for branch in branches if branch]
    if len(known) < len(branches):
        return None
    merged: list[Span | None] = []
    size = node.size or ()
    by_axis = [list(dict.fromkeys(on_axis)) for on_axis in zip(*known)]
    for on_axis, length, units in zip(by_axis, size, needed):
        spans = [span for span in on_axis if span]
        as_first = length == size[0] and on_axis == by_axis[0]
        if not spans:
            merged.append(None)
        elif merged and _repeats(merged[0]) and as_first:
            merged.append(merged[0])
        elif shortest:
            merged.append(_shortest(spans))
        elif joint := union(spans, length, units):
            merged.append(joint)
        else:
            return None
    return tuple(merged)


def _repeats(span: Span | None) -> bool:
    """Such a span owes nothing to later layers, so an axis that is treated alike can share it, as most do."""
    return bool(span and span.period)


def _units_read(nodes: Nodes, axis: int) -> dict[str, range]:
    """For each layer: its own units, and those past its borders that later layers read."""

    def through(units: range, _reader: Node, edge: Edge) -> range:
        if not edge.maps[axis].local:
            return range(edge.maps[axis].source)
        first, last = (min(max(unit, -_FARTHEST_UNIT), _FARTHEST_UNIT) for unit in (units.start, units.stop - 1))
        return edge.maps[axis].tap_range(range(first, last + 1))

    def unite(ranges: list[range], _node: Node) -> range:
        return range(min(units.start for units in ranges), max(units.stop for units in ranges))

    own = {name: range(node.size[axis]) for name, node in nodes.items() if node.size}
    return {node.name: units for node, units in backward(nodes, own, through, unite, Follow.SPANS)}


def upper_bounds(nodes: Nodes, fields: Mapping[str, Hashable]) -> set[str]:
    """Layers whose field is only an upper bound: they depend on some of a map's channels, whose fields differ."""
    bounded: set[str] = set()
    # An op that does not say how it uses the channels may both pick some and make their fields differ.
    if not any(node.layer.op.channel_use in ("picks", None) or node.layer.op.doubt for node in nodes.values()):
        return bounded
    unequal: set[str] = set()
    for name, node in nodes.items():
        use, sources = node.layer.op.channel_use, [source for source, _ in followed(nodes, node, Follow.SPANS)]
        reads_unequal = not unequal.isdisjoint(sources)
        if (use in ("picks", None) and reads_unequal) or node.layer.op.doubt or not bounded.isdisjoint(sources):
            bounded.add(name)
        joins_unequal = use == "joins" and len({fields.get(s) for s in node.layer.sources}) > 1
        if joins_unequal or use in ("folds", None) or (reads_unequal and use != "mixes"):
            unequal.add(name)
    return bounded
