"""Input that no output reads, and units that read no input. Each axis is followed alone."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.geometry.samples import NOTHING, Samples, read_by, readers_of, united
from rfreport.geometry.shapes import Node
from rfreport.geometry.steps import Edge
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import Follow, followed
from rfreport.network.axes import AxisMap, Resample, Slide, Whole, Windowed
from rfreport.network.graph import INPUT
from rfreport.network.windows import Window

LONGEST_SET = 2**24  # a map that is longer on an axis is not followed sample by sample
_SHORT = 64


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
    if (
        INPUT in whole
        or not _reads_input(trace)
        or any(max(node.size) > LONGEST_SET for node in nodes.values() if node.size)
    ):
        return None
    missed, passing = [], set()
    for axis, length in enumerate(trace.size):
        read = {name: Samples.run(0, size[axis]) for name in whole if (size := nodes[name].size)}
        for node in reversed(trace.layers):
            for source, edge in followed(nodes, node, Follow.VALUES) if node.name in read else ():
                through = edge.maps[axis]
                units = Samples.run(0, through.length) if node.layer.op.global_statistics else read[node.name]
                if source not in whole:
                    read[source] = read.get(source, NOTHING).union(read_by(units, through))
        missed.append(_without(length, read.get(INPUT, NOTHING)))
        for node in trace.layers if missed[-1].bits else ():
            for source, edge in followed(nodes, node, Follow.VALUES) if node.name in read else ():
                through = edge.maps[axis]
                if through.local and read[source].size < through.source and not _covers(through):
                    passing.add(node.name)
    if not any(samples.bits for samples in missed):
        return None
    return Unread(tuple(missed), [name for name in nodes if name in passing])


def _reads_input(trace: Trace) -> bool:
    """False where the outputs come from further inputs alone, which is no oversight of a window."""
    return any(INPUT in node.layer.sources and not node.layer.is_input for node in trace.layers)


def idle_units(trace: Trace) -> Iterator[tuple[Node, tuple[Samples, ...]]]:
    """Each window with units that read only padding, its own or a `pad` layer's; and those units, on each axis."""
    padded: dict[str, list[Samples | None]] = {}  # the units that hold values; None where all do
    everything: list[Samples | None] = [None] * trace.network.dims
    for node in trace.layers:
        sources, edges = node.layer.sources, node.step.edges
        if not edges or (len(sources) > 1 and not all(source in padded for source in sources)):
            continue
        if sources[0] not in padded and (edges[0].identity or _edge_is_busy(edges[0])):
            continue
        by_source = [map(_busy, padded.get(source, everything), edge.maps) for source, edge in zip(sources, edges)]
        busy = [_busy_in_any(sets, length) for sets, length in zip(zip(*by_source), node.size or ())]
        if busy == everything:
            continue
        if isinstance(node.layer.op, Window):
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
    if isinstance(through, Slide) and through.border == "zeros" and values.gapless and through.dilation <= values.size:
        # No window can step over a run this long, so its readers are a run too, found without listing them.
        first = -((through.extent - 1 - through.before - values.first) // through.stride)
        count = (values.last + through.before) // through.stride - first + 1
        return Samples.run(first, count).within(through.length) if count > 0 else NOTHING
    return readers_of(values, through)


@lru_cache(maxsize=4096)
def _edge_covers(edge: Edge) -> bool:
    return all(map(_covers, edge.maps))


@lru_cache(maxsize=4096)
def _edge_is_busy(edge: Edge) -> bool:
    return not edge.local or all(map(_is_busy, edge.maps))


@lru_cache(maxsize=4096)
def _covers(through: AxisMap) -> bool:
    """Whether every source sample is known to be read."""
    if not through.local:
        return isinstance(through, Whole)
    short = _shortened(through)
    if max(short.source, short.length) > LONGEST_SET:
        return False
    return read_by(Samples.run(0, short.length), short).size == short.source


@lru_cache(maxsize=4096)
def _is_busy(through: AxisMap) -> bool:
    """Whether every unit is known to read a sample."""
    if isinstance(through, Slide):
        stays = max(through.before, through.overhang) < through.extent and through.dilation <= through.source
        return stays or through.border != "zeros"
    if not isinstance(through, Windowed):
        return True
    short = _shortened(through)
    if short.length * short.width > LONGEST_SET:
        return False
    return readers_of(Samples.run(0, short.source), short).size == short.length


def _shortened(through: AxisMap) -> AxisMap:
    """The same two ends, with whole cycles cut out of the middle."""
    if not isinstance(through, Windowed | Resample):
        return through
    outputs, sources = through.cycle
    ends = through.extent + abs(through.before) + abs(through.after) if isinstance(through, Windowed) else 0
    laps = max(min(through.length // outputs, through.source // sources) - 2 * ends - _SHORT, 0)
    return replace(through, source=through.source - laps * sources, length=through.length - laps * outputs)
