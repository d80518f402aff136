"""Movements that factors cannot follow, followed by a table of positions.

A skew for relative positions, or a list of indices, cuts across the factors. The view then gets an array with the
position behind each of its values, and the same movements are run on that. Its layer is a stand-in that is not
understood, so an op that knows nothing of tables gives no wrong figure. As soon as the table is regular again, it turns
back into a view of the map, and nothing needs the stand-ins.
"""

from collections.abc import Callable
from math import gcd, prod

import numpy as np

from rfreport.network.base import Size
from rfreport.readers.builder import layouts, unknowns
from rfreport.readers.builder.core import Builder, per_axis, sides_of
from rfreport.readers.builder.layouts import CHANNEL, TAP, Dim, Factor, Layout
from rfreport.readers.builder.moving import unfolding
from rfreport.readers.builder.values import Array, DraftLayer, PositionTable, Tensor
from rfreport.readers.model import NotUnderstoodError

BLANK = -1  # a constant's place in a table
_LARGEST = 2**25


def has_table(x: Tensor) -> bool:
    table = x.layer.position_table
    return table is not None and table.positions.shape == x.shape


def moved(builder: Builder, x: Tensor, move: Callable[[Array], Array], reason: str) -> Tensor:
    """`x` after a movement, which is given as numpy does it. `reason` says why factors could not follow it."""
    if x.layer.position_table and has_table(x):
        source, positions, reason = x.layer.position_table
    elif x.layer.on_grid and x.layer.samples == builder.batch == 1 and prod(x.shape) <= _LARGEST and not x.layer.masked:
        source, positions = _before_shuffle(x.layer, _positions_of(x.layout, x.layer.size))
    else:
        raise NotUnderstoodError(reason)
    positions = move(positions)
    if not 0 < positions.size <= _LARGEST:
        raise NotUnderstoodError(reason)
    if regular := _as_view(builder, source, positions):
        return regular
    if source.sees_all:  # wherever a value comes from, it has read the whole input
        layout = layouts.vector(positions.shape, 1)
        layer = builder.with_channels(builder.add("globalpool", [source]), positions.size)
        layer.fixed_for_size = "number of values" if source.follows_input_size else ""
        result = Tensor(layer, layout)
    elif source is x.layer:
        result = unknowns.opaque(builder, [x], positions.shape, 0, reason)
    else:
        result = unknowns.unknown(builder, [Tensor(source, x.layout)], positions.shape, reason)
    result.layer.position_table = PositionTable(source, positions, reason)
    return result


def _before_shuffle(layer: DraftLayer, positions: Array) -> tuple[DraftLayer, Array]:
    """A skew starts with a reshape and a slice that look like a pixel shuffle and a crop. Go back past those."""
    if layer.kind != "crop" or layer.like or layer.sources[0].kind != "pixelshuffle":
        return layer, positions
    shuffled, source = layer.sources[0], layer.sources[0].sources[0]
    axes = zip(np.unravel_index(positions, layer.size), sides_of(layer), shuffled.size, source.size)
    indices = [(index - before) // (length // own) for index, (before, _), length, own in axes]
    return source, np.asarray(np.ravel_multi_index(indices, source.size))


def _positions_of(layout: Layout, size: Size) -> Array:
    """Counted through the map in its own order. Along a dimension of channels the array is only broadcast."""
    positions = np.zeros((), np.int32)
    for dim in layout:
        along = np.zeros(1, np.int32)
        for role, length, step in dim if layouts.positions([dim]) > 1 else ():
            stride = step * prod(size[role + 1 :]) if role >= 0 else 0
            along = (along[:, None] + np.arange(length, dtype=np.int32) * stride).ravel()
        positions = positions[..., None] + along
    return np.broadcast_to(positions, layouts.shape_of(layout))


def _as_view(builder: Builder, source: DraftLayer, positions: Array) -> Tensor | None:
    first = int(positions[(0,) * positions.ndim])
    dims = [_factors(positions, place, source.size) for place in range(positions.ndim)]
    if first == BLANK or None in dims:
        return None
    layout = tuple(dim or () for dim in dims)
    origin = [int(it) for it in np.unravel_index(first, source.size)]
    ends = [
        start + 1 + sum((f.length - 1) * f.step for dim in layout for f in dim if f.role == axis)
        for axis, start in enumerate(origin)
    ]
    if any(end > length for end, length in zip(ends, source.size)):
        return None
    if not np.array_equal(_positions_of(layout, source.size), positions - first):
        return None
    runs = [_runs(layout, axis) for axis in range(builder.dims)]
    if any(len(each) > 2 for each in runs):
        return None
    layer = source
    sides = [(start, length - end) for start, end, length in zip(origin, ends, source.size)]
    if any(map(any, sides)):
        layer = builder.add("crop", [layer], amount=per_axis(sides))
    layer, layout = _sampled(builder, layer, layout, runs)
    if layer is not source and source.follows_input_size:
        layer.fixed_for_size = "choice of positions"
    return Tensor(builder.with_channels(layer, layouts.extent(layout, CHANNEL)), layout, builder.origin)


def _factors(positions: Array, place: int, size: Size) -> Dim | None:
    """Those that give the first line of a table along one dimension."""
    line = positions[tuple(slice(None) if other == place else 0 for other in range(positions.ndim))]
    if line.min() == BLANK:
        return None
    offsets = np.stack(np.unravel_index(line, size), axis=1)
    offsets -= offsets[0].copy()
    factors: list[Factor] = []
    while len(offsets) > 1:
        step = offsets[1]
        even = (offsets == np.arange(len(offsets))[:, None] * step).all(axis=1)
        length = gcd(len(offsets), int(even.argmin()))
        if length == 1 or np.count_nonzero(step) > 1 or step.min() < 0:
            return None
        factors.insert(
            0, Factor(int(step.argmax()), length, int(step.max())) if step.any() else Factor(CHANNEL, length)
        )
        offsets = offsets[::length]
    return tuple(factors)


def _runs(layout: Layout, axis: int) -> list[list[Factor]]:
    """An axis's factors, in groups that each count through evenly spaced positions. Taps come last."""
    factors = [factor for dim in layout for factor in dim if factor.role == axis]
    runs: list[list[Factor]] = []
    for factor in sorted(factors, key=lambda it: it.step):
        run = next((run for run in runs if run[-1].step * run[-1].length == factor.step), None)
        if run is None:
            runs.append([factor])
        else:
            run.append(factor)
    # Either of two may be taken for the taps of a patch. A patch is short, or overlaps little more than the next.
    if len(runs) == 2 and runs[0][-1].length * runs[0][-1].step < unfolding.MOST_OVERLAP * runs[1][0].step:
        return runs[::-1]
    return sorted(runs, key=lambda run: (-prod(factor.length for factor in run), min(map(factors.index, run))))


def _sampled(
    builder: Builder, layer: DraftLayer, layout: Layout, runs: list[list[list[Factor]]]
) -> tuple[DraftLayer, Layout]:
    """The first run of each axis becomes the axis. A second one, whose positions overlap those, is a patch's taps."""
    if any(len(each) == 2 and set(each[0]) & set(each[1]) for each in runs):
        raise NotUnderstoodError("it repeats positions in a way that cannot be followed")
    stride = [each[0][0].step if each else 1 for each in runs]
    taps = [each[1] if len(each) == 2 else [Factor(CHANNEL, 1)] for each in runs]

    def renumbered(factor: Factor) -> Factor:
        if factor.role < 0:
            return factor
        if factor in taps[factor.role]:
            return Factor(TAP - factor.role, factor.length, factor.step // taps[factor.role][0].step)
        return factor._replace(step=factor.step // stride[factor.role])

    kernel = [prod(factor.length for factor in run) for run in taps]
    if max(kernel) > 1:
        layer = unfolding.add_unfold(builder, layer, kernel, stride, [run[0].step for run in taps])
    elif max(stride) > 1:
        layer = builder.add("subsample", [layer], stride=per_axis(stride))
    return layer, tuple(tuple(map(renumbered, dim)) for dim in layout)
