"""How to cut an input into tiles that reproduce the whole output.

A tile gives the whole input's values under two conditions. First, moving the input by a step must only move each
layer's output: so the step is a multiple of every map's period and of every length rule's, in input pixels, and a
layer that wraps around, reads the whole map or stretches with the input's size rules tiling out (`_grid`). Second, a
unit must not be computed from the padding at a cut, at any layer. `_Borders` finds the units that are by carrying a
span forward, as for the field, with each layer's own ends added to it; the halo is what those units cover.

Each axis is judged alone. One that fails the first condition is left uncut, so a layer that reads whole rows allows
tiles that are as wide as the input.

Where no axis is left, the same is asked of the network without its norms' statistics and its global branches
(`_local_part`). That gives the geometric halo, with which tiles come close to the whole input's values.
"""

from fractions import Fraction
from math import ceil, floor, lcm
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rfreport.geometry.shapes import Node
from rfreport.geometry.spans import Span, Uniform, advance, union
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import ancestors
from rfreport.network.axes import TO_A_SIZE, AxisMap, Exact, Margins
from rfreport.network.graph import AXIS_NAMES, INPUT


class AxisTiling(NamedTuple):
    """In input pixels, but for `discard`. Pairs are before and after."""

    halo: Margins  # at a cut, the tile's pixels that only give context
    step: int  # tiles start at multiples of it
    remainder: int  # of a tile's length, divided by the step: the same as the whole input's
    overlap: int  # the least between neighbouring tiles
    crop: Margins  # takes the input to what the output covers; negative where the output covers more
    discard: Margins  # output units to drop at a cut
    uncut: str | None = None  # a clause: why every tile must span this axis

    def overlap_fraction(self, tile: int) -> float | None:
        """What a sliding-window tool takes as its overlap; None if a tile is no longer than the overlap.

        Such tools advance by `int(tile * (1 - fraction))`. This has enough digits for that to keep the step.
        """
        overlap = max(self.overlap, 0)
        if overlap >= tile:
            return None
        # The true ratio can come out a sample short in floating point; then one a little below it serves.
        ratios = (overlap / tile, (overlap - 0.5) / tile)
        decimals = (round(ratio, digits) for digits in range(4, 17) for ratio in ratios)
        return next(it for it in decimals if it >= 0 and int(tile * (1 - it)) == tile - overlap)


class Tiling(NamedTuple):
    output: str
    axes: tuple[AxisTiling, ...] = ()  # none where there are no figures
    reason: str | None = None  # a clause: why tiles are not exact, or may not be
    exact: bool | None = True  # whether tiles can be exact; None: not known
    approximate: tuple[str, ...] = ()  # the layers that read the whole map, and that `axes` leaves out


class Obstacle(NamedTuple):
    reason: str
    certain: bool = True


_Grid = Exact | Obstacle | None  # a layer's jump on one axis; None where it is not on the image


def tilings(trace: Trace) -> list[Tiling]:
    """One for each output. They share a step, so that one set of tiles serves all."""
    axes = range(trace.network.dims)
    found = _tilings(trace, [trace for _ in axes])
    inexact = [it for it in found if it.exact is False and trace.nodes[trace.network.outputs[it.output]].narrow]
    if not inexact:
        return found
    geometric = _tilings(trace, [_local_part(trace, axis) for axis in axes])
    return [_approximate(trace, it, near) if it in inexact else it for it, near in zip(found, geometric)]


def _approximate(trace: Trace, inexact: Tiling, geometric: Tiling) -> Tiling:
    cut = [axis for axis, on_axis in enumerate(geometric.axes) if not on_axis.uncut]
    earlier = ancestors(trace.nodes, trace.network.outputs[inexact.output])[-2::-1]
    far = [(node.name, obstacle) for node in earlier for axis in cut if (obstacle := beyond_field(trace, node, axis))]
    if not far or not all(obstacle.certain for _, obstacle in far):
        return inexact
    layers = tuple(dict.fromkeys(name for name, _ in far))
    return Tiling(inexact.output, geometric.axes, far[0][1].reason, exact=False, approximate=layers)


def _local_part(trace: Trace, axis: int) -> Trace:
    """Without statistics of the whole map, and without the branches that read all of this axis beside a narrow one."""
    nodes = dict(trace.nodes)
    for node in trace.layers:
        layer, edges = node.layer, node.step.edges
        if layer.op.global_statistics:
            layer = replace(layer, op=replace(layer.op, global_statistics=False))
        if axis in node.narrow_axes and len(edges) > 1:
            kept = [
                (name, edge)
                for name, edge in zip(layer.sources, edges)
                if axis in edge.narrow_axes & nodes[name].narrow_axes or not nodes[name].paths
            ]
            layer, edges = replace(layer, sources=tuple(name for name, _ in kept)), tuple(edge for _, edge in kept)
        if layer is not node.layer:
            nodes[node.name] = replace(node, layer=layer, step=replace(node.step, edges=edges))
    part = Trace(trace.network, trace.size, nodes)
    part.fields = trace.fields  # which leave the same out
    return part


def _tilings(trace: Trace, by_axis: list[Trace]) -> list[Tiling]:
    """`by_axis` has the layers that count on each axis."""
    axes = range(trace.network.dims)
    grids = [axis_grids(by_axis[axis], axis) for axis in axes]
    borders = [_Borders(by_axis[axis], axis, _tiled(by_axis[axis], grids[axis])) for axis in axes]
    found = []
    for output, layer in trace.network.outputs.items():
        on_axes = [grids[axis][layer] or Obstacle(f"{output} does not read the input") for axis in axes]
        obstacles = {axis: grid for axis, grid in enumerate(on_axes) if isinstance(grid, Obstacle)}
        size = trace.nodes[layer].size or ()
        if obstacles and all(axis in obstacles or length == 1 for axis, length in enumerate(size)):
            first = surest(list(obstacles.values()))
            found.append(Tiling(output, reason=first.reason, exact=False if first.certain else None))
        elif reason := trace.one_size_only:
            found.append(Tiling(output, reason=reason, exact=None))
        else:
            cuts = [
                _uncut(trace.size[axis], obstacles[axis]) if axis in obstacles else borders[axis].tiling(layer)
                for axis in axes
            ]
            if all(cuts):
                found.append(Tiling(output, tuple(cut for cut in cuts if cut)))
            else:
                found.append(Tiling(output, reason=f"the field of {output} is too large to work out", exact=None))
    return found


def _uncut(length: int, obstacle: Obstacle) -> AxisTiling:
    return AxisTiling((0, 0), length, 0, 0, (0, 0), (0, 0), obstacle.reason)


def axis_grids(trace: Trace, axis: int, keeps_past: bool = False) -> dict[str, _Grid]:
    """With `keeps_past`, as in a stream, a layer may read all that comes before a unit."""
    grids: dict[str, _Grid] = {INPUT: 1}
    for node in trace.layers:
        grids[node.name] = _grid(trace, node, grids, axis, keeps_past)
    return grids


def _tiled(trace: Trace, grids: dict[str, _Grid]) -> dict[str, Exact]:
    """The jumps of the layers that lead to an output that can be cut on this axis."""
    wanted = {layer for layer in trace.network.outputs.values() if not isinstance(grids[layer], Obstacle)}
    for node in reversed(trace.layers):
        wanted.update(node.layer.needs if node.name in wanted else ())
    return {name: grid for name, grid in grids.items() if name in wanted and grid and not isinstance(grid, Obstacle)}


def local_maps(node: Node, axis: int) -> list[AxisMap]:
    return [edge.maps[axis] for edge in node.step.edges if not edge.identity and edge.maps[axis].local]


def beyond_field(trace: Trace, node: Node, axis: int) -> Obstacle | None:
    """Why a layer reads far on both sides of its local field, or may."""
    name, layer = node.name, node.layer
    if node.blocked_by:
        return Obstacle(trace.why_unsized(node), certain=False)
    if layer.op.global_statistics and axis in node.local_axes:
        return Obstacle(f"{name} normalises by statistics of the whole map")
    for source, edge in zip(layer.sources, node.step.edges):
        if edge.identity or axis not in trace.nodes[source].local_axes:
            continue
        if edge.unknown:
            return Obstacle(f"{name} {layer.op.doubt}", certain=False)
        if all(edge.maps[axis].unbounded):
            if layer.like:
                return Obstacle(f"at {trace.label}, {name} stretches a map of size 1", certain=False)
            whole = all(all(through.unbounded) for through in edge.maps)
            extent = "map" if whole else AXIS_NAMES[trace.network.dims][axis]
            return Obstacle(f"{_subject(node)} reads the whole {extent}")
    if any(through.border == "circular" and max(through.overreach) > 0 for through in local_maps(node, axis)):
        wrapping = f"the circular padding of {name}" if layer.op.window or layer.op.border_change else name
        return Obstacle(f"{wrapping} reads the far side of the map")
    return None


def _subject(node: Node) -> str:
    return node.name if node.layer.type in node.name else f"{node.name} ({node.layer.type})"


def _grid(trace: Trace, node: Node, grids: dict[str, _Grid], axis: int, keeps_past: bool) -> _Grid:
    """A layer's jump, if moving the input by whole steps only moves its output."""
    name, layer = node.name, node.layer
    given = [grids[source] for source in layer.sources]
    lent = grids[layer.like] if layer.like else None
    if inherited := [grid for grid in given if isinstance(grid, Obstacle)]:
        return surest(inherited)
    if obstacle := beyond_field(trace, node, axis):
        return obstacle
    branches = [(grid, edge.maps[axis]) for grid, edge in zip(given, node.step.edges) if edge.maps[axis].local]
    on_image = [(grid, through) for grid, through in branches if grid and not isinstance(grid, Obstacle)]
    if not on_image:
        return Obstacle(f"{name} is stretched to the size of {layer.like}") if lent else None
    for _, through in on_image:
        behind, ahead = through.unbounded
        if ahead or (behind and not keeps_past):
            return Obstacle(f"{_subject(node)} reads all that comes {'after' if ahead else 'before'} a unit")
    if any(grid is None and through.source > 1 for grid, through in branches):
        return Obstacle(f"{name} takes a map of one size only")
    if obstacle := _follows_size(node, axis):
        return obstacle
    jumps = {grid * through.step for grid, through in on_image}
    if len(jumps) > 1:
        return Obstacle(f"{name} merges branches of different strides")
    if isinstance(lent, Obstacle):
        return Obstacle(f"{name} takes its size from {layer.like}, and {lent.reason}", certain=False)
    if layer.like and lent not in jumps:
        return Obstacle(f"{name} is matched to {layer.like}, by an amount that changes with the input's size")
    if any(through.period is None for through in local_maps(node, axis)):
        return Obstacle(f"at {trace.label}, the samples that {name} reads do not repeat", certain=False)
    return jumps.pop()


def surest(obstacles: list[Obstacle]) -> Obstacle:
    return next((obstacle for obstacle in obstacles if obstacle.certain), obstacles[0])


def _follows_size(node: Node, axis: int) -> Obstacle | None:
    """Why a layer would treat a shorter map in another way, or may."""
    name, op = node.name, node.layer.op
    if op.per_value:
        return Obstacle(f"{name} has a weight for each position")
    # With `like`, a stretch does no harm if it comes to the ratio of the strides, which the caller checks.
    stretches = [] if node.layer.like else [through.stretch for through in local_maps(node, axis)]
    rule = op.length_rule(axis)
    if rule and rule.gain == 0:
        stretches.append(TO_A_SIZE)
    if stretch := next(filter(None, stretches), None):
        return Obstacle(f"{name} {stretch}, so its scale follows the input's size")
    if rule is None:
        return Obstacle(f"the sizes of {name} follow no rule that is known", certain=False)
    if rule.longest:
        return Obstacle(f"{name} takes a map of one size only")
    return None


def common_step(trace: Trace, axis: int, jumps: dict[str, Fraction]) -> int:
    """In input pixels, the least distance by which a tile of these layers can be moved or lengthened."""
    periods = list(jumps.values())
    for name, jump in jumps.items():
        node = trace.nodes[name]
        for source, edge in zip(node.layer.sources, node.step.edges):
            if source in jumps:
                rule, cycle = node.layer.op.length_rule(axis), edge.maps[axis].cycle
                assert rule and cycle  # or `_grid` had found an obstacle
                periods += [jumps[source] * cycle[1], jump * rule.gain]
    return lcm(*(period.numerator for period in periods))


class _Borders:
    """On one axis, how far each unit reaches: its field, widened by the place of every unit that it passes through.

    A tile pads where the whole input has values, so a unit is spoilt once any layer is read past its ends.
    """

    def __init__(self, trace: Trace, axis: int, tiled: dict[str, Exact]) -> None:
        self.trace, self.axis = trace, axis
        jumps = {name: Fraction(jump) for name, jump in tiled.items()}
        self.step = common_step(trace, axis, jumps)
        self.scale = lcm(*(jump.denominator for jump in jumps.values()))  # makes every jump whole
        # `high` is measured from the far border, plus this, since a span must not end before it starts.
        self.far = max((self._length(name) * int(jump * self.scale) for name, jump in jumps.items()), default=0)
        self.reaches: dict[str, Span | None] = {}
        for name, jump in jumps.items():
            self.reaches[name] = self._reach(trace.nodes[name], int(jump * self.scale))

    def _length(self, name: str) -> int:
        return (self.trace.nodes[name].size or ())[self.axis]

    def _reach(self, node: Node, jump: int) -> Span | None:
        """A unit is spoilt where `low` is below 0, or `high` above `far`."""
        length = self._length(node.name)
        spans: list[Span] = [Uniform(jump, 0, self.far - (length - 1) * jump)]
        for source, edge in zip(node.layer.sources, node.step.edges):
            if source in self.reaches:
                reach = self.reaches[source]
                if reach and not edge.identity:
                    reach = advance(reach, edge.maps[self.axis], _unbounded)
                if reach is None:
                    return None
                spans.append(reach)
        return union(spans, length, _unbounded)

    def tiling(self, output: str) -> AxisTiling | None:
        reach, field = self.reaches[output], self.trace.fields.get(output)
        if not (reach and reach.period and reach.jump and field):
            return None
        source, length = self.trace.size[self.axis], self._length(output)
        jump, lap = Fraction(reach.jump, self.scale), int(reach.period * reach.jump)
        phases = np.arange(reach.period)
        lows, highs = ([int(bound) for bound in bounds] for bounds in reach.at(phases))
        # Each phase's bounds move by `lap` in a period, which gives its last unit below 0 and its first above `far`.
        last_spoilt = max(phase + (-1 - low) // lap * reach.period for phase, low in enumerate(lows))
        first_spoilt = min(phase + ((self.far - high) // lap + 1) * reach.period for phase, high in enumerate(highs))
        discard = last_spoilt + 1, length - first_spoilt
        crop = covered(field[self.axis], source, length)
        before, after = (max(ceil(cut + units * jump), 0) for cut, units in zip(crop, discard))
        advance_by = floor((length - sum(discard)) * jump / self.step) * self.step
        return AxisTiling((before, after), self.step, source % self.step, source - advance_by, crop, discard)


def _unbounded() -> range:
    """A tile may have any length, so bounds that do not repeat are of no use: this makes them unknown."""
    return range(2**62)


def covered(span: Span, source: int, length: int) -> Margins:
    """What to crop from the input to leave the part that the output covers.

    Each unit stands for `jump` pixels, centred on its field as far as the input has pixels to spare.
    """
    jump = span.jump or 0
    spare = source - length * jump
    centred = Fraction((span.twice_start or 0) - jump) / 2
    least, most = sorted((spare, 0))
    before = floor(min(max(centred, least), most))
    return before, floor(spare - before)
