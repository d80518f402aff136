"""Taking tensors apart, and joining them."""

import numpy as np

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.length_ratios import proportion
from rfreport.readers.builder.moving import concatenation, position_tables, slicing, unfolding
from rfreport.readers.builder.values import AxisLength, Constant, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.evaluation import concat_axis, slices, split_lengths


def _slice(builder: Builder, call: Call) -> Tensor:
    x = call.x
    origins = zip(call.origins("starts", 1), call.origins("ends", 2))
    for (place, part), tags in zip(slices(call, x.shape).items(), origins):
        if not _always_takes_all(call, place, part):
            x = slicing.slice_along(builder, x, place, part, computed=any(tags))
    return x


def _always_takes_all(call: Call, place: int, part: slice) -> bool:
    """Super-resolution networks end in `y[..., :scale * width]`, which cuts nothing off if nothing was padded."""
    x, end = call.x, call.const(2)
    axis = layouts.whole_axis(x.layout[place], x.layer.size)
    if end is None or end.multiple is None or axis is None:
        return False
    if (part.start, part.step) != (0, 1) or call.weight(1).follows_size:
        return False
    tag, factor = end.multiple
    return proportion(AxisLength(x.layer, axis), call.file.lengths[tag - 1]) == factor


def _split(builder: Builder, call: Call) -> list[Tensor]:
    x, place = call.x, call.get("axis", 0)
    lengths = split_lengths(call, x.shape[place])
    if sum(lengths) != x.shape[place] and x.layer.size_known and x.layer.channels_known:
        raise NotUnderstoodError(f"it was made for a length of {sum(lengths):,}, and gets {x.shape[place]:,}")
    return slicing.split(builder, x, place, lengths)


def _gather_nd(builder: Builder, call: Call) -> Tensor:
    """The last dimension of the indices holds a coordinate for each leading dimension of the data."""
    x, indices = call.x, call.constant(call.weight(1))
    if call.get("batch_dims"):
        raise NotUnderstoodError("it picks positions by a list for each sample")
    coordinates = tuple(np.moveaxis(slicing.table_of(indices), -1, 0))
    if len(coordinates) == 1:
        return slicing.take(builder, x, 0, Constant(indices.shape[:-1], load=lambda: coordinates[0]))
    return position_tables.moved(builder, x, lambda positions: positions[coordinates], "it picks positions by a list")


def _concat(builder: Builder, call: Call) -> Tensor:
    parts, place = call.operands(), concat_axis(call)
    return unfolding.spelled_out(builder, parts, place) or concatenation.concat(builder, parts, place)


HANDLERS = {
    "GatherND": _gather_nd,
    "Slice": _slice,
    "Split": _split,
    "Gather": lambda builder, call: slicing.take(builder, call.x, call.get("axis", 0), call.constant(call.weight(1))),
    "GatherElements": lambda builder, call: slicing.take_along(
        builder, call.x, call.get("axis", 0), call.constant(call.weight(1))
    ),
    "Concat": _concat,
}
