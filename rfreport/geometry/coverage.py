"""Input that no output reads, and units that read no input. Each axis is followed alone."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rfreport.geometry.preparation import resized_input
from rfreport.geometry.samples import NOTHING, Samples, read_by, readers_of, united
from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.steps import Edge
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import Follow, backward, followed
from rfreport.network.axes import AxisMap
from rfreport.network.graph import INPUT

LONGEST_SET = 2**24  # a map that is longer on an axis is not followed sample by sample


class Unread(NamedTuple):
    samples: tuple[Samples, ...]  # of the input, on each axis
    layers: list[str]  # those that pass over samples that nothing else reads, in network order


def unread_input(trace: Trace) -> Unread | None:
    """A layer with no size is taken to read everything."""
    nodes, whole = trace.nodes, set(trace.network.outputs.values())
    for node in reversed(trace.layers):
        if not node.step.edges:
            whole.update(node.layer.sources)
        elif node.layer.name in whole:
            pairs = followed(nodes, node, Follow.VALUES)
            whole.update([source for source, edge in pairs if edge.identity or _edge_covers(edge)])
    if INPUT in whole or not _reads_input(trace):
        return None
    if any(max(node.size) > LONGEST_SET for node in nodes.values() if node.size):
        return None
    missed = []
    passing: set[str] = set()
    for axis, length in enumerate(trace.size):
        read = _read_on_axis(nodes, whole, axis)
        missed.append(_without(length, read.get(INPUT, NOTHING)))
        if missed[-1].bits:
            passing.update(name for name in read if _passes_over(nodes, nodes[name], read, axis))
    if not any(samples.bits for samples in missed):
        return None
    return Unread(tuple(missed), [name for name in nodes if name in passing])


def _read_on_axis(nodes: Nodes, whole: set[str], axis: int) -> dict[str, Samples]:
    """The units of each layer that are read, given the layers that are read whole."""
    starts = {name: Samples.run(0, size[axis]) for name in whole if (size := nodes[name].size)}

    def through(units: Samples, _reader: Node, edge: Edge) -> Samples:
        return read_by(units, edge.maps[axis])

    def with_statistics(units: Samples, node: Node, _source: str) -> Samples:
        return Samples.run(0, node.size[axis]) if node.size and node.layer.op.global_statistics else units

    def unite(sets: list[Samples], _node: Node) -> Samples:
        return united(sets)

    return {node.name: units for node, units in backward(nodes, starts, through, unite, Follow.VALUES, with_statistics)}


def _passes_over(nodes: Nodes, node: Node, read: dict[str, Samples], axis: int) -> bool:
    for source, edge in followed(nodes, node, Follow.VALUES):
        through = edge.maps[axis]
        if through.local and read[source].size < through.source and not _covers(through):
            return True
    return False


def _reads_input(trace: Trace) -> bool:
    """False where the outputs come from further inputs alone, which is no oversight of a window."""
    return any(INPUT in node.layer.sources and not node.layer.is_input for node in trace.layers)


def idle_units(trace: Trace) -> Iterator[tuple[Node, tuple[Samples, ...]]]:
    """Each window with units that read only padding, its own or a `pad` layer's; and those units, on each axis."""
    padded: dict[str, list[Samples | None]] = {}  # the units that hold values; None where all do
    everything: list[Samples | None] = [None] * trace.network.dims
    resized = resized_input(trace)  # its padding is meant, and another finding names it
    for node in trace.layers:
        sources, edges = node.layer.sources, node.step.edges
        if not edges or (len(sources) > 1 and not all(source in padded for source in sources)):
            continue
        if node.layer.op.fills_up or (resized and node is resized.last):
            continue
        if sources[0] not in padded and (edges[0].identity or _edge_is_busy(edges[0])):
            continue
        by_source = [map(_busy, padded.get(source, everything), edge.maps) for source, edge in zip(sources, edges)]
        busy = [_busy_in_any(sets, length) for sets, length in zip(zip(*by_source), node.size or ())]
        if busy == everything:
            continue
        if node.layer.op.window:
            yield node, tuple(_without(n, units) if units else NOTHING for units, n in zip(busy, node.size or ()))
        else:
            padded[node.name] = busy


def _without(length: int, samples: Samples) -> Samples:
    return Samples.shifted(0, Samples.run(0, length).bits & ~(samples.bits << samples.first))


def _busy_in_any(sets: tuple[Samples | None, ...], length: int) -> Samples | None:
    if None in sets:
        return None
    busy = united(filter(None, sets))
    return None if busy.size == length else busy


def _busy(values: Samples | None, through: AxisMap) -> Samples | None:
    """The units that read any of `values`; None stands for all, on either side."""
    if not through.local or max(through.source, through.length) > LONGEST_SET:
        return None
    if through.identity or (values is None and _is_busy(through)):
        return values
    values = values or Samples.run(0, through.source)
    window = through.slide
    if window and window.border == "zeros" and values.gapless and window.dilation <= values.size:
        # No window can step over a run this long, so its readers are a run too, found without listing them.
        first = -((window.extent - 1 - window.before - values.first) // window.stride)
        count = (values.last + window.before) // window.stride - first + 1
        return Samples.run(first, count).within(through.length) if count > 0 else NOTHING
    return readers_of(values, through)


@lru_cache(maxsize=4096)
def _edge_covers(edge: Edge) -> bool:
    return all(map(_covers, edge.maps))


@lru_cache(maxsize=4096)
def _edge_is_busy(edge: Edge) -> bool:
    return edge.unknown or not edge.local or all(map(_is_busy, edge.maps))


@lru_cache(maxsize=4096)
def _covers(through: AxisMap) -> bool:
    """Whether every source sample is known to be read."""
    if not through.local:
        return through.context != "none"
    short = through.shortened()
    if max(short.source, short.length) > LONGEST_SET:
        return False
    return read_by(Samples.run(0, short.length), short).size == short.source


@lru_cache(maxsize=4096)
def _is_busy(through: AxisMap) -> bool:
    """Whether every unit is known to read a sample."""
    if window := through.slide:
        stays = max(window.before, window.overhang) < window.extent and window.dilation <= window.source
        return stays or window.border != "zeros"
    short = through.shortened()
    if max(short.length * short.width, short.source) > LONGEST_SET:
        return False
    return readers_of(Samples.run(0, short.source), short).size == short.length
