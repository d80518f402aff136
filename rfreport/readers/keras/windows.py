"""Keras's layers that work on a grid: convolution, pooling, padding, cropping and resizing."""

from functools import partial
from typing import Any, Literal

from rfreport.readers.builder.values import Tensor
from rfreport.readers.keras.calls import Handler, KerasCall
from rfreport.readers.layered import tensor_ops
from rfreport.readers.layered.dimensions import (
    MapView,
    axes_in,
    is_channels,
)
from rfreport.readers.model import NotUnderstoodError, compacted

_INTERPOLATIONS = {"nearest": None, "bilinear": "linear", "bicubic": "cubic"}


def _padding(call: KerasCall) -> str | None:
    rule = call.get("padding", Literal["valid", "same", "causal", "VALID", "SAME"], "valid").lower()
    return None if rule == "valid" else rule


def _window(call: KerasCall, grid: MapView) -> dict[str, Any]:
    count = len(grid.order)
    return {
        "kernel": grid.each(call.each("kernel_size", count), 1),
        "stride": grid.each(call.each("strides", count, 1), 1, 1),
        "dilation": grid.each(call.each("dilation_rate", count, 1), 1, 1),
        "pad": _padding(call),
    }


def _unless_one(call: KerasCall, key: str) -> int | None:
    value: int = call.get(key, int, 1)
    return None if value == 1 else value


def _conv(count: int, call: KerasCall) -> Tensor:
    grid = call.map(count)
    keys = _window(call, grid) | {"channels": call.get("filters", int), "groups": _unless_one(call, "groups")}
    return call.activated("conv", grid.tensor, **keys)


def _depthwise(count: int, call: KerasCall) -> Tensor:
    grid = call.map(count)
    keys = _window(call, grid) | {"groups": "depthwise", "multiplier": _unless_one(call, "depth_multiplier")}
    return call.activated("conv", grid.tensor, **keys)


def _separable(count: int, call: KerasCall) -> Tensor:
    grid = call.map(count)
    keys = _window(call, grid) | {"channels": call.get("filters", int), "separable": True}
    return call.activated("conv", grid.tensor, **keys, multiplier=_unless_one(call, "depth_multiplier"))


def _transposed(count: int, call: KerasCall) -> Tensor:
    grid = call.map(count)
    keys = _window(call, grid) | {"channels": call.get("filters", int)}
    if call.settings.get("output_padding") is not None:
        keys["output_pad"] = grid.each(call.each("output_padding", count), 0)
    return call.activated("deconv", grid.tensor, **keys)


def pool(kind: str, count: int, call: KerasCall) -> Tensor:
    grid, pad = call.map(count), _padding(call)
    kernel = call.each("pool_size", count, 2)
    stride = grid.each(call.each("strides", count, kernel), 1, grid.each(kernel, 1))
    return call.builder.row(kind, [grid.tensor], kernel=grid.each(kernel, 1), stride=stride, pad=pad)


def tensorflow_pool(kind: str, count: int, call: KerasCall) -> Tensor:
    """`tf.nn` may give a window and its padding for the batch and the channels too."""
    grid = call.map(count)

    def spatial(values: list[Any], neutral: Any) -> list[Any]:
        if len(values) == 1:
            return values * count
        if len(values) == count:
            return values
        first = 2 if is_channels(grid.tensor, 1) else 1
        others = values[:first] + values[first + count :]
        if len(values) != count + 2 or any(value != neutral for value in others):
            raise NotUnderstoodError("it pools along the batch or the channels")
        return values[first : first + count]

    kernel = grid.each(spatial(call.axes("ksize"), 1), 1)
    stride = grid.each(spatial(call.axes("strides", 1), 1), 1, kernel)
    if isinstance(call.settings.get("padding"), list):
        pad = grid.each(spatial(call.get("padding", list[tuple[int, int]]), (0, 0)), 0, 0)
    else:
        pad = _padding(call)
    return call.builder.row(kind, [grid.tensor], kernel=kernel, stride=stride, pad=pad)


def _global_pool(mode: str, count: int, call: KerasCall) -> Tensor:
    first = 2 if call.get("data_format", str, "") == "channels_first" else 1
    if call.tensor.rank != count + 2:
        raise NotUnderstoodError(f"it is {count}-D, but its input has {call.tensor.rank} axes")
    keep = call.get("keepdims", bool, False)
    return tensor_ops.reduce(call.builder, call.tensor, range(first, first + count), keep, mode)


def _adaptive_pool(mode: str, count: int, call: KerasCall) -> Tensor:
    grid = call.map(count)
    size = grid.each(call.each("output_size", count), "keep")
    return call.builder.row("adaptivepool", [grid.tensor], size=size, mode=mode)


def _margin(kind: str, key: str, count: int, call: KerasCall) -> Tensor:
    grid, given = call.map(count), call.get(key, int | list[int | tuple[int, int]])
    amounts = [given] * count if isinstance(given, int) else given
    if count == 1 and len(amounts) == 2:
        amounts = [call.get(key, tuple[int, int])]
    if len(amounts) != count:
        raise NotUnderstoodError(f"its `{key}` has {len(amounts)} values for {count} axes")
    return call.builder.row(kind, [grid.tensor], amount=grid.each(amounts, 0))


def _mode(call: KerasCall, default: str) -> str | None:
    if (method := call.get("interpolation method", str, default)) not in _INTERPOLATIONS:
        raise NotUnderstoodError(f"it interpolates by `{method}`")
    return _INTERPOLATIONS[method]


def _upsample(count: int, call: KerasCall) -> Tensor:
    grid = call.map(count)
    scale = grid.each(call.each("size", count, 2), 1)
    return call.builder.row("upsample", [grid.tensor], scale=scale, mode=_mode(call, "nearest"))


def resize(call: KerasCall) -> Tensor:
    size = call.each("size", 2) if "size" in call.settings else [call.get("height", int), call.get("width", int)]
    grid = call.map(2)
    lengths = list(grid.tensor.layer.size)
    for axis, length in zip(grid.order, size):
        lengths[axis] = length
    result = call.builder.row("upsample", [grid.tensor], size=compacted(lengths), mode=_mode(call, "bilinear"))
    if axes_in(grid.tensor.layout) - set(grid.order):
        result.layer.fixed_for_size = "size"
    return result


def _center_crop(call: KerasCall) -> Tensor:
    grid = call.map(2)
    size = grid.tensor.layer.size
    spare = [size[axis] - call.get(key, int) for axis, key in zip(grid.order, ("height", "width"))]
    if not grid.tensor.layer.size_known:
        raise NotUnderstoodError("its crop depends on a size that the file does not give")
    if min(spare) < 0:
        raise NotUnderstoodError("its input is smaller than its result")
    amount = grid.each([(count // 2, count - count // 2) for count in spare], 0)
    result = call.builder.row("crop", [grid.tensor], amount=amount)
    result.layer.fixed_for_size = "crop"
    return result


_BY_DIMS: dict[str, Any] = {
    "Conv{}D": _conv,
    "DepthwiseConv{}D": _depthwise,
    "SeparableConv{}D": _separable,
    "Conv{}DTranspose": _transposed,
    "MaxPooling{}D": partial(pool, "maxpool"),
    "AveragePooling{}D": partial(pool, "avgpool"),
    "GlobalMaxPooling{}D": partial(_global_pool, "max"),
    "GlobalAveragePooling{}D": partial(_global_pool, "avg"),
    "AdaptiveMaxPooling{}D": partial(_adaptive_pool, "max"),
    "AdaptiveAveragePooling{}D": partial(_adaptive_pool, "avg"),
    "ZeroPadding{}D": partial(_margin, "pad", "padding"),
    "Cropping{}D": partial(_margin, "crop", "cropping"),
    "UpSampling{}D": _upsample,
}
WINDOWS: dict[str, Handler] = {
    **{name.format(count): partial(handler, count) for name, handler in _BY_DIMS.items() for count in (1, 2, 3)},
    "Resizing": resize,
    "CenterCrop": _center_crop,
}
