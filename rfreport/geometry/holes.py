"""How fully a unit reads its field, on a borderless input.

The footprint of a central unit is followed back to the input, and the field has holes if some line through it, along
any axis, has a gap. Where the footprint needs too many grids, each axis is followed alone instead. The product of
those sets contains the footprint, so a gap in one of them is still a real hole, but some holes may be missed.
"""

from typing import NamedTuple

from rfreport.geometry.coverage import LONGEST_SET
from rfreport.geometry.footprint import Footprint, Grid, TooIntricateError, reads, single
from rfreport.geometry.samples import NOTHING, read_by, united
from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.steps import Edge
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import Follow, backward
from rfreport.network.base import Size
from rfreport.network.graph import INPUT

_MOST_GRIDS = 32


class Filling(NamedTuple):
    holes: bool  # whether some line through the field has a gap; a cross has none
    pixels: int
    box: Size
    exact: bool  # if not, each axis was followed alone: `pixels` is an upper bound, and holes may have been missed


def filling(trace: Trace, layer: str) -> Filling | None:
    """For a central unit; None if its field is unknown, empty or too long to follow."""
    field, size = trace.fields.get(layer), trace.nodes[layer].size
    if not (field and size) or any(span.rf > LONGEST_SET for span in field):
        return None
    unit = single(length // 2 for length in size)
    try:
        footprint, exact = reads(trace.nodes, layer, unit, borders=False, most_grids=_MOST_GRIDS), True
    except TooIntricateError:
        footprint, exact = Footprint((_projections(trace.nodes, layer, unit),)), False
    if not (pixels := footprint.count):
        return None
    holes = not all(samples.gapless for axis in range(len(size)) for _, samples in footprint.lines(axis))
    return Filling(holes, pixels, tuple(last - first + 1 for first, last in footprint.box), exact)


def _projections(nodes: Nodes, layer: str, unit: Grid) -> Grid:
    def through(grid: Grid, _reader: Node, edge: Edge) -> Grid:
        return tuple(read_by(*pair, borders=False) for pair in zip(grid, edge.maps))

    def unite(grids: list[Grid], _node: Node) -> Grid:
        return tuple(united(axis) for axis in zip(*grids))

    reached = {node.name: grid for node, grid in backward(nodes, {layer: unit}, through, unite, Follow.FIELD)}
    return reached.get(INPUT, (NOTHING,) * len(unit))
