"""Tensor operations that Caffe and Keras have in common: reshapes, merges, reductions and slices."""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod
from typing import Any

from rfreport.readers.model import NotUnderstoodError, compacted
from rfreport.readers.tensors import CHANNELS, UNIT, Axes, Axis, Builder, Tensor, map_axes, shape_of, unfolded

COPIED, INFERRED = 0, -1  # in the target of a reshape
Step = tuple[str, dict[str, Any]]  # a layer's type and keys


def chain(builder: Builder, tensor: Tensor, steps: Sequence[Step], axes: Axes) -> Tensor:
    """Several layers for one of the file's; the last takes its name."""
    *first, (last, last_keys) = steps or [("identity", {})]
    for kind, keys in first:
        tensor = builder.add(kind, [tensor], suffix=kind, **keys)
    return builder.add(last, [tensor], axes, **last_keys)


def permute(builder: Builder, tensor: Tensor, order: Sequence[int]) -> Tensor:
    places = [tensor.place(index) for index in order]
    if sorted(places) != list(range(len(tensor.axes))) or places[0]:
        raise NotUnderstoodError("it does not keep the batch first and every other axis once")
    shuffles = tensor.axes.count(CHANNELS) > 1
    return builder.add("pointwise" if shuffles else "identity", [tensor], tuple(tensor.axes[place] for place in places))


def flatten(builder: Builder, tensor: Tensor, suffix: str = "") -> Tensor:
    if tensor.axes[0] in tensor.grid:
        raise NotUnderstoodError("it flattens only some axes of the map")
    return builder.add("flatten", [tensor], (tensor.axes[0], CHANNELS), suffix=suffix)


def reshape(builder: Builder, tensor: Tensor, target: Sequence[int]) -> Tensor:
    """`target` leaves out the batch."""
    if not target or min(target) < INFERRED or list(target).count(INFERRED) > 1:
        raise NotUnderstoodError(f"its target {list(target)} is not a shape")
    if len(target) == 1:
        return flatten(builder, tensor)
    lengths = _resolved(builder, tensor, target)
    wide = [place for place, length in enumerate(lengths) if length != 1]
    as_channels = (tensor.axes[0], *(UNIT if length == 1 else CHANNELS for length in lengths))
    channel_places = {len(target) - 1, 0} if builder.channels_first else {len(target) - 1}
    makes_map = len(target) == builder.dims + 1 and (len(wide) > 1 or not channel_places.issuperset(wide))
    if not tensor.grid and not makes_map:
        return builder.add("identity", [tensor], as_channels)
    if not tensor.grid and not tensor.flat and all(lengths):
        axes = map_axes(builder.dims, builder.channels_first)
        shape = shape_of(axes, [None, *lengths], builder.dims)
        return builder.add("reshape", [tensor], axes, channels=shape.channels, size=compacted(shape.size or ()))
    if tensor.grid and (kept := _keeping_grid(builder, tensor, target, lengths)):
        return builder.add("identity", [tensor], (tensor.axes[0], *kept))
    if makes_map:
        raise NotUnderstoodError("it moves values between positions of the map")
    return flatten(builder, tensor)._replace(axes=as_channels)


def _resolved(builder: Builder, tensor: Tensor, target: Sequence[int]) -> list[int]:
    """The lengths that a target stands for; 0 where they are not known."""
    lengths = [
        builder.length(tensor, tensor.axes[tensor.place(place)]) or 0 if length == COPIED else length
        for place, length in enumerate(target, 1)
    ]
    grid = tuple(axis for axis in tensor.grid if axis != tensor.axes[0])
    values = (builder.length(tensor, grid) or 0) * (builder.shape(tensor).channels or 0)
    given = prod(length for length in lengths if length != INFERRED)
    if values and given and (values % given if INFERRED in lengths else values != given):
        raise NotUnderstoodError(f"its target {list(target)} does not hold the {values:,} values that it gets")
    return [(given and values // given) if length == INFERRED else length for length in lengths]


def _keeping_grid(builder: Builder, tensor: Tensor, target: Sequence[int], lengths: list[int]) -> list[Axis] | None:
    """The target's axes, if each position keeps its channels."""
    order = [axis for axis in unfolded(tensor.axes[1:]) if axis != UNIT]
    direction = -1 if order[:1] == [CHANNELS] else 1  # positions first
    grid = [axis for axis in order[::direction] if axis != CHANNELS]
    if order[::direction][: len(grid)] != grid:
        return None
    pending = [axis for axis in grid if builder.length(tensor, axis) != 1]
    fixed = len(pending) < len(grid)
    only_channels_given = prod(length or 1 for length in lengths) == builder.shape(tensor).channels
    axes: list[Axis] = []
    for written, length in list(zip(target, lengths))[::direction]:
        if length == 1 or not pending:
            axes.append(UNIT if length == 1 else CHANNELS)
            continue
        if length == builder.length(tensor, pending[0]):
            count = 1
        elif length == builder.length(tensor, tuple(pending)) or (written == INFERRED and only_channels_given):
            count = len(pending)
        else:
            return None
        axes.append(pending[0] if count == 1 else tuple(pending[::direction]))
        pending, fixed = pending[count:], fixed or written > 0
    if pending:
        return None
    if fixed:
        builder.baked(tensor, "target")
    return axes[::direction]


def expand(builder: Builder, tensor: Tensor, index: int) -> Tensor:
    place = tensor._replace(axes=(*tensor.axes, UNIT)).place(index)
    if not place:
        raise NotUnderstoodError("it puts an axis before the batch")
    return builder.add("identity", [tensor], (*tensor.axes[:place], UNIT, *tensor.axes[place:]))


def squeeze(builder: Builder, tensor: Tensor, indices: Sequence[int]) -> Tensor:
    places = {tensor.place(index) for index in indices}
    for axis in (tensor.axes[place] for place in places):
        if builder.length(tensor, axis) != 1:
            raise NotUnderstoodError("it drops an axis that is not known to be 1 long")
        if axis not in (UNIT, CHANNELS):
            builder.baked(tensor, "result")
    return builder.add("identity", [tensor], tuple(it for place, it in enumerate(tensor.axes) if place not in places))


def common_axes(tensors: Sequence[Tensor]) -> Axes:
    """The axes of a merge, where an axis of length 1 is broadcast."""
    tensors = [tensor for tensor in tensors if not tensor.guessed] or tensors[:1]
    if len({tensor.axes for tensor in tensors}) == 1:
        return tensors[0].axes
    meeting = [set(axes) - {UNIT} for axes in zip_longest(*(tensor.axes for tensor in tensors))]
    merged = tuple(next(iter(axes), UNIT) for axes in meeting)
    named = [axis for axis in unfolded(merged) if axis != UNIT]
    if any(len(axes) > 1 or None in axes for axes in meeting) or len(set(named)) < len(named):
        raise NotUnderstoodError("it merges tensors whose axes do not correspond")
    return merged


def merge(builder: Builder, kind: str, tensors: Sequence[Tensor], suffix: str = "", **keys: Any) -> Tensor:
    if len(tensors) == 1:
        return builder.add("identity", tensors, suffix=suffix)
    return builder.add(kind, tensors, common_axes(tensors), suffix=suffix, **keys)


def concatenate(builder: Builder, tensors: Sequence[Tensor], index: int) -> Tensor:
    result = tensors[0]._replace(axes=common_axes(tensors))
    if result.axes[result.place(index)] != CHANNELS:
        result = result.with_channels_at(index)
    return builder.add("concat" if len(tensors) > 1 else "identity", tensors, result.axes)


def along_channels(builder: Builder, kind: str, tensor: Tensor, indices: Sequence[int], suffix: str = "") -> Tensor:
    """A softmax or the like, which has no geometry as long as it stays within a position."""
    if any(tensor.axes[tensor.place(index)] not in (CHANNELS, UNIT) for index in indices):
        raise NotUnderstoodError("it normalises over positions, not over channels")
    return builder.add(kind, [tensor], suffix=suffix)


def reduce(builder: Builder, tensor: Tensor, indices: Sequence[int], keep: bool, mode: str | None = None) -> Tensor:
    places = {tensor.place(index) for index in indices}
    reduced = unfolded(tensor.axes[place] for place in places)
    if 0 in places or 0 < reduced.count(CHANNELS) < tensor.axes.count(CHANNELS):
        raise NotUnderstoodError("it reduces the batch, or only some of the channels")
    steps: list[Step] = [("pointwise", {"channels": 1})] if CHANNELS in reduced else []
    left = [axis for axis in tensor.grid if axis not in reduced]
    if tensor.grid and not left:
        steps.append(("globalpool", {"mode": mode}))
    elif left != tensor.grid:
        size = [1 if axis in reduced else "keep" for axis in range(builder.dims)]
        steps.append(("adaptivepool", {"size": size, "mode": mode}))
    axes = [UNIT if place in places else axis for place, axis in enumerate(tensor.axes) if keep or place not in places]
    return chain(builder, tensor, steps, tuple(axes))


def take(builder: Builder, tensor: Tensor, index: int, part: slice) -> Tensor:
    """A slice of one axis."""
    return subscript(builder, tensor, [*[slice(None)] * tensor.place(index), part])


def split(builder: Builder, tensor: Tensor, index: int, cuts: int | Sequence[int]) -> list[Tensor]:
    """Equal parts, or those between the given indices. Each is named `NAME.0`, `NAME.1` and so on."""
    name, length = builder.name, builder.length(tensor, tensor.axes[tensor.place(index)])
    if isinstance(cuts, int) and tensor.is_channels(index):
        return [builder.add("split", [tensor], suffix=str(part), parts=cuts, part=part) for part in range(cuts)]
    if isinstance(cuts, int):
        if not length or length % cuts:
            raise NotUnderstoodError(f"its axis is not known to divide into {cuts} parts")
        cuts = range(length // cuts, length, length // cuts)
    parts = []
    try:
        for number, (start, stop) in enumerate(zip([None, *cuts], [*cuts, None])):
            builder.name = f"{name}.{number}"
            parts.append(take(builder, tensor, index, slice(start, stop)))
    finally:
        builder.name = name
    return parts


def subscript(builder: Builder, tensor: Tensor, items: Sequence[slice | int | None]) -> Tensor:
    """`tensor[items]`; None inserts an axis."""
    steps: list[Step] = []
    axes: list[Axis] = []
    crops, strides = [(0, 0)] * builder.dims, [1] * builder.dims
    if items and items[0] != slice(None):
        raise NotUnderstoodError("it slices the batch")
    place = 0
    for item in items:
        if item is None:
            axes.append(UNIT)
            continue
        axis = tensor.axes[tensor.place(place)]
        part = item if isinstance(item, slice) else slice(item, item + 1 or None)
        if isinstance(item, slice):
            axes.append(axis)
        if isinstance(axis, int) and (part.step or 1) > 0:
            crops[axis], strides[axis] = _cropped(builder, tensor, axis, part), part.step or 1
        elif part != slice(None) and not (axis == UNIT and item in (0, -1)):
            steps.append(_channel_slice(builder, tensor.with_channels_at(place), part))
        place += 1
    if any(map(any, crops)):
        steps.append(("crop", {"amount": compacted(crops)}))
    if max(strides) > 1:
        steps.append(("avgpool", {"kernel": 1, "stride": compacted(strides)}))
    return chain(builder, tensor, steps, (*axes, *tensor.axes[place:]))


def _cropped(builder: Builder, tensor: Tensor, axis: int, part: slice) -> tuple[int, int]:
    if (part.start or 0) >= 0 and (part.stop is None or part.stop < 0):
        return part.start or 0, -(part.stop or 0)
    length = builder.baked(tensor, "slice")[axis]
    start, stop, _ = part.indices(length)
    return start, length - stop


def _channel_slice(builder: Builder, tensor: Tensor, part: slice) -> Step:
    start, stop = part.start or 0, part.stop
    if part.step in (None, 1) and start >= 0 and stop is None:
        return "split", {"offset": start}
    channels = builder.shape(tensor).channels or (stop if start >= 0 and (stop or 0) > 0 else None)
    if not channels or not (taken := range(channels)[part]):
        raise NotUnderstoodError("the number of channels that it takes is not known")
    return "split", {"channels": len(taken), "offset": min(taken[0], taken[-1]) or None}
