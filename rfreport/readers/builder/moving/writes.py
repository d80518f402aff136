"""Writing into a part of a tensor, as a cost volume is filled in."""

from collections.abc import Mapping

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving.concatenation import concat
from rfreport.readers.builder.moving.slicing import slice_along
from rfreport.readers.builder.values import Constant, Operand, Tensor


def assign(builder: Builder, target: Operand, region: Mapping[int, range], value: Tensor) -> Tensor:
    """`target` after `target[region] = value`. The region is a run of indices at some places, in the value's shape.

    Along each place in turn, the result is the new piece joined to what lies before and after it. Channels come first.
    """
    partial = [place for place, indices in region.items() if len(indices) < target.shape[place]]
    if not partial:
        return value
    place = min(partial, key=lambda it: not layouts.only_channels(value.layout[it]))
    indices, length = region[place], target.shape[place]
    inside = _piece(builder, target, place, indices)
    if layouts.only_channels(value.layout[place]) and isinstance(inside, Tensor):
        # The channels beside it read all of the target's positions already, so what it keeps adds none.
        inside = Constant(inside.shape)
    written = assign(builder, inside, {it: region[it] for it in partial if it != place}, value)
    before = [_piece(builder, target, place, range(indices.start))] if indices.start else []
    after = [_piece(builder, target, place, range(indices.stop, length))] if indices.stop < length else []
    return concat(builder, [*before, written, *after], place)


def _piece(builder: Builder, target: Operand, place: int, indices: range) -> Operand:
    if isinstance(target, Tensor):
        return slice_along(builder, target, place, slice(indices.start, indices.stop))
    return Constant((*target.shape[:place], len(indices), *target.shape[place + 1 :]), target.weights)
