"""What each layer keeps when the input comes in chunks.

Chunks are multiples of the tiling step, so every cut between two looks alike, and one stands for all: that at input
sample 0, on a signal with no borders. Each layer gives its units in order, as soon as all that they read has come. So
the first unit that it still owes at the cut follows from the first that its sources owe. Its cache runs from the lowest
sample that any unit still owed will read, up to the last that has come.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rfreport.geometry.shapes import Node
from rfreport.geometry.tiling import Obstacle, axis_grids, common_step
from rfreport.geometry.trace import Trace
from rfreport.network.axes import AxisMap
from rfreport.network.graph import INPUT

_MOST_TAPS = 2**22  # in one period of a map


class Cache(NamedTuple):
    owed: int  # the first unit that is not yet given at a cut, counted from the cut
    samples: tuple[int | None, ...]  # of each source; None: all of the past


class Chunking(NamedTuple):
    step: int  # in input samples
    caches: dict[str, Cache]  # of the layers that run chunk by chunk
    obstacles: dict[str, str]  # of those that do not, or may not: a clause. The rest do not read the input


class _Phase(NamedTuple):
    """A unit in a map's first period, with its lowest and highest tap."""

    unit: int
    low: int
    high: int


def chunking(trace: Trace, axis: int) -> Chunking:
    """Use it as `trace.cached(chunking, axis)`."""
    caches, jumps = {INPUT: Cache(0, ())}, {INPUT: Fraction(1)}
    obstacles: dict[str, str] = {}
    grids = axis_grids(trace, axis, keeps_past=True)
    for node in trace.layers:
        name, grid = node.name, grids[node.name]
        if isinstance(grid, Obstacle):
            obstacles[name] = grid.reason
        elif grid is None:
            continue
        elif reason := next((obstacles[source] for source in node.layer.sources if source in obstacles), None):
            obstacles[name] = reason
        elif cache := _cache(node, axis, caches):
            caches[name], jumps[name] = cache, Fraction(grid)
        else:
            obstacles[name] = f"the taps of {name} are too many to work out"
    return Chunking(common_step(trace, axis, jumps), caches, obstacles)


def _cache(node: Node, axis: int, caches: dict[str, Cache]) -> Cache | None:
    branches = [(caches.get(source), edge.maps[axis]) for source, edge in zip(node.layer.sources, node.step.edges)]
    streamed = [(source.owed, through) for source, through in branches if source and through.local]
    phases = {through: _phases(through) for _, through in streamed}
    if not all(phases.values()):
        return None
    owed = min(_first_waiting(through, phases[through], missing) for missing, through in streamed)
    samples: list[int | None] = []
    for source, through in branches:
        if not (source and through.local):
            samples.append(0)
        elif through.unbounded[0] and not node.layer.op.carries_state:
            samples.append(None)
        else:
            samples.append(max(source.owed - _lowest_read(through, phases[through], owed), 0))
    return Cache(owed, tuple(samples))


def _phases(through: AxisMap) -> list[_Phase]:
    """The units of one period that read something; none if they are too many to list."""
    period = through.period or 0
    if period > _MOST_TAPS:
        return []
    units = np.arange(period)
    if runs := through.runs(units):
        return list(map(_Phase, units.tolist(), runs.first.tolist(), runs.last.tolist()))
    if period * through.width > _MOST_TAPS:
        return []
    indices, weights = through.taps(units)
    read = [row[used] for row, used in zip(indices, weights > 0)]
    return [_Phase(unit, int(taps.min()), int(taps.max())) for unit, taps in enumerate(read) if taps.size]


def _first_waiting(through: AxisMap, phases: list[_Phase], missing: int) -> int:
    """The first unit that reads the sample `missing`, or a later one."""
    assert through.cycle  # or the layer had an obstacle
    units, samples = through.cycle
    return min(phase.unit - (phase.high - missing) // samples * units for phase in phases)


def _lowest_read(through: AxisMap, phases: list[_Phase], first: int) -> int:
    """The lowest sample that the unit `first`, or a later one, reads."""
    assert through.cycle
    units, samples = through.cycle
    return min(phase.low - (phase.unit - first) // units * samples for phase in phases)
