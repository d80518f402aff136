"""Adding up patches into a map: the inverse of `unfolding`."""

from collections.abc import Sequence
from math import prod
from typing import Any

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, per_axis, step_of
from rfreport.readers.builder.layouts import TAP
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import NotUnderstoodError


def fold_columns(
    builder: Builder,
    x: Tensor,
    size: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    pads: Sequence[tuple[int, int]],
) -> Tensor:
    """The last dimension counts the patches of a map of `size`. The one before holds each channel's samples of one."""
    counts = [
        (length + sum(sides) - spread * (taps - 1) - 1) // step + 1
        for length, sides, spread, taps, step in zip(size, pads, dilation, kernel, stride, strict=True)
    ]
    *batch, channels = *x.shape[:-2], x.shape[-2] // prod(kernel)
    x = movement.reshape(builder, x, (prod(batch), channels, *kernel, *counts))
    tiles = all(count * taps == length for count, taps, length in zip(counts, kernel, size))
    if tiles and list(kernel) == list(stride) and set(dilation) == {1} and not any(map(any, pads)):
        pairs = [(2 + len(size) + order, 2 + order) for order in range(len(size))]
        x = movement.transpose(builder, x, [0, 1, *(place for pair in pairs for place in pair)])
    else:
        x = _overlapping(builder, x, size, stride, dilation, pads)
    return movement.reshape(builder, x, (*batch, channels, *size))


def _overlapping(
    builder: Builder,
    x: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    pads: Sequence[tuple[int, int]],
) -> Tensor:
    """`x` is (batch, channels, *samples in a patch, *patches)."""
    places = range(2 + len(size), x.rank)
    kernel = x.shape[2 : places[0]]
    if not all(map(layouts.only_channels, x.layout[1 : places[0]])):
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    if builder.dims > 1 and any(factor.role <= TAP for dim in x.layout for factor in dim) and not x.layer.sees_all:
        raise NotUnderstoodError("it adds up overlapping patches whose samples have stayed in their places")
    x, axes = grid.find_axes(builder, x, places)

    def each(values: Sequence[Any], neutral: Any) -> list[Any]:
        return grid.for_axes(builder, axes, dict(zip(places, values)), neutral)

    keys = {
        "kernel": per_axis(each(kernel, 1)),
        "stride": per_axis(each(stride, 1)),
        "dilation": per_axis(each(dilation, 1)),
        "pad": per_axis(each(pads, (0, 0))),
    }
    least = step_of("fold", keys, (x.layer.shape,)).shape.size or x.layer.size
    more = [size[place - places[0]] - least[axes[place]] if place in axes else 0 for place in places]
    keys = {key: value for key, value in keys.items() if value != (0 if key == "pad" else 1) or key == "kernel"}
    layer = builder.add("fold", [x.layer], **keys, output_pad=per_axis(each(more, 0), 0))
    if max(stride) > 1:
        layer.fix_for_size("output size")
    layout = grid.output_of(layer, x, axes).layout
    return Tensor(layer, (*layout[:2], *layout[places[0] :]))
