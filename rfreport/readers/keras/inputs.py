"""Which axes of a Keras model's input are the grid, and which the channels: the file does not say."""

import re
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from rfreport.network.base import Shape
from rfreport.readers.keras.description import DescriptionError, KerasLayer, Recorded
from rfreport.readers.keras.functions import function_name
from rfreport.readers.tensors import BATCH, Axes, map_axes, shape_of, unfolded

_DIMS = re.compile(r"([123])D(Transpose)?$")
_PERMUTES = re.compile("^(Permute|transpose|swapaxes)$")


class InputLayout(NamedTuple):
    axes: Axes
    shape: Shape
    dims: int
    channels_first: bool


def input_shapes(model: KerasLayer) -> list[Recorded | None]:
    if model.inputs:
        shapes = {layer.name: layer.input_shape for layer in model.layers}
        return [shapes.get(reference.layer) for reference in model.inputs]
    return [(input_shapes(model.layers[0])[0] if model.layers else None) or model.input_shape]


def _widest_window(layer: KerasLayer) -> int:
    own = _DIMS.search(layer.kind)
    inner = max(map(_widest_window, layer.layers), default=int(own[1]) if own else 0)
    return inner + (layer.kind == "TimeDistributed" and inner > 0)


def layouts(model: KerasLayer, lengths: Recorded | None) -> Iterator[InputLayout]:
    """The ways to read an input of these lengths, the likeliest first."""
    windows = _widest_window(model)
    lengths = lengths or [None] * (windows + 2)
    count = len(lengths) - 2
    dims = max(windows, count, 1)
    if count < 0 or dims > 3:
        raise DescriptionError("its input needs a batch, channels, and no more than three other axes")
    orders = (layer.config["data_format"] for layer in model.walk() if layer.config.get("data_format"))
    first = next(orders, None) == "channels_first"

    def layout(axes: Axes, channels_first: bool = first) -> InputLayout:
        return InputLayout(axes, shape_of(axes, lengths, dims), dims, channels_first)

    if count == dims:
        yield layout(map_axes(count, first))
        if any(_PERMUTES.search(function_name(layer) or layer.kind) for layer in model.walk()):
            yield layout(map_axes(count, not first))  # permuted before the first window
    if count + 1 == dims and (windows or any(layer.kind == "Embedding" for layer in model.walk())):
        yield layout((BATCH, *range(dims)))  # one channel, whose axis comes later
    targets = (layer.config.get("target_shape") for layer in model.walk() if layer.kind == "Reshape")
    target = next(targets, None)
    if not count and isinstance(target, list) and len(target) == dims + 1:
        whole = all(type(length) is int and length > 0 for length in target) and prod(target) == lengths[1]
        if whole:  # an image as one row
            axes = map_axes(dims, first)
            yield InputLayout((BATCH, tuple(unfolded(axes[1:]))), shape_of(axes, [None, *target], dims), dims, first)
    if count < dims:
        yield layout(map_axes(count, first))
