"""Convolutions and poolings on a view whose dimensions are not whole axes: tokens, windows, attention's scores."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from rfreport.readers.builder import grid, layouts, regions
from rfreport.readers.builder.attention import relations
from rfreport.readers.builder.core import Builder, give_weights, per_axis
from rfreport.readers.builder.layouts import CHANNEL, Factor
from rfreport.readers.builder.values import Constant, Tensor
from rfreport.readers.model import NotUnderstoodError


class Sliding(NamedTuple):
    """A window with every setting spelled out, for each dimension after the second."""

    kernel: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    pads: Sequence[tuple[int, int]]


def is_partitioned(builder: Builder, x: Tensor, sliding: Sliding) -> bool:
    """Whether a window would find no whole axes to slide on."""
    layer = x.layer
    if layer.positions == 1 or layer.samples > 1 or not layouts.only_channels(x.layout[1]):
        return False
    if layer.holds_scores or layer.scrambled:
        return _is_one_tap(sliding) and layouts.positions(x.layout) == layer.positions
    if not layer.on_grid or are_axes(x, range(2, x.rank)):
        return False
    shuffled = grid.resolve_shuffle(builder, x)
    counts_windows = shuffled.layout[0] != x.layout[0]  # one row of windows looks like a pixel unshuffle into the batch
    return counts_windows or not are_axes(shuffled, range(2, x.rank))


def are_axes(x: Tensor, places: Iterable[int]) -> bool:
    """Whether each is a whole axis, or holds no positions."""
    dims = [x.layout[place] for place in places]
    return all(layouts.only_channels(dim) or layouts.whole_axis(dim, x.layer.size) is not None for dim in dims)


def _is_one_tap(sliding: Sliding) -> bool:
    return {*sliding.kernel, *sliding.stride} == {1} and not any(map(any, sliding.pads))


def on_whole_map(
    builder: Builder, x: Tensor, sliding: Sliding, apply: Callable[[Tensor, list[int], list[int]], Tensor]
) -> Tensor | None:
    """If no window crosses from one part to the next, the same as `apply` on the map, with a kernel and a stride."""
    kernel, stride = [1] * builder.dims, [1] * builder.dims
    layout = list(x.layout)
    for place, (taps, step, spread, sides) in enumerate(zip(*sliding), 2):
        if taps == step == 1 and not any(sides):
            continue
        *outer, last = layouts.significant(layout[place]) or (Factor(CHANNEL, 1),)
        if last.role < 0 or last.step > 1 or last.length % step or taps > step or spread > 1 or any(sides):
            return None
        kernel[last.role], stride[last.role] = taps, step
        layout[place] = (*outer, Factor(last.role, last.length // step, step))
    others = layouts.channel_dim(x.layer.channels // x.shape[1])
    axes = layouts.whole_axes(x.layer.size)
    y = apply(Tensor(x.layer, (others, layouts.channel_dim(x.shape[1]), *axes)), kernel, stride)
    regions.count_each_value_once(y.layer, x)
    layout[1] = y.layout[1]
    return Tensor(y.layer, regions.coarser(tuple(layout), stride), x.reshaped_by, x.in_windows)


def within_windows(
    builder: Builder, x: Tensor, sliding: Sliding, kernel: Constant | None = None, bias: Constant | None = None
) -> Tensor:
    """A window that is padded at the edges of each part reads what a band of attention would. No kernel: a pooling."""
    named = [relations.AxisRelation(relations.OWN_KEY)] * builder.dims
    for dim, taps, step, spread, (before, after) in zip(x.layout[2:], *sliding):
        runs = layouts.significant(dim)
        if step > 1 or before + after != spread * (taps - 1) or len(runs) > 1 or (runs and runs[0].role < 0):
            raise NotUnderstoodError("it works along a dimension that is not a whole axis of the map")
        for run in runs:
            length = x.layer.size[run.role]
            offsets = np.arange(run.length) - (np.arange(length) // run.step % run.length)[:, None] + before
            read = (offsets >= 0) & (offsets <= before + after) & (offsets % spread == 0)
            relation = relations.masked(regions.meeting_in(run, length), read)
            if relation is None or relation.rolled:
                raise NotUnderstoodError("which positions it reads within a window cannot be described")
            named[run.role] = relation
    layout = layouts.replaced(x.layout, {1: layouts.channel_dim(kernel.shape[0])}) if kernel else x.layout
    channels = layouts.extent(layout, CHANNEL)
    macs = channels * prod(kernel.shape[1:]) if kernel else 0
    keys = {"channels": None if channels == x.layer.channels else channels, "macs_per": "output" if macs else None}
    layer, _ = regions.add_attention(builder, [x.layer], named, macs=macs, **keys)
    give_weights(layer, kernel, bias)
    return Tensor(layer, layout, x.reshaped_by, x.in_windows)


def pooled_tokens(builder: Builder, x: Tensor, kind: str, sliding: Sliding) -> Tensor | None:
    """A pooling of a map's tokens that runs on from one row into the next. It takes them off the grid."""
    if x.rank != 3 or x.shape[2] != x.layer.positions or sliding.kernel != sliding.stride or any(sliding.pads[0]):
        return None
    row = grid.regrid_along(builder, x, [2])
    layer = builder.add(kind, [row.layer], kernel=per_axis([1] * (builder.dims - 1) + [sliding.kernel[0]]))
    return grid.output_of(layer, row, {2: builder.dims - 1})
