"""The builder's operations as rows. The batch, whose length a file leaves open, stays in the first dimension."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from rfreport.readers.builder import elementwise, grid, layouts, reductions, resizing
from rfreport.readers.builder.broadcasting import line_up
from rfreport.readers.builder.core import per_axis
from rfreport.readers.builder.layouts import Factor
from rfreport.readers.builder.moving import concatenation, movement, slicing
from rfreport.readers.builder.values import Tensor
from rfreport.readers.layered.dimensions import (
    axes_in,
    channel_count,
    has_grid,
    is_channels,
    is_flat,
    is_guessed,
    length_at,
    with_channels_at,
    within_position,
)
from rfreport.readers.layered.rows import RowBuilder
from rfreport.readers.model import NotUnderstoodError


def permute(builder: RowBuilder, x: Tensor, order: Sequence[int]) -> Tensor:
    if not order or x.place(order[0]) != 0:
        raise NotUnderstoodError("it does not keep the batch first")
    return builder.named(movement.transpose(builder, x, order))


def unsqueeze(builder: RowBuilder, x: Tensor, place: int) -> Tensor:
    if place in (0, -x.rank - 1):
        raise NotUnderstoodError("it puts an axis before the batch")
    return builder.named(movement.unsqueeze(builder, x, [place]))


def squeeze(builder: RowBuilder, x: Tensor, places: Sequence[int]) -> Tensor:
    if any(length_at(x, place) != 1 for place in places):
        raise NotUnderstoodError("it drops an axis that is not known to be 1 long")
    squeezed = movement.squeeze(builder, builder.named(x), places)
    if axes_in([x.layout[place] for place in places]):
        squeezed.layer.fixed_for_size, squeezed.layer.still_right = "result", None
    return squeezed


def merge(builder: RowBuilder, kind: str, parts: Sequence[Tensor], suffix: str = "", **keys: Any) -> Tensor:
    """An `add` or a `mul`."""
    if len(parts) == 1:
        return builder.named(parts[0], suffix)
    parts = _alike(parts)
    lined_up, layout = line_up(builder, parts)
    if any(is_flat(old) and new.layer is not old.layer for old, new in zip(parts, lined_up)):
        raise NotUnderstoodError("it merges values from different positions")
    return builder.named(elementwise.add_merge(builder, kind, lined_up, layout, **keys), suffix)


def concatenate(builder: RowBuilder, parts: Sequence[Tensor], place: int) -> Tensor:
    parts = _alike(parts)
    if any(map(is_flat, parts)) and any(map(has_grid, parts)):
        raise NotUnderstoodError("it joins values from different positions")
    joined = concatenation.concat(builder, parts, place)
    if joined.place(place) == 0 and len(parts) > 1 and joined.layer.samples == 1:
        raise NotUnderstoodError("it joins whole batches")
    joined = builder.named(joined)
    joined.layer.channels_known = all(map(channel_count, parts))
    return joined


def _alike(parts: Sequence[Tensor]) -> list[Tensor]:
    """The tensors of a merge. The output of an unknown layer is taken to be laid out as the others are."""
    lead = max(parts, key=lambda x: (not is_guessed(x), x.layer.positions))
    parts = [replace(x, layout=lead.layout) if is_guessed(x) else x for x in parts]
    if any(x.rank != lead.rank for x in parts):
        raise NotUnderstoodError("it merges tensors whose axes do not correspond")
    return parts


def along_channels(builder: RowBuilder, kind: str, x: Tensor, places: Sequence[int], suffix: str = "") -> Tensor:
    """A softmax or the like, which has no geometry as long as it stays within a position."""
    if not all(within_position(x, place) for place in places):
        raise NotUnderstoodError("it normalises over positions, not over channels")
    return builder.row(kind, [x], suffix=suffix)


def reduce(builder: RowBuilder, x: Tensor, places: Sequence[int], keep: bool, mode: str) -> Tensor:
    """`mode` is that of the layer `globalpool`."""
    reduced = set(map(x.place, places))
    if 0 in reduced:
        raise NotUnderstoodError("it reduces the batch")
    # A single channel shows no place, but it gets its row too, since an override may make it several.
    usual_place = 1 if builder.channels_first else x.rank - 1
    for place in reduced:
        if is_channels(x, place) and (x.shape[place] > 1 or place == usual_place):
            layer = builder.add("pointwise", [x.layer], channels=1, operation="mean" if mode == "avg" else mode)
            x = Tensor(layer, layouts.replaced(x.layout, {place: ()}))
            x.layer.fixed_for_size = ""
            break
    rank, first = x.rank, len(builder.layers)
    if has_grid(x) and axes_in(x.layout) == axes_in([x.layout[place] for place in reduced]):
        # To pool all its axes is a global pooling, also where it has lost some of the network's.
        lost = tuple(Factor(axis, 1) for axis in range(builder.dims) if axis not in axes_in(x.layout))
        x = replace(x, layout=(*x.layout, lost))
    x = reductions.reduce(builder, x, [*reduced, *range(rank, x.rank)], mode)
    for layer in builder.layers[first:]:
        if layer.kind in ("globalpool", "adaptivepool"):
            layer.keys["mode"] = mode
    # What is reduced is 1 long at every size, so it is no axis any more.
    layout = tuple(
        () if place in reduced else dim for place, dim in enumerate(x.layout[:rank]) if keep or place not in reduced
    )
    return builder.named(replace(x, layout=layout))


def pad(builder: RowBuilder, x: Tensor, pairs: Sequence[tuple[int, int]], mode: str | None) -> Tensor:
    """One pair for each dimension."""
    padded = [place for place, pair in enumerate(pairs) if any(pair)]
    if any(not axes_in([x.layout[place]]) and not length_at(x, place) for place in padded):
        raise NotUnderstoodError("it pads the batch, or channels whose number is not known")
    return builder.named(resizing.pad(builder, x, dict(enumerate(pairs)), mode))


def split(builder: RowBuilder, x: Tensor, place: int, cuts: int | Sequence[int]) -> list[Tensor]:
    """Equal parts, or those between the given indices. Each is named `NAME.0`, `NAME.1` and so on."""
    place = x.place(place)
    if isinstance(cuts, int):
        if is_channels(x, place):
            x = with_channels_at(x, place)
            return [builder.row("split", [x], suffix=str(part), parts=cuts, part=part) for part in range(cuts)]
        unstacks = place == 0 and x.layer.samples > 1
        length = x.shape[0] if unstacks else length_at(x, place)
        if not length or length % cuts:
            raise NotUnderstoodError(f"its axis is not known to divide into {cuts} parts")
        if unstacks:
            parts = slicing.split(builder, x, 0, [length // cuts] * cuts)
            return [builder.named(part, str(number)) for number, part in enumerate(parts)]
        cuts = range(length // cuts, length, length // cuts)
    before = [slice(None)] * place
    bounds = zip([None, *cuts], [*cuts, None])
    return [subscript(builder, x, [*before, slice(*pair)], str(number)) for number, pair in enumerate(bounds)]


def subscript(builder: RowBuilder, x: Tensor, items: Sequence[slice | int | None], suffix: str = "") -> Tensor:
    """`x[items]`; None inserts a dimension."""
    if items and items[0] != slice(None):
        raise NotUnderstoodError("it slices the batch")
    indexed = [item for item in items if item is not None]
    parts = {
        x.place(place): item if isinstance(item, slice) else slice(item, item + 1 or None)
        for place, item in enumerate(indexed)
        if item != slice(None)
    }
    spatial = {place: part for place, part in parts.items() if not within_position(x, place)}
    for place in sorted(parts.keys() - spatial.keys()):
        if is_channels(x, place) or x.shape[place] > 1:
            x = _some_channels(builder, x, place, parts[place])
    x = _cropped_and_strided(builder, x, spatial)
    dims = iter(x.layout)
    layout = []
    for item in items:
        dim = () if item is None else next(dims)
        if not isinstance(item, int):
            layout.append(dim)
    x = builder.named(replace(x, layout=(*layout, *dims)), suffix)
    # Bounds that take all of an axis of length 1 make no crop, but may take less at another size.
    if x.layer.follows_input_size and not all(map(slicing.cuts_margins, spatial.values())):
        x.layer.fixed_for_size = "slice"
    return x


def _some_channels(builder: RowBuilder, x: Tensor, place: int, part: slice) -> Tensor:
    """In the file's own bounds, which hold where an override changes the number of channels."""
    x, start, stop = with_channels_at(x, place), part.start or 0, part.stop
    from_the_front = start >= 0 and (stop is None or stop > 0)
    if from_the_front and stop is None and part.step in (None, 1):
        layer = builder.add("split", [x.layer], offset=start)
    else:
        taken = range(channel_count(x) or (from_the_front and stop) or 0)[part]
        if not taken:
            raise NotUnderstoodError("the number of channels that it takes is not known")
        layer = builder.add("split", [x.layer], channels=len(taken), offset=min(taken[0], taken[-1]) or None)
    layer.fixed_for_size = "slice" if is_flat(x) and not from_the_front else ""
    return Tensor(layer, layouts.replaced(x.layout, {place: layouts.channel_dim(layer.channels)}))


def _cropped_and_strided(builder: RowBuilder, x: Tensor, parts: dict[int, slice]) -> Tensor:
    """One `crop` for all axes, and then one `subsample`."""
    if not parts:
        return x
    if any((part.step or 1) < 0 for part in parts.values()):
        raise NotUnderstoodError("it reverses an axis")
    for place, part in parts.items():
        x = slicing.slice_along(builder, x, place, slice(part.start, part.stop))
    steps = {place: part.step for place, part in parts.items() if (part.step or 1) > 1}
    if not steps:
        return x
    x, axes = grid.find_axes(builder, x, list(steps))
    layer = builder.add("subsample", [x.layer], stride=per_axis(grid.for_axes(builder, axes, steps, 1)))
    return grid.output_of(layer, x, axes)
