"""A reshape as one row: an `identity`, a `flatten`, a pixel shuffle, or a `reshape` that makes a map of a vector."""

from collections.abc import Sequence
from math import prod

from msgspec.structs import replace

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.layouts import CHANNEL, Dim
from rfreport.readers.builder.values import Tensor
from rfreport.readers.layered.dimensions import axes_in, channel_count, has_grid, is_flat
from rfreport.readers.layered.rows import RowBuilder, map_roles, size_and_channels
from rfreport.readers.model import NotUnderstoodError

COPIED, INFERRED = 0, -1  # in a target


def flatten(builder: RowBuilder, x: Tensor, suffix: str = "") -> Tensor:
    if axes_in(x.layout[:1]):
        raise NotUnderstoodError("it flattens only some axes of the map")
    flat = grid.regrid(builder, x, (x.layout[0], layouts.channel_dim(prod(x.shape[1:]))), always=True)
    flat.layer.scrambled = False  # what reads it is global: it is never put on a grid again
    flat.layer.follows_input_size &= has_grid(x) or is_flat(x)
    flat.layer.channels_known = channel_count(x) is not None
    return builder.named(flat, suffix)


def reshape(builder: RowBuilder, x: Tensor, target: Sequence[int]) -> Tensor:
    """`target` leaves out the batch."""
    if not target or min(target) < INFERRED or list(target).count(INFERRED) > 1:
        raise NotUnderstoodError(f"its target {list(target)} is not a shape")
    if len(target) == 1:
        return flatten(builder, x)
    lengths = _resolved(x, target)
    as_channels = (x.layout[0], *map(layouts.channel_dim, lengths))
    wide = {place for place, length in enumerate(lengths) if length != 1}
    channel_places = {len(target) - 1, 0} if builder.channels_first else {len(target) - 1}
    makes_map = len(target) == builder.dims + 1 and (len(wide) > 1 or not wide <= channel_places)
    if has_grid(x):
        if kept := _keeping_grid(builder, x, target, lengths, makes_map):
            return kept
    elif not makes_map:
        return builder.named(replace(x, layout=as_channels))
    elif not is_flat(x) and (channel_count(x) or min(target) > 0):
        return _new_map(builder, x, lengths)
    if makes_map:
        raise NotUnderstoodError("it moves values between positions of the map")
    return replace(flatten(builder, x), layout=as_channels)


def _resolved(x: Tensor, target: Sequence[int]) -> list[int]:
    """The lengths that a target stands for."""
    lengths = [x.shape[x.place(place)] if length == COPIED else length for place, length in enumerate(target, 1)]
    values, given = prod(x.shape[1:]), prod(length for length in lengths if length != INFERRED)
    fits = values % given == 0 if INFERRED in lengths else values == given
    if not fits and channel_count(x) and (x.layer.size_known or not has_grid(x)):
        raise NotUnderstoodError(f"its target {list(target)} does not hold the {values:,} values that it gets")
    return [max(values // given, 1) if length == INFERRED else length for length in lengths]


def _new_map(builder: RowBuilder, x: Tensor, lengths: list[int]) -> Tensor:
    roles = map_roles(builder.dims, builder.channels_first)
    size, channels = size_and_channels(roles, [None, *lengths], builder.dims)
    layout = layouts.from_roles(roles, 1, channels or 1, size or ())
    made = grid.regrid(builder, x, (x.layout[0], *layout[1:]), always=True)
    made.layer.fixed_for_size = ""
    return builder.named(made)


def _keeping_grid(
    builder: RowBuilder, x: Tensor, target: Sequence[int], lengths: list[int], makes_map: bool
) -> Tensor | None:
    """The reshaped tensor, if each position keeps its channels, or if it is a pixel shuffle's last step."""
    if not channel_count(x) or prod(lengths) != prod(x.shape[1:]):
        return None
    layout = layouts.reshaped(((), *x.layout[1:]), (1, *lengths))
    if layout is None:
        return None
    view = Tensor(x.layer, (x.layout[0], *layout[1:]))
    if makes_map:
        view = grid.resolve_shuffle(builder, view)
    # Axes may be cut into windows, but only in dimensions of their own: a map of such pieces is on no grid.
    may_cut = view.rank > builder.dims + 2
    if not all(_keeps_positions(dim, view.layer.size, may_cut) for dim in view.layout[1:]):
        return None
    view = builder.named(view)
    names_a_length = any(length > 0 and layouts.positions([dim]) > 1 for length, dim in zip(target, view.layout[1:]))
    if names_a_length or any(x.layer.size[axis] == 1 for axis in axes_in(x.layout[1:])):
        view.layer.fixed_for_size = "target"
    return view


def _keeps_positions(dim: Dim, size: Sequence[int], may_cut: bool) -> bool:
    if layouts.only_channels(dim):
        return True
    factors = layouts.significant(dim)
    return all(factor.role != CHANNEL and (may_cut or factor.length == size[factor.role]) for factor in factors)
