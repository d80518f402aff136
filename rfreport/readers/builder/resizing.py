"""Interpolation, padding and pixel shuffles."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from msgspec.structs import replace

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.attention import class_tokens
from rfreport.readers.builder.core import Builder, per_axis, scale_key
from rfreport.readers.builder.moving import blocks, position_tables
from rfreport.readers.builder.signals import bins
from rfreport.readers.builder.values import Array, AxisLength, Constant, DraftLayer, NumberSource, Tensor
from rfreport.readers.model import NotUnderstoodError


def resize_to(
    builder: Builder,
    x: Tensor,
    lengths: Mapping[int, int],
    sources: Mapping[int, NumberSource] | None = None,
    **keys: Any,
) -> Tensor:
    """Interpolate to a length at each of some places. `keys` are those of `upsample`, such as `mode`."""
    binned = {place: lengths[place] for place in bins.places_among(x, lengths) if lengths[place] != x.shape[place]}
    x = bins.with_lengths(builder, x, binned)
    shape = x.shape
    x, axes = _resized_axes(builder, x, lengths, {place for place in lengths if lengths[place] != shape[place]})
    wanted = {axis: (lengths[place], (sources or {}).get(place, "written")) for place, axis in axes.items()}
    return grid.output_of(add_resize_to(builder, x.layer, wanted, **keys), x, axes)


def resize_by(
    builder: Builder, x: Tensor, scales: Mapping[int, Fraction], computed: bool = False, **keys: Any
) -> Tensor:
    """Interpolate by a factor at each of some places; `computed` if one is known to come from a size."""
    binned = bins.places_among(x, scales)
    x = bins.with_lengths(builder, x, {place: int(x.shape[place] * float(scales[place])) for place in binned})
    scales = {place: scale for place, scale in scales.items() if place not in binned}
    x, axes = _resized_axes(builder, x, scales, {place for place, scale in scales.items() if scale != 1})
    scale = scale_key(grid.for_axes(builder, axes, scales, Fraction(1)))
    layer = builder.add("upsample", [x.layer], scale=scale, **keys)
    layer.fixed_for_size = "scale" if computed else ""
    return grid.output_of(layer, x, axes)


def _resized_axes(builder: Builder, x: Tensor, places: Iterable[int], changed: set[int]) -> tuple[Tensor, grid.AxisAt]:
    spatial = {place for place in places if layouts.whole_axis(x.layout[place], x.layer.size) is not None}
    x, axes = grid.find_axes(builder, x, sorted(changed | spatial))
    if x.layer.scrambled or changed - axes.keys():
        raise NotUnderstoodError("its output cannot be placed on the input's grid")
    return x, axes


def add_resize_to(
    builder: Builder, source: DraftLayer, wanted: Mapping[int, tuple[int, NumberSource]], **keys: Any
) -> DraftLayer:
    """An `upsample` to a length on some axes: to the size of another layer, if the model reads them all from it."""
    size = tuple(wanted[axis][0] if axis in wanted else length for axis, length in enumerate(source.size))
    sources = [wanted[axis][1] for axis in sorted(wanted)]
    if sources and isinstance(sources[0], AxisLength):
        like = sources[0].layer
        if like.size == size and sources == [AxisLength(like, axis) for axis in range(builder.dims)]:
            return builder.add("upsample", [source], like=like, **keys)
    layer = builder.add("upsample", [source], size=per_axis(size), **keys)
    if builder.sizes_as_numbers or sources != ["written"] * builder.dims:
        layer.fixed_for_size = "target size"
    return layer


def pad(
    builder: Builder,
    x: Tensor,
    amounts: Mapping[int, tuple[int, int]],
    mode: str | None = None,
    computed: bool = False,
    rounded_up: bool = False,
) -> Tensor:
    """Add values before and after at some places; negative amounts crop. `mode` is that of the layer `pad`.

    `computed` says that the amounts are known to come from a size, and `rounded_up` that a ceiling was among the
    steps, as it is in the rule SAME.
    """
    pairs = {x.place(place): pair for place, pair in amounts.items() if any(pair)}
    if pairs and not mode and (irregular := _pad_off_axes(builder, x, pairs)):
        return irregular
    for place in [place for place in pairs if _is_channels(x, place)]:
        x = grid.with_length(builder, x, place, x.shape[place] + sum(pairs.pop(place)))
    # Computed amounts of 0 keep their layer, since they may be more at another size.
    if not pairs and not computed:
        return x
    x, axes = grid.find_axes(builder, x, list(pairs))
    layer, sides = x.layer, grid.for_axes(builder, axes, pairs, (0, 0))
    fixed_for_size = "padding" if computed and layer.follows_input_size else ""
    cropped = [(max(-before, 0), max(-after, 0)) for before, after in sides]
    added = [(max(before, 0), max(after, 0)) for before, after in sides]
    if any(map(any, cropped)):
        layer = builder.add("crop", [layer], amount=per_axis(cropped))
        layer.fixed_for_size = fixed_for_size
    if layer is x.layer or any(map(any, added)):
        layer = builder.add("pad", [layer], amount=per_axis(added), mode=mode)
        layer.fixed_for_size = fixed_for_size
        layer.purpose = "rounding up" if rounded_up else None
    return grid.output_of(layer, x, axes)


def _pad_off_axes(builder: Builder, x: Tensor, pairs: Mapping[int, tuple[int, int]]) -> Tensor | None:
    """Zeros along a dimension that holds positions, but is no axis."""
    if not position_tables.has_table(x):
        if len(pairs) == 1 and (longer := blocks.resized(builder, x, *next(iter(pairs.items())))):
            return longer
        mixed = [place for place in pairs if layouts.positions([x.layout[place]]) > 1]
        if not x.layer.on_grid or all(layouts.whole_axis(x.layout[it], x.layer.size) is not None for it in mixed):
            return None
        shuffled = grid.resolve_shuffle(builder, x)
        if all(layouts.whole_axis(shuffled.layout[it], shuffled.layer.size) is not None for it in mixed):
            return None
    (place, sides), *others = pairs.items()
    if not others and min(sides) >= 0 and class_tokens.holds_map(x, place) and not position_tables.has_table(x):
        before, after = (Constant((*x.shape[:place], side, *x.shape[place + 1 :])) for side in sides)
        return class_tokens.joined(builder, [before, x, after], place)

    def padded(positions: Array) -> Array:
        amounts = [pairs.get(it, (0, 0)) for it in range(x.rank)]
        kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in amounts)
        return np.pad(positions[kept], np.maximum(amounts, 0), constant_values=position_tables.BLANK)

    return position_tables.moved(builder, x, padded, "it pads a dimension that is not a whole axis of the map")


def _is_channels(x: Tensor, place: int) -> bool:
    return layouts.only_channels(x.layout[place]) and layouts.whole_axis(x.layout[place], x.layer.size) is None


def pixel_shuffle(builder: Builder, x: Tensor, factor: int, inverse: bool = False) -> Tensor:
    """Between the channels of the third dimension from the end, and the last two."""
    channels, *places = map(x.place, (-3, -2, -1))
    binned = {
        place: x.shape[place] // factor if inverse else x.shape[place] * factor
        for place in bins.places_among(x, places)
    }
    places = [place for place in places if place not in binned]
    x, axes = grid.find_axes(builder, x, places)
    if not layouts.only_channels(x.layout[channels]):
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    scale = per_axis(grid.for_axes(builder, axes, dict.fromkeys(places, factor), 1))
    layer = builder.add("pixelunshuffle" if inverse else "pixelshuffle", [x.layer], scale=scale)
    length = x.shape[channels] * factor**2 if inverse else max(x.shape[channels] // factor**2, 1)
    layout = layouts.replaced(
        x.layout, {place: layouts.channel_dim(n) for place, n in (binned | {channels: length}).items()}
    )
    return grid.output_of(layer, replace(x, layout=layout), axes)
