"""Taking tensors apart."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from rfreport import limits
from rfreport.readers.builder import grid, layouts, regions
from rfreport.readers.builder.attention import class_tokens
from rfreport.readers.builder.core import Builder, per_axis, sides_of
from rfreport.readers.builder.layouts import CHANNEL
from rfreport.readers.builder.moving import blocks, position_tables, stacks, strips
from rfreport.readers.builder.moving.movement import reshape, squeeze
from rfreport.readers.builder.signals import flips, spectra
from rfreport.readers.builder.values import Array, Constant, Tensor
from rfreport.readers.model import NotUnderstoodError

_BY_A_LIST = "it picks positions by a list"


def slice_along(builder: Builder, x: Tensor, place: int, part: slice, computed: bool = False) -> Tensor:
    """`x[..., part, ...]`; `computed` if its bounds are known to have been worked out from a size."""
    place = x.place(place)
    return _taken(builder, x, place, range(x.shape[place])[part], for_this_size=computed or not cuts_margins(part))


def cuts_margins(part: slice) -> bool:
    """Only a start counted from the front, with an end counted from the back, cuts the same off at every size."""
    return (part.start or 0) >= 0 and (part.stop is None or not 0 <= part.stop <= limits.LENGTH)


def split(builder: Builder, x: Tensor, place: int, lengths: Sequence[int]) -> list[Tensor]:
    place = x.place(place)
    whole = range(x.shape[place])
    return [_taken(builder, x, place, whole[end - n : end]) for n, end in zip(lengths, accumulate(lengths))]


def select(builder: Builder, x: Tensor, place: int, index: int) -> Tensor:
    """One index of a dimension, which is then dropped."""
    place = x.place(place)
    index = range(x.shape[place])[index]
    return squeeze(builder, _taken(builder, x, place, range(index, index + 1)), [place])


def take(builder: Builder, x: Tensor, place: int, indices: Constant) -> Tensor:
    """As `numpy.take`: the dimensions of `indices` replace the one at `place`."""
    place = x.place(place)
    whole = range(x.shape[place])
    if not indices.shape:
        return select(builder, x, place, indices.numbers()[0])
    if position_tables.has_table(x):
        return _picked(builder, x, place, indices)
    is_axis = x.layer.on_grid and layouts.whole_axis(x.layout[place], x.layer.size) is not None
    if layouts.only_channels(x.layout[place]) and not is_axis:
        x = grid.with_length(builder, x, place, indices.count)
        dims = tuple(map(layouts.channel_dim, indices.shape))
        return replace(x, layout=x.layout[:place] + dims + x.layout[place + 1 :])
    if x.rank == 1 and x.layer.positions == 1 and indices.count == len(whole):
        return reshape(builder, x, indices.shape)  # a strided view of a pooled map
    if is_axis and builder.dims == 1 and (framed := spectra.frames_by_table(builder, x, place, indices)):
        return framed
    wanted = [whole[index] for index in table_of(indices).ravel().tolist()]
    if len(indices.shape) == 1 and (samples := stacks.picked(builder, x, place, wanted)):
        return samples
    step = wanted[1] - wanted[0] if len(wanted) > 1 else 1
    if len(indices.shape) > 1 or step < 1 or list(chosen := whole[wanted[0] : wanted[-1] + 1 : step]) != wanted:
        return _picked(builder, x, place, indices)
    return _taken(builder, x, place, chosen)


def _picked(builder: Builder, x: Tensor, place: int, indices: Constant) -> Tensor:
    of_map = bool(x.layout[place]) and not position_tables.has_table(x)
    if of_map and x.shape[place] == 1:
        raise NotUnderstoodError(_BY_A_LIST)  # copies of it would pass for channels
    picked = position_tables.moved(builder, x, lambda positions: positions.take(table_of(indices), place), _BY_A_LIST)
    along_axis = of_map and len(indices.shape) == 1 and layouts.whole_axis(x.layout[place], x.layer.size) is not None
    if along_axis and not picked.layer.position_table and _repeats_positions(picked, place):
        picked = grid.resolve_shuffle(builder, picked)
        if _repeats_positions(picked, place):  # in another way than upsampling does
            raise NotUnderstoodError(_BY_A_LIST)
    if picked.layer.position_table and len(indices.shape) == 1 and regions.is_one_patch(x, place):
        # As a patch's frequencies are put in zigzag order. Each value is taken to read its patch, which bounds it.
        patches = regions.merged_patches(builder, x, [place])
        return _some_channels(builder, patches, place, range(indices.count)) if patches else picked
    return picked


def _repeats_positions(x: Tensor, place: int) -> bool:
    return layouts.extent([x.layout[place]], CHANNEL) > 1


def take_along(builder: Builder, x: Tensor, place: int, indices: Constant) -> Tensor:
    """As `torch.gather`: each value of the result has its own index at `place`."""
    place = x.place(place)
    read = tuple(slice(None if other == place else length) for other, length in enumerate(indices.shape))
    whole = all(part.stop in (None, length) for part, length in zip(read, x.shape))
    if whole and layouts.only_channels(x.layout[place]) and not (position_tables.has_table(x) or x.layer.masked):
        return grid.with_length(builder, x, place, indices.shape[place])
    return position_tables.moved(
        builder, x, lambda it: np.take_along_axis(it[read], table_of(indices), place), _BY_A_LIST
    )


def table_of(indices: Constant) -> Array:
    if indices.as_mask is None or indices.as_mask.shape != indices.shape:
        raise NotUnderstoodError("the values of its indices cannot be worked out")
    return indices.as_mask


def _part_by_table(builder: Builder, x: Tensor, place: int, chosen: range, reason: str) -> Tensor:
    return position_tables.moved(builder, x, lambda positions: positions.take(chosen, place), reason)


def _taken(builder: Builder, x: Tensor, place: int, chosen: range, for_this_size: bool = True) -> Tensor:
    """Some indices of one dimension."""
    length = x.shape[place]
    if not chosen:
        raise NotUnderstoodError("its output is empty")
    if position_tables.has_table(x):
        return _part_by_table(builder, x, place, chosen, "")
    if of_map := class_tokens.cut_out(builder, x, place, chosen):
        return of_map
    if samples := stacks.picked(builder, x, place, chosen):
        return samples
    if strip := strips.cut_out(builder, x, place, chosen):
        return strip
    x = stacks.as_channels_within(builder, x, [place])
    if layouts.only_channels(x.layout[place]):
        return x if len(chosen) == length else _some_channels(builder, x, place, chosen)
    if chosen == range(length)[::-1]:
        return flips.flip(builder, x, place)
    if chosen.step < 0:
        raise NotUnderstoodError("it reverses an axis")
    # Bounds that take everything keep their layer if they may take less at another size.
    if len(chosen) == length and not (for_this_size and layouts.whole_axis(x.layout[place], x.layer.size) is not None):
        return x
    if chosen.step == 1 and (kept := blocks.resized(builder, x, place, (-chosen.start, chosen.stop - length))):
        return kept
    try:
        x, axes = grid.find_axes(builder, x, [place])
    except NotUnderstoodError as error:
        return _part_by_table(builder, x, place, chosen, str(error))
    layer = x.layer
    sides = grid.for_axes(builder, axes, {place: (chosen.start, length - chosen.stop)}, (0, 0))
    if any(map(any, sides)) or (for_this_size and chosen.step == 1):
        if layer.kind == "crop" and not layer.like and not layer.listed:  # one axis after the other
            sides = [(ours[0] - its[0], ours[1] - its[1]) for ours, its in zip(sides, sides_of(layer))]
            for_this_size = for_this_size or bool(layer.fixed_for_size)
            layer = layer.sources[0]
        layer = builder.add("crop", [layer], amount=per_axis(sides))
        if for_this_size:
            layer.fix_for_size("slice")
    if chosen.step > 1:
        stride = grid.for_axes(builder, axes, {place: chosen.step}, 1)
        layer = builder.add("subsample", [layer], stride=per_axis(stride))
    return grid.output_of(layer, x, axes)


def _some_channels(builder: Builder, x: Tensor, place: int, chosen: range) -> Tensor:
    length, count = x.shape[place], len(chosen)
    layout = layouts.replaced(x.layout, {place: layouts.channel_dim(count)})
    if length % count == 0 and chosen.start % count == 0 and count > 1:
        layer = builder.add("split", [x.layer], parts=length // count, part=chosen.start // count)
    else:
        offset = min(chosen[0], chosen[-1]) if length == x.layer.channels else None
        layer = builder.add("split", [x.layer], channels=layouts.extent(layout, CHANNEL), offset=offset or None)
    return replace(x, layer=layer, layout=layout)
