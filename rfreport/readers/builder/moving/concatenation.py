"""Joining tensors. Along the channels that is a `concat`; along an axis or the batch, each known form is tried."""

from collections.abc import Sequence

from msgspec.structs import replace

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.attention import class_tokens
from rfreport.readers.builder.broadcasting import line_up
from rfreport.readers.builder.core import Builder, weights_of
from rfreport.readers.builder.detection import anchors
from rfreport.readers.builder.layouts import BATCH, STACK
from rfreport.readers.builder.moving import blocks, joins_as_padding, rolls, stacks, strips
from rfreport.readers.builder.signals import unrolled_loops
from rfreport.readers.builder.values import Constant, Operand, Tensor, joined_lengths
from rfreport.readers.model import NotUnderstoodError


def concat(builder: Builder, operands: Sequence[Operand], place: int) -> Tensor:
    parts = [it for it in operands if isinstance(it, Tensor)]
    constants = [it for it in operands if isinstance(it, Constant) and it.count]
    place = parts[0].place(place)
    if len(parts) == 1 and not constants:
        return parts[0]
    if not constants and (loop := unrolled_loops.rolled_up(builder, parts, place)):
        return loop
    if cached := joins_as_padding.after_cache(builder, operands, place):
        return cached
    if not constants and _joins_samples(builder, parts, place):
        return _stacked(builder, parts, place)
    parts = [stacks.as_channels_within(builder, x, [place]) for x in parts]
    if not _joins_channels(parts, place):
        if levels := anchors.joined_levels(builder, operands, place):
            return levels
        if len(parts) == 1 and parts[0].layer.on_grid and not _lists_positions(parts[0], place):
            return _padded(builder, operands, parts[0], place)
        if not constants and (wrapped := joins_as_padding.circular_padding(builder, parts, place)):
            return wrapped
        if not constants and (around := blocks.side_by_side(builder, parts, place)):
            return around
        if not constants and (rolled := rolls.spelled_out(builder, parts, place)):
            return rolled
        if row := class_tokens.joined(builder, operands, place):
            return row
        if any(x.layer.on_grid and not _lists_positions(x, place) for x in parts):
            if constants:
                raise NotUnderstoodError("it joins maps along an axis")
            in_place = joins_as_padding.repeated_ends(builder, parts, place) or joins_as_padding.spliced(
                builder, parts, place
            )
            return in_place or strips.joined(builder, parts, place)
        if len(parts) == 1:
            return _padded(builder, operands, grid.regrid_along(builder, parts[0], [place]), place)
        parts = [grid.as_vector(builder, x) for x in parts]
    length = sum(x.shape[place] for x in parts)
    x = parts[0]
    if len(parts) > 1:
        parts, layout = line_up(builder, parts, joined=place)
        layout = layouts.replaced(layout, {place: layouts.channel_dim(length)})
        x = Tensor(builder.add("concat", [part.layer for part in parts]), layout, in_windows=x.in_windows)
        x.layer.size = builder.size_in(layout)
        x.layer.purpose = "side by side" if length == len(parts) else None
    if constants:
        x = grid.with_length(builder, x, place, length + sum(constant.shape[place] for constant in constants))
        x.layer.weights = weights_of(*constants)
    return x


def _joins_samples(builder: Builder, parts: list[Tensor], place: int) -> bool:
    dims = [layouts.significant(x.layout[place]) for x in parts]
    if any(factor.role not in (STACK, BATCH) for dim in dims for factor in dim):
        return False
    if any(x.layer.samples > 1 and not stacks.leads(x, place) for x in parts):
        return False
    # A batch of 1 has no factor, so it is known by its place alone.
    return any(dims) or all(
        place == 0 and not x.layout[0] and x.layer.local and x.rank == builder.dims + 2 for x in parts
    )


def _stacked(builder: Builder, parts: list[Tensor], place: int) -> Tensor:
    samples = [
        stacks.with_samples(builder, x, place, [sample])
        for x in parts
        for sample in stacks.samples_of(builder, x.layer)
    ]
    samples, layout = line_up(builder, samples)
    return stacks.with_samples(builder, replace(samples[0], layout=layout), place, [x.layer for x in samples])


def _joins_channels(parts: list[Tensor], place: int) -> bool:
    dims = [x.layout[place] for x in parts]
    if not all(map(layouts.only_channels, dims)):
        return False
    # What is left to rule out is an axis that is 1 long in every part.
    return any(map(layouts.significant, dims)) or not any(dims) or not any(x.layer.local for x in parts)


def _lists_positions(x: Tensor, place: int) -> bool:
    """Whether a dimension lists all positions as tokens or anchors do, rather than as one axis."""
    dim = x.layout[place]
    return layouts.positions([dim]) == x.layer.positions and len(dim) > 1


def _padded(builder: Builder, operands: Sequence[Operand], x: Tensor, place: int) -> Tensor:
    """Constants beside the positions of the one tensor among the operands: a border of zeros, or a class token."""
    lengths = joined_lengths(operands, place)
    at = next(order for order, operand in enumerate(operands) if isinstance(operand, Tensor))
    x, axes = grid.find_axes(builder, x, [place])
    padded = grid.add_margins(builder, "pad", x, axes, {place: (sum(lengths[:at]), sum(lengths[at + 1 :]))})
    padded.layer.weights = weights_of(*operands)
    if padded.layer.on_grid:
        padded.layer.fix_for_size("padding")
    return padded
