"""Lining up the tensors of a merge, so that each dimension means the same in all of them."""

from math import prod

from rfreport.readers.builder import grid, layouts, regions
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import KEY, STACK, Dim, Layout
from rfreport.readers.builder.moving import stacks
from rfreport.readers.builder.moving.movement import with_rank
from rfreport.readers.builder.signals import bins
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import NotUnderstoodError


def line_up(builder: Builder, parts: list[Tensor], joined: int | None = None) -> tuple[list[Tensor], Layout]:
    """Tensors whose dimensions mean the same, apart from the `joined` one, and the layout that they broadcast to."""
    rank = max(x.rank for x in parts)
    parts = [with_rank(x, rank) for x in parts]
    samples = max(x.layer.samples for x in parts)
    if samples > 1:
        parts = [stacks.as_batch(builder, x) for x in parts]
    layout = _common_layout(parts, joined)
    if layout is None:
        shuffled = [grid.resolve_shuffle(builder, x) for x in parts]
        layout = _common_layout(shuffled, joined)
        if layout is None:
            spread = _spread(builder, parts, joined)
            layout = _common_layout(spread, joined)
            shuffled = shuffled if layout is None else spread
        parts = shuffled
    if layout is None:
        parts = [_with_axes_of(builder, x, parts, joined) for x in parts]
        layout = _common_layout(parts, joined)
    if layout is None:
        lead = max(parts, key=lambda x: (x.layer.on_grid, prod(x.shape), x.layer.positions))
        parts = [x if x is lead or x.layer.on_grid else _regrid_like(builder, x, lead, joined) for x in parts]
        layout = _common_layout(parts, joined)
    if layout is None or (any(x.layer.scrambled for x in parts) and any(x.layer.on_grid for x in parts)):
        raise NotUnderstoodError("it merges values from different positions")
    if samples > 1 and {x.layer.samples for x in parts} - {1} != {layouts.extent(layout, STACK)}:
        raise NotUnderstoodError("it mixes the samples of a batch")
    return parts, layout


def _with_axes_of(builder: Builder, x: Tensor, parts: list[Tensor], joined: int | None) -> Tensor:
    """Bins that were an axis become it again, where another part still has that axis."""
    lost, axes = bins.lost_axes(x), {}
    for place in bins.places_among(x, range(x.rank)):
        for other in parts:
            axis = layouts.whole_axis(other.layout[place], other.layer.size)
            if axis is not None and axis in lost and other.shape[place] == x.shape[place] and place != joined:
                axes[place] = axis
    return bins.to_axes(builder, x, axes) if axes else x


def _spread(builder: Builder, parts: list[Tensor], joined: int | None) -> list[Tensor]:
    lead = max(parts, key=lambda x: (x.layer.on_grid, layouts.positions(x.layout)))
    return [x if x is lead or not x.layer.on_grid else regions.spread_like(builder, x, lead, joined) for x in parts]


def _regrid_like(builder: Builder, x: Tensor, lead: Tensor, joined: int | None) -> Tensor:
    layout = tuple(
        dim if own == length and place != joined else layouts.channel_dim(own)
        for place, (own, length, dim) in enumerate(zip(x.shape, lead.shape, lead.layout))
    )
    return grid.regrid(builder, x, layout)


def _common_layout(parts: list[Tensor], joined: int | None) -> Layout | None:
    """The layout that they broadcast to as they are; None if some dimension means different things in them."""
    first = parts[0]
    if all(x.layout == first.layout for x in parts):
        return first.layout
    lead = max(parts, key=lambda x: (x.layer.local, x.layer.positions))
    layout: list[Dim] = []
    for place, dims in enumerate(zip(*(x.layout for x in parts))):
        long = {factors for dim in dims if (factors := layouts.plain(dim))}
        # Whole axes or channels of unequal lengths are let through: that is for the merge to report.
        alike = all(len(dim) == 1 for dim in long) and len({(dim[0].role, dim[0].step) for dim in long}) == 1
        if len(long) > 1 and not alike and place != joined:
            return None
        longest = max(long, default=())
        ordered = [dim for dim in dims if any(factor.role <= KEY for factor in dim)]
        layout.append(next((dim for dim in (*ordered, lead.layout[place]) if layouts.plain(dim) == longest), longest))
    sizes = [[layouts.extent(x.layout, axis) for axis in range(len(lead.layer.size))] for x in parts]
    for axis, length in enumerate(map(max, zip(*sizes))):
        if layouts.extent(layout, axis) != length:
            return None
        if length > 1:
            layout = [tuple(it for it in dim if it.role != axis or it.length > 1) for dim in layout]
    broadcasts = len({tuple(length == 1 for length in size) for size in sizes}) > 1
    if joined is not None and broadcasts and all(x.layer.size_known for x in parts):
        return None
    return tuple(layout)
