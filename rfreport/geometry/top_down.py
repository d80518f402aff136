"""A layer's field worked out from the top: what one of its units spans on each earlier layer."""

from typing import NamedTuple

import numpy as np

from rfreport.geometry.shapes import Node, ancestors, local_edges
from rfreport.geometry.spans import Span, Uniform
from rfreport.geometry.trace import Trace
from rfreport.network.axes import AxisMap, Slide
from rfreport.network.graph import INPUT

Interval = tuple[int, int]


class Descent(NamedTuple):
    """One layer on the widest path."""

    node: Node
    through: AxisMap
    above: int  # units spanned in the layer's output
    alone: int  # samples that these span in its source
    below: int  # the same, with every other branch that reads that source


def descend(trace: Trace, layer: str, axis: int) -> list[Descent] | None:
    """The steps from a layer down to the input, or None where they would not end at the layer's field."""
    field = trace.fields.get(layer)
    if not field:
        return None
    unit = _widest_unit(field[axis])
    spanned: dict[str, Interval] = {layer: (unit, unit)}
    widest: dict[str, tuple[Node, AxisMap, int]] = {}  # for each layer, the reader that spans most of it
    for node in ancestors(trace.nodes, layer):
        for source, edge in local_edges(trace.nodes, node) if node.name in spanned else ():
            if read := _read(spanned[node.name], edge.maps[axis]):
                low, high = spanned.get(source, read)
                spanned[source] = min(low, read[0]), max(high, read[1])
                if source not in widest or _extent(read) >= widest[source][2]:
                    widest[source] = node, edge.maps[axis], _extent(read)
    if INPUT not in spanned or _extent(spanned[INPUT]) != field[axis].rf:
        return None
    steps, source = [], INPUT
    while source != layer:
        node, through, alone = widest[source]
        steps.append(Descent(node, through, _extent(spanned[node.name]), alone, _extent(spanned[source])))
        source = node.name
    return steps[::-1]


def _extent(interval: Interval) -> int:
    return interval[1] - interval[0] + 1


def _widest_unit(span: Span) -> int:
    if isinstance(span, Uniform):
        return 0
    low, high = span.at(np.arange(span.period or span.length))
    return int((high - low).argmax())


def _read(units: Interval, through: AxisMap) -> Interval | None:
    low, high = units
    if isinstance(through, Slide):
        return low * through.stride - through.before, high * through.stride - through.before + through.extent - 1
    # Only the units near each end can set the bounds.
    near = min(getattr(through, "extent", 1) + through.cycle[0], high - low + 1, 2**20 // through.width + 1)
    taps, weights = through.taps(np.concatenate([low + np.arange(near), high - np.arange(near)]))
    read = taps[weights > 0]
    return (int(read.min()), int(read.max())) if read.size else None
