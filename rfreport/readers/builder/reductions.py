"""Ops that take statistics along some dimensions: reductions, norms and softmax."""

from collections.abc import Iterable
from typing import Any, get_args

from msgspec.structs import replace

from rfreport.config.layers import Reduction
from rfreport.readers.builder import grid, layouts, regions
from rfreport.readers.builder.core import Builder, give_weights, per_axis
from rfreport.readers.builder.layouts import BATCH, CHANNEL, STACK, Factor
from rfreport.readers.builder.moving import stacks
from rfreport.readers.builder.moving.movement import squeeze
from rfreport.readers.builder.signals import recurrence
from rfreport.readers.builder.values import Constant, Tensor
from rfreport.readers.model import NotUnderstoodError

_POOLING_MODES = {"max": "max", "argmax": "max", "min": "min", "argmin": "min", "sum": "sum"}


def reduce(builder: Builder, x: Tensor, places: Iterable[int], function: str, keep: bool = True) -> Tensor:
    """`function` is `mean`, `max`, `argmax`, `sum` or any other name. With `keep`, the dimensions stay, 1 long."""
    places = set(map(x.place, places))
    mode = _POOLING_MODES.get(function)
    if _in_parts(x, places):
        x, axes = regions.pooled(builder, x, places, mode if mode == "max" else None), set[int]()
    else:
        x, axes = _axes_within(builder, x, places)
    layer = x.layer
    if len(axes) == builder.dims or (_spans_map(x, axes) and not layer.local):
        layer = builder.add("globalpool", [layer], mode=mode)
    elif axes:
        size = [1 if axis in axes else "keep" for axis in range(builder.dims)]
        layer = builder.add("adaptivepool", [layer], size=per_axis(size), mode=mode)
    left = {place: tuple(Factor(f.role, 1) for f in x.layout[place] if f.role in axes) for place in places}
    layout = layouts.replaced(x.layout, left)
    if (channels := layouts.extent(layout, CHANNEL)) != layer.channels:
        operation = function if function in get_args(Reduction) else None
        step = "mean" if function == "var" else function  # a variance is a mean, in a norm that is spelled out
        layer = builder.add_function("pointwise", layer, frozenset([step]), channels=channels, operation=operation)
    x = Tensor(layer, layout, in_windows=x.in_windows)
    return x if keep else squeeze(builder, x, places)


def softmax(builder: Builder, x: Tensor, places: Iterable[int], function: str = "softmax") -> Tensor:
    """Each value against the others along some dimensions: also `logsoftmax`, or any other name for such a function."""
    places = list(map(x.place, places))
    if _in_parts(x, places):
        return replace(x, layer=regions.mixed(builder, x, places))
    x, axes = _axes_within(builder, x, places)
    if all(x.layer.size[axis] == 1 for axis in axes):
        kind = function if function in ("softmax", "logsoftmax") else "pointwise"
        return replace(x, layer=builder.add_function(kind, x.layer, frozenset([function])))
    if x.layer.local and not _spans_map(x, axes):
        return replace(x, layer=regions.mixed(builder, x, places))
    return replace(x, layer=builder.add("attention", [x.layer], macs=0))


def layer_norm(
    builder: Builder, x: Tensor, places: Iterable[int], scale: Constant | None, bias: Constant | None
) -> Tensor:
    """With statistics over the dimensions at `places`; an RMS norm is the same."""
    x, spans_map, channels = _statistics(builder, x, map(x.place, places))
    if not spans_map:
        return _norm(builder, "layernorm", x, scale, bias)
    if channels > 1:
        return _norm(builder, "layernorm", x, scale, bias, over="space")
    return _norm(builder, "instancenorm", x, scale, bias)


def instance_norm(builder: Builder, x: Tensor, scale: Constant | None, bias: Constant | None) -> Tensor:
    """With statistics over all dimensions after the second."""
    x, spans_map, channels = _statistics(builder, x, range(2, x.rank))
    if not spans_map:
        return _norm(builder, "layernorm", x, scale, bias)
    if channels == 1:
        return _norm(builder, "instancenorm", x, scale, bias)
    if not builder.knows_weights and (scale is None or scale.values is None or scale.uniform):
        scale = bias = None  # the first half of a group norm that is spelled out, with constant ones and zeros
    return _norm(builder, "groupnorm", x, scale, bias, groups=x.layer.channels // channels)


def group_norm(builder: Builder, x: Tensor, groups: int, scale: Constant | None, bias: Constant | None) -> Tensor:
    """With statistics over each group of the second dimension, and all dimensions after it."""
    if layouts.positions(x.layout[1:2]) > 1:
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    x, spans_map, _ = _statistics(builder, x, range(2, x.rank))
    if not spans_map:
        return _norm(builder, "layernorm", x, scale, bias)
    return _norm(builder, "groupnorm", x, scale, bias, groups=groups)


def batch_norm(
    builder: Builder, x: Tensor, scale: Constant | None, bias: Constant | None, batch_statistics: bool = False
) -> Tensor:
    """With stored statistics, as at inference, or with those of all dimensions but the second."""
    x = stacks.as_batch(builder, x)
    if batch_statistics and layouts.positions(x.layout[1:2]) > 1:
        raise NotUnderstoodError("its statistics span some axes of the map only")
    affine = _learned(scale) or _learned(bias)
    keys = {"affine": None if affine else False, "batch_statistics": batch_statistics or None}
    layer = builder.add("batchnorm", [x.layer], **keys)
    give_weights(layer, scale, bias)
    return replace(x, layer=layer)


def local_response_norm(builder: Builder, x: Tensor) -> Tensor:
    """Across the second dimension."""
    if not layouts.only_channels(x.layout[1]):
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    return replace(x, layer=builder.add("lrn", [x.layer]))


def _learned(constant: Constant | None) -> bool:
    return bool(constant and constant.weights)


def _norm(builder: Builder, kind: str, x: Tensor, scale: Constant | None, bias: Constant | None, **keys: Any) -> Tensor:
    scales, shifts = _learned(scale), _learned(bias)
    affine, affine_by_default = scales or shifts, kind != "instancenorm"
    if affine != affine_by_default:
        keys["affine"] = affine
    if affine:
        keys |= {"scale": None if scales else False, "bias": None if shifts else False}
    layer = builder.add(kind, [x.layer], **keys)
    give_weights(layer, *filter(_learned, (scale, bias)))
    return replace(x, layer=layer)


def _statistics(builder: Builder, x: Tensor, places: Iterable[int]) -> tuple[Tensor, bool, int]:
    """The tensor, whether statistics over some dimensions span its map, and how many channels they span."""
    places = list(places)
    if _in_parts(x, places):
        # A norm over all of a patch is the start of patch merging.
        all_channels = layouts.extent([x.layout[place] for place in places], CHANNEL) == x.layer.channels
        patches = regions.merged_patches(builder, x, places) if all_channels and len(places) == 1 else None
        return patches or replace(x, layer=regions.mixed(builder, x, places)), False, 1
    x, axes = _axes_within(builder, x, places)
    if axes and not _spans_map(x, axes):
        for axis in sorted(axes):  # each unit reads its whole row, and keeps its place
            x = replace(x, layer=recurrence.along_axis(builder, x.layer, axis, "both"))
        axes = set()
    return x, bool(axes), layouts.extent([x.layout[place] for place in places], CHANNEL)


def _in_parts(x: Tensor, places: Iterable[int]) -> bool:
    """Whether some dimensions hold a part of an axis, as those of a window do."""
    dims = [x.layout[place] for place in places]
    if layouts.positions(dims) == 1:
        return False
    if x.layer.masked:
        raise NotUnderstoodError("it works along the queries of masked attention")
    if layouts.extent(dims, BATCH) > 1 or layouts.extent(dims, STACK) > 1 or not x.layer.on_grid:
        return False
    return any(1 < layouts.extent(dims, axis) < length for axis, length in enumerate(x.layer.size))


def _axes_within(builder: Builder, x: Tensor, places: Iterable[int]) -> tuple[Tensor, set[int]]:
    """The axes that lie wholly in some dimensions. No other axis may lie there in part."""
    places = list(places)
    x = stacks.as_channels_within(builder, x, places)
    dims = [x.layout[place] for place in places]
    if layouts.extent(dims, BATCH) > 1:
        raise NotUnderstoodError("it mixes the samples of a batch")
    # An axis of length 1 counts only where it is not merely attached to the channels.
    axes = {f.role for dim in dims for f in dim if f.role >= 0 and (f.length > 1 or not layouts.significant(dim))}
    if all(layouts.extent(dims, axis) == x.layer.size[axis] for axis in axes):
        return x, axes
    if x.layer.on_grid:  # only a factor of length 1 is left of the axis
        return x, set()
    return grid.as_vector(builder, x), set()


def _spans_map(x: Tensor, axes: set[int]) -> bool:
    return bool(axes) and all(axis in axes or length == 1 for axis, length in enumerate(x.layer.size))
