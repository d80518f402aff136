"""Ops that only move values between dimensions, or repeat them. Most need no layer."""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
from msgspec.structs import replace

from rfreport.network.base import Size
from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import CHANNEL, KEY, Dim
from rfreport.readers.builder.moving import position_tables
from rfreport.readers.builder.resizing import add_resize_to
from rfreport.readers.builder.values import DraftLayer, NumberSource, Tensor
from rfreport.readers.model import NotUnderstoodError

_WINDOWS_RANK = 6  # batch, channels, and two axes cut in two
_MOST_COPIES = 16
_CUTS_ACROSS = "it cuts across the axes of the map"


def reshape(builder: Builder, x: Tensor, shape: Size) -> Tensor:
    """`shape` gives every length: it has no -1."""
    count = prod(x.shape)
    if prod(shape) != count or min(shape, default=1) < 1:
        if len(shape) == 2 and shape[0] == builder.batch * x.layer.samples and count % shape[0] == 0:
            # A flattening made for another size; the dense layer after it will say that it does not fit.
            return reshape(builder, x, (shape[0], count // shape[0]))
        raise NotUnderstoodError(f"it was made for {prod(shape):,} values, and gets {count:,}")
    if position_tables.has_table(x):
        return position_tables.moved(builder, x, lambda positions: positions.reshape(shape), _CUTS_ACROSS)
    x = Tensor(x.layer, x.layout, builder.origin, x.in_windows or len(shape) >= _WINDOWS_RANK)
    layout = layouts.reshaped(x.layout, shape)
    if layout is not None:
        if 1 in x.layer.size:
            _pin_lost_axes(x.layer, [dim for dim in layout if layouts.extent([dim], CHANNEL) > 1])
        return replace(x, layout=layout)
    if x.layer.on_grid:
        return position_tables.moved(builder, x, lambda positions: positions.reshape(shape), _CUTS_ACROSS)
    return grid.regrid(builder, x, layouts.vector(shape, builder.batch, x.layer.samples))


def squeeze(builder: Builder, x: Tensor, places: Iterable[int]) -> Tensor:
    dropped, shape = set(map(x.place, places)), x.shape
    if any(shape[place] != 1 for place in dropped):
        raise NotUnderstoodError("it drops a dimension that is longer than 1")
    if position_tables.has_table(x):
        return position_tables.moved(builder, x, lambda positions: positions.squeeze(tuple(dropped)), _CUTS_ACROSS)
    _pin_lost_axes(x.layer, [x.layout[place] for place in dropped])
    return replace(x, layout=tuple(dim for place, dim in enumerate(x.layout) if place not in dropped))


def _pin_lost_axes(layer: DraftLayer, dims: list[Dim]) -> None:
    """An axis of length 1 that is dropped from a map, or joined to its channels, must stay 1 at another size."""
    axes = [factor.role for dim in dims for factor in dim if factor.role >= 0 and layer.size[factor.role] == 1]
    if axes and layer.on_grid and not layer.fixed_for_size:
        layer.fixed_for_size = "axis of length 1"
        layer.still_right = lambda size_of: all(size_of(layer)[axis] == 1 for axis in axes)


def unsqueeze(builder: Builder, x: Tensor, places: Sequence[int]) -> Tensor:
    """`places` are those of the new dimensions in the result."""
    if position_tables.has_table(x):
        return position_tables.moved(
            builder, x, lambda positions: np.expand_dims(positions, tuple(places)), _CUTS_ACROSS
        )
    layout = list(x.layout)
    result = replace(x, layout=x.layout + ((),) * len(places))
    for place in sorted(map(result.place, places)):
        layout.insert(place, ())
    return replace(x, layout=tuple(layout))


def with_rank(x: Tensor, rank: int) -> Tensor:
    """With dimensions of length 1 in front, as broadcasting adds them."""
    return x if x.rank >= rank else replace(x, layout=((),) * (rank - x.rank) + x.layout)


def transpose(builder: Builder, x: Tensor, order: Sequence[int]) -> Tensor:
    """A transpose among the channels alone is a channel shuffle, which gets a layer."""
    layout, layer, order = x.layout, x.layer, list(map(x.place, order))
    if sorted(order) != list(range(len(layout))):
        raise NotUnderstoodError("it does not name each of its input's dimensions once")
    if position_tables.has_table(x):
        return position_tables.moved(builder, x, lambda positions: positions.transpose(order), _CUTS_ACROSS)
    moved = [layout[old] for new, old in enumerate(order) if new != old]
    if moved and all(map(_holds_unordered_channels, moved)) and layer.on_grid:
        layer = builder.add("pointwise", [layer])
    return replace(x, layer=layer, layout=tuple([layout[place] for place in order]))


def _holds_unordered_channels(dim: Dim) -> bool:
    return layouts.only_channels(dim) and bool(layouts.significant(dim)) and all(it.role > KEY for it in dim)


def expand(builder: Builder, x: Tensor, shape: Size, sources: Sequence[NumberSource] = ()) -> Tensor:
    """Broadcast with a shape: along an axis of length 1, or as more channels. `sources` go with its lengths."""
    if shape == x.shape[-len(shape) :]:
        return x
    shape = np.broadcast_shapes(x.shape, shape)
    x = with_rank(x, len(shape))
    grown = [place for place, (old, new) in enumerate(zip(x.shape, shape)) if old != new]
    axes = {place: axis for place in grown if (axis := layouts.whole_axis(x.layout[place], x.layer.size)) is not None}
    if axes:
        source_at = dict(enumerate(sources, len(shape) - len(sources)))
        lengths = {axis: (shape[place], source_at.get(place, "computed")) for place, axis in axes.items()}
        x = grid.output_of(add_resize_to(builder, x.layer, lengths), x, axes)
    for place in grown:
        if place not in axes:
            x = _repeated(builder, x, place, shape[place])
    return x


def tile(builder: Builder, x: Tensor, repeats: Sequence[int]) -> Tensor:
    x = with_rank(grid.resolve_shuffle(builder, x), len(repeats))
    repeats = [1] * (x.rank - len(repeats)) + list(repeats)
    shape = [length * count for length, count in zip(x.shape, repeats)]
    longer = [place for place, length in enumerate(x.shape) if length > 1 and repeats[place] != 1]
    if not all(layouts.only_channels(x.layout[place]) for place in longer):
        raise NotUnderstoodError("it repeats the map along an axis")
    for place in longer:
        x = _repeated(builder, x, place, repeats[place])
    return expand(builder, x, tuple(shape))


def _repeated(builder: Builder, x: Tensor, place: int, copies: int) -> Tensor:
    length = x.shape[place] * copies
    if not 1 < copies <= _MOST_COPIES:
        x = grid.with_length(builder, x, place, length)
        if x.layer.follows_input_size and not x.layer.fixed_for_size:
            x.layer.fixed_for_size = "number of copies"
        return x
    layer = builder.add("concat", [x.layer] * copies)
    layer.purpose = "copies"
    return replace(x, layer=layer, layout=layouts.replaced(x.layout, {place: layouts.channel_dim(length)}))
