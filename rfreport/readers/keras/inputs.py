"""Which axes of a Keras model's input are the grid, and which the channels: the file does not say."""

import re
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from rfreport.readers.builder.layouts import BATCH
from rfreport.readers.keras.description import DescriptionError, KerasLayer, Recorded
from rfreport.readers.keras.functions import function_name
from rfreport.readers.layered.rows import Lengths, map_roles

_DIMS = re.compile(r"([123])D(Transpose)?$")
_PERMUTES = re.compile("^(Permute|transpose|swapaxes)$")


class InputLayout(NamedTuple):
    roles: tuple[int, ...]
    lengths: Lengths
    dims: int
    channels_first: bool
    one_row: bool = False  # the model gets the image as a vector, and reshapes it


def input_shapes(model: KerasLayer) -> list[Recorded | None]:
    if model.inputs:
        shapes = {layer.name: layer.input_shape for layer in model.layers}
        return [shapes.get(reference.layer) for reference in model.inputs]
    return [(input_shapes(model.layers[0])[0] if model.layers else None) or model.input_shape]


def input_names(model: KerasLayer) -> list[str]:
    """A Sequential model may have no name for its input."""
    if model.inputs:
        return [reference.layer for reference in model.inputs]
    return [model.layers[0].name if model.layers[0].kind == "InputLayer" else ""]


def _widest_window(layer: KerasLayer) -> int:
    own = _DIMS.search(layer.kind)
    inner = max(map(_widest_window, layer.layers), default=int(own[1]) if own else 0)
    return inner + (layer.kind == "TimeDistributed" and inner > 0)


def channels_first(model: KerasLayer) -> bool:
    orders = (layer.config["data_format"] for layer in model.walk() if layer.config.get("data_format"))
    return next(orders, None) == "channels_first"


def input_layouts(model: KerasLayer, lengths: Recorded | None) -> Iterator[InputLayout]:
    """The ways to read an input of these lengths, the likeliest first."""
    windows = _widest_window(model)
    lengths = lengths or [None] * (windows + 2)
    count = len(lengths) - 2
    dims = max(windows, count, 1)
    if count < 0 or dims > 3:
        raise DescriptionError("its input needs a batch, channels, and no more than three other axes")
    first = channels_first(model)

    def layout(roles: tuple[int, ...]) -> InputLayout:
        return InputLayout(roles, lengths, dims, first)

    if count == dims:
        yield layout(map_roles(count, first))
        if any(_PERMUTES.search(function_name(layer) or layer.kind) for layer in model.walk()):
            yield layout(map_roles(count, not first))  # permuted before the first window
    if count + 1 == dims and (windows or any(layer.kind == "Embedding" for layer in model.walk())):
        yield layout((BATCH, *range(dims)))  # one channel, whose axis comes later
    targets = (layer.config.get("target_shape") for layer in model.walk() if layer.kind == "Reshape")
    target = next(targets, None)
    if not count and isinstance(target, list) and len(target) == dims + 1:
        whole = all(type(length) is int and length > 0 for length in target) and prod(target) == lengths[1]
        if whole:
            yield InputLayout(map_roles(dims, first), [None, *target], dims, first, one_row=True)
    if count < dims:
        yield layout(map_roles(count, first))
