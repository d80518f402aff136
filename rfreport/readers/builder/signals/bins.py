"""Dimensions of channels that an op treats as an axis, as a 2-D convolution treats a spectrogram's frequencies.

All of a position's bins come from the same samples. So sliding over them, pooling or resizing them changes the number
of channels and the cost, and never the field.
"""

from collections.abc import Iterable, Mapping

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, per_axis
from rfreport.readers.builder.values import Tensor


def places_among(x: Tensor, places: Iterable[int]) -> list[int]:
    """The places that hold bins. A vector has none: a window on it starts a grid of its own, as in a generator."""
    if x.layer.scrambled or not (x.layer.positions > 1 or (x.layer.local and layouts.has_axes(x.layout))):
        return []
    return [place for place in places if x.shape[place] > 1 and layouts.only_channels(x.layout[place])]


def with_lengths(builder: Builder, x: Tensor, lengths: Mapping[int, int]) -> Tensor:
    for place, length in lengths.items():
        x = grid.with_length(builder, x, place, length)
    return x


def from_axes(builder: Builder, x: Tensor, place: int) -> Tensor:
    """If a dimension holds all channels and some whole axes, but not all positions, those axes become bins.

    So a model whose input is a spectrogram reads all frequencies of a frame as its features.
    """
    layer, dim = x.layer, x.layout[place]
    axes = {factor.role for factor in dim if factor.role >= 0 and factor.length > 1}
    if not axes or any(layouts.extent([dim], axis) != layer.size[axis] for axis in axes):
        return x
    if layouts.positions([dim]) == layer.positions or x.shape[place] != layer.channels * layouts.positions([dim]):
        return x
    kernel = [length if axis in axes else 1 for axis, length in enumerate(layer.size)]
    frames = builder.add("unfold", [layer], kernel=per_axis(kernel))
    frames.fixed_for_size, frames.purpose = "number of bins", "bins"
    frames.still_right = lambda size_of: all(size_of(layer)[axis] == layer.size[axis] for axis in axes)
    return Tensor(frames, layouts.replaced(x.layout, {x.place(place): layouts.channel_dim(x.shape[place])}))


def to_axes(builder: Builder, x: Tensor, axes: Mapping[int, int]) -> Tensor:
    """The inverse: the bins at some places become axes again, which the tensor has lost."""
    scale = [1] * builder.dims
    for place, axis in axes.items():
        scale[axis] = x.shape[place]
    return grid.output_of(builder.add("pixelshuffle", [x.layer], scale=per_axis(scale)), x, axes)


def lost_axes(x: Tensor) -> list[int]:
    """The axes that a view has no dimension for, though it still has positions on others."""
    held = {factor.role for dim in x.layout for factor in dim}
    return [axis for axis in range(len(x.layer.size)) if axis not in held] if x.layer.positions > 1 else []
