"""A layer's field worked out from the top: what one of its units spans on each earlier layer."""

from typing import NamedTuple

import numpy as np

from rfreport.geometry.samples import NOTHING, Samples, read_by, united
from rfreport.geometry.shapes import Node
from rfreport.geometry.spans import Span, Uniform
from rfreport.geometry.steps import Edge
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import Follow, backward, followed
from rfreport.network.axes import AxisMap
from rfreport.network.graph import INPUT

_WIDEST_FIELD = 2**24


class Descent(NamedTuple):
    """One layer on the widest path."""

    node: Node
    through: AxisMap
    above: int  # units spanned in the layer's output
    alone: int  # samples that these span in its source
    below: int  # the same, with every other branch that reads that source


def descend(trace: Trace, layer: str, axis: int) -> list[Descent] | None:
    """The steps from a layer down to the input; None where its field is unknown, empty or too wide to follow."""
    field = trace.fields.get(layer)
    if not field or not 0 < field[axis].rf <= _WIDEST_FIELD:
        return None

    def through(units: Samples, _reader: Node, edge: Edge) -> Samples:
        return read_by(units, edge.maps[axis], borders=False) if axis in edge.local_axes else NOTHING

    def unite(sets: list[Samples], _node: Node) -> Samples:
        return united(sets)

    widest: dict[str, tuple[Node, AxisMap, int, int]] = {}  # for each layer, the reader that spans most of it
    extents = {}
    for node, units in backward(
        trace.nodes, {layer: Samples(_widest_unit(field[axis]), 1)}, through, unite, Follow.SPANS
    ):
        extents[node.name] = units.bits.bit_length()
        for source, edge in followed(trace.nodes, node, Follow.SPANS):
            extent = (units if edge.identity else through(units, node, edge)).bits.bit_length()
            if extent and (source not in widest or extent >= widest[source][3]):
                widest[source] = node, edge.maps[axis], extents[node.name], extent
    steps, source = [], INPUT
    while source != layer:
        steps.append(Descent(*widest[source], extents[source]))
        source = steps[-1].node.name
    return steps[::-1]


def _widest_unit(span: Span) -> int:
    if isinstance(span, Uniform):
        return 0
    low, high = span.at(np.arange(span.period or span.length))
    return int((high - low).argmax())
