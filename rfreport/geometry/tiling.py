"""How to cut an input into tiles that reproduce the whole output, and how far a 1-D network looks.

A tile gives the whole input's values under two conditions. First, moving the input by a step must only move each
layer's output: so the step is a multiple of every map's period and of every length rule's, in input pixels, and a
layer that wraps around, reads the whole map or stretches with the input's size rules tiling out (`_grid`). Second, a
unit must not be computed from the padding at a cut, at any layer. `_Borders` finds the units that are by carrying a
span forward, as for the field, with each layer's own ends added to it; the halo is what those units cover.
"""

from collections.abc import Iterator
from fractions import Fraction
from math import ceil, floor, lcm
from typing import NamedTuple

import numpy as np

from rfreport.geometry.shapes import Node
from rfreport.geometry.spans import Span, Uniform, advance, union
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import ancestors
from rfreport.network.axes import TO_A_SIZE, AxisMap, Exact, Margins
from rfreport.network.graph import INPUT


class AxisTiling(NamedTuple):
    """In input pixels, but for `discard`. Pairs are before and after."""

    halo: Margins  # at a cut, the tile's pixels that only give context
    step: int  # tiles start at multiples of it
    remainder: int  # of a tile's length, divided by the step: the same as the whole input's
    overlap: int  # the least between neighbouring tiles
    crop: Margins  # takes the input to what the output covers; negative where the output covers more
    discard: Margins  # output units to drop at a cut


class Tiling(NamedTuple):
    output: str
    axes: tuple[AxisTiling, ...] = ()  # none where there is a reason
    reason: str | None = None  # a clause
    exact: bool | None = True  # whether tiles can be exact; None: not known


class Streaming(NamedTuple):
    """Input samples that an output reads, before and after those that it stands for."""

    output: str
    behind: int | None = None
    ahead: int | None = None
    causal: bool | None = None
    reason: str | None = None  # a clause: why figures are missing, or where they do not hold


class _Obstacle(NamedTuple):
    reason: str
    certain: bool = True


Jumps = tuple[Exact, ...]


def tilings(trace: Trace) -> list[Tiling]:
    """One for each output. They share a step, so that one set of tiles serves all."""
    grids: dict[str, Jumps | _Obstacle | None] = {INPUT: (1,) * trace.network.dims}  # None: not on the image
    for node in trace.layers:
        grids[node.name] = _grid(trace, node, grids)
    wanted = {layer for layer in trace.network.outputs.values() if not isinstance(grids[layer], _Obstacle)}
    for node in reversed(trace.layers):
        wanted.update(node.layer.needs if node.name in wanted else ())
    tiled = {name: grid for name, grid in grids.items() if name in wanted and grid and not isinstance(grid, _Obstacle)}
    by_axis = [_Borders(trace, axis, tiled) for axis in range(trace.network.dims)]
    found = []
    for output, layer in trace.network.outputs.items():
        grid = grids[layer] or _Obstacle(f"{output} does not read the input")
        if isinstance(grid, _Obstacle):
            found.append(Tiling(output, reason=grid.reason, exact=False if grid.certain else None))
        elif reason := trace.one_size_only:
            found.append(Tiling(output, reason=reason, exact=None))
        elif all(axes := [borders.tiling(layer) for borders in by_axis]):
            found.append(Tiling(output, tuple(axis for axis in axes if axis)))
        else:
            found.append(Tiling(output, reason=f"the field of {output} is too large to work out", exact=None))
    return found


def streamings(trace: Trace) -> list[Streaming]:
    """One for each output of a 1-D network."""
    return [_streaming(trace, output) for output in trace.network.outputs] if trace.network.dims == 1 else []


def _streaming(trace: Trace, output: str) -> Streaming:
    layer = trace.network.outputs[output]
    earlier = ancestors(trace.nodes, layer)[::-1]
    obstacles = [obstacle for node in earlier[1:] if (obstacle := _beyond_field(trace, node))]
    if obstacles:
        first = _surest(obstacles)
        return Streaming(output, causal=False if first.certain else None, reason=first.reason)
    field, size = trace.fields.get(layer), trace.nodes[layer].size
    if not (field and size and field[0].bounds and field[0].jump):
        return Streaming(output, reason=f"the units of {output} have no regular place on the input")
    (low, high), jump = field[0].bounds, field[0].jump
    first_sample = max(_crop(field[0], trace.size[0], size[0])[0], 0)
    behind = max(floor(first_sample - low), 0)
    ahead = max(floor(high - first_sample - jump) + 1, 0)
    caveat = None
    if ahead == 0 and (mirror := next(filter(_mirrors, earlier), None)):
        caveat = f"near the start, the mirrored padding of {mirror.name} reads ahead"
    return Streaming(output, behind, ahead, ahead == 0, caveat)


def _mirrors(node: Node) -> bool:
    return any(through.border == "reflect" and through.overreach[0] > 0 for through in _local_maps(node))


def _local_maps(node: Node) -> list[AxisMap]:
    return [through for edge in node.step.edges if not edge.identity for through in edge.maps if through.local]


def _beyond_field(trace: Trace, node: Node) -> _Obstacle | None:
    """Why a layer depends on more than its local field, or may."""
    name, layer = node.name, node.layer
    if node.blocked_by:
        return _Obstacle(trace.why_unsized(node), certain=False)
    sources = [trace.nodes[source] for source in layer.sources]
    if layer.op.global_statistics and node.local:
        return _Obstacle(f"{name} normalises by statistics of the whole map")
    if any(edge.whole and source.local for source, edge in zip(sources, node.step.edges)):
        if layer.like:
            return _Obstacle(f"at {trace.label}, {name} stretches a map of size 1", certain=False)
        subject = name if layer.type in name else f"{name} ({layer.type})"
        return _Obstacle(f"{subject} reads the whole map")
    if layer.op.doubt:
        return _Obstacle(f"{name} {layer.op.doubt}", certain=False)
    if any(any(through.unbounded) for through in _local_maps(node)):
        return _Obstacle(f"{name} reads to the end of the map")
    if any(through.border == "circular" and max(through.overreach) > 0 for through in _local_maps(node)):
        wrapping = f"the circular padding of {name}" if layer.op.window or layer.op.border_change else name
        return _Obstacle(f"{wrapping} reads the far side of the map")
    return None


def _grid(trace: Trace, node: Node, grids: dict[str, Jumps | _Obstacle | None]) -> Jumps | _Obstacle | None:
    """A layer's jumps, if moving the input by whole steps only moves its output."""
    name, layer = node.name, node.layer
    given = [grids[source] for source in layer.sources]
    lent = grids[layer.like] if layer.like else None
    if inherited := [grid for grid in given if isinstance(grid, _Obstacle)]:
        return _surest(inherited)
    if obstacle := _beyond_field(trace, node):
        return obstacle
    on_image = [(grid, edge) for grid, edge in zip(given, node.step.edges) if grid and edge.local]
    if not on_image:
        return _Obstacle(f"{name} is stretched to the size of {layer.like}") if lent else None
    off_image = [trace.nodes[source].step.shape for source in layer.sources if grids[source] is None]
    if any(shape.positions != 1 for shape in off_image):
        return _Obstacle(f"{name} takes a map of one size only")
    if obstacle := _follows_size(trace, node):
        return obstacle
    jumps = {
        tuple(jump * through.step for jump, through in zip(grid, edge.maps))
        for grid, edge in on_image
        if not isinstance(grid, _Obstacle)
    }
    if len(jumps) > 1:
        return _Obstacle(f"{name} merges branches of different strides")
    if isinstance(lent, _Obstacle):
        return _Obstacle(f"{name} takes its size from {layer.like}, and {lent.reason}", certain=False)
    if layer.like and lent not in jumps:
        return _Obstacle(f"{name} is matched to {layer.like}, by an amount that changes with the input's size")
    if any(through.period is None for through in _local_maps(node)):
        return _Obstacle(f"at {trace.label}, the samples that {name} reads do not repeat", certain=False)
    return jumps.pop()


def _surest(obstacles: list[_Obstacle]) -> _Obstacle:
    return next((obstacle for obstacle in obstacles if obstacle.certain), obstacles[0])


def _follows_size(trace: Trace, node: Node) -> _Obstacle | None:
    """Why a layer would treat a shorter map in another way, or may."""
    name, op = node.name, node.layer.op
    if op.per_value:
        return _Obstacle(f"{name} has a weight for each position")
    # With `like`, a stretch does no harm if it comes to the ratio of the strides, which the caller checks.
    stretches = [] if node.layer.like else [through.stretch for through in _local_maps(node)]
    rules = [op.length_rule(axis) for axis in range(trace.network.dims)]
    if any(rule and rule.gain == 0 for rule in rules):
        stretches.append(TO_A_SIZE)
    if stretch := next(filter(None, stretches), None):
        return _Obstacle(f"{name} {stretch}, so its scale follows the input's size")
    if any(rule and rule.longest for rule in rules):
        return _Obstacle(f"{name} takes a map of one size only")
    if None in rules:
        return _Obstacle(f"the sizes of {name} follow no rule that is known", certain=False)
    return None


class _Borders:
    """On one axis, how far each unit reaches: its field, widened by the place of every unit that it passes through.

    A tile pads where the whole input has values, so a unit is spoilt once any layer is read past its ends.
    """

    def __init__(self, trace: Trace, axis: int, tiled: dict[str, Jumps]) -> None:
        self.trace, self.axis = trace, axis
        jumps = {name: Fraction(on_axes[axis]) for name, on_axes in tiled.items()}
        self.step = lcm(*(period.numerator for period in self._periods(jumps)))
        self.scale = lcm(*(jump.denominator for jump in jumps.values()))  # makes every jump whole
        # `high` is measured from the far border, plus this, since a span must not end before it starts.
        self.far = max((self._length(name) * int(jump * self.scale) for name, jump in jumps.items()), default=0)
        self.reaches: dict[str, Span | None] = {}
        for name, jump in jumps.items():
            self.reaches[name] = self._reach(trace.nodes[name], int(jump * self.scale))

    def _periods(self, jumps: dict[str, Fraction]) -> Iterator[Fraction]:
        """In input pixels, each distance that a tile may only be moved or lengthened by multiples of."""
        for name, jump in jumps.items():
            yield jump
            node = self.trace.nodes[name]
            for source, edge in zip(node.layer.sources, node.step.edges):
                if source in jumps:
                    rule, cycle = node.layer.op.length_rule(self.axis), edge.maps[self.axis].cycle
                    assert rule and cycle  # or `_grid` had found an obstacle
                    yield jumps[source] * lcm(rule.period, cycle[1])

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
        crop = _crop(field[self.axis], source, length)
        before, after = (max(ceil(cut + units * jump), 0) for cut, units in zip(crop, discard))
        advance_by = floor((length - sum(discard)) * jump / self.step) * self.step
        return AxisTiling((before, after), self.step, source % self.step, source - advance_by, crop, discard)


def _unbounded() -> range:
    """A tile may have any length, so bounds that do not repeat are of no use: this makes them unknown."""
    return range(2**62)


def _crop(span: Span, source: int, length: int) -> Margins:
    """Each unit stands for `jump` pixels, centred on its field as far as the input has pixels to spare."""
    jump = span.jump or 0
    spare = source - length * jump
    centred = Fraction((span.twice_start or 0) - jump) / 2
    least, most = sorted((spare, 0))
    before = floor(min(max(centred, least), most))
    return before, floor(spare - before)
