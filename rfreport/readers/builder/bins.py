"""Dimensions of channels that an op treats as an axis, as a 2-D convolution treats a spectrogram's frequencies.

All of a position's bins come from the same samples. So sliding over them, pooling or resizing them changes the number
of channels and the cost, and never the field.
"""

from collections.abc import Iterable, Mapping

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Tensor


def places_among(x: Tensor, places: Iterable[int]) -> list[int]:
    """Those that hold bins. A vector has none: a window on it starts a grid of its own, as in a generator."""
    has_axes = any(factor.role >= 0 for dim in x.layout for factor in dim)
    if x.layer.scrambled or not (x.layer.positions > 1 or (x.layer.local and has_axes)):
        return []
    return [place for place in places if x.shape[place] > 1 and layouts.only_channels(x.layout[place])]


def with_lengths(builder: Builder, x: Tensor, lengths: Mapping[int, int]) -> Tensor:
    for place, length in lengths.items():
        x = grid.with_length(builder, x, place, length)
    return x
