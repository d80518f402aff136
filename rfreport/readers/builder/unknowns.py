"""Ops that are not understood. Their outputs get a likely layout, so that the ops after them can still be read."""

from collections.abc import Sequence
from math import prod

from rfreport import limits
from rfreport.network.base import Size
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, weights_of
from rfreport.readers.builder.layouts import CHANNEL, STACK, Factor, Layout
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor

MOST_DIMS = 16


def unknown(builder: Builder, operands: Sequence[Operand], shape: Size | None, reason: str = "") -> Tensor:
    """One output of an op that reads at least one tensor. `shape` is None where not even that is known."""
    tensors = [it for it in operands if isinstance(it, Tensor)]
    if shape is not None and (len(shape) > MOST_DIMS or not 0 < prod(shape) <= limits.MAP_CHANNELS):
        shape = None
    layout = tensors[0].layout if shape is None else _likely_layout(builder, tensors[0], shape)
    output = unknown_with_layout(builder, [x.layer for x in tensors], layout, reason)
    output.layer.size_known &= shape is not None
    output.layer.weights = weights_of(*(it for it in operands if isinstance(it, Constant)))
    return output


def unknown_with_layout(builder: Builder, sources: list[DraftLayer], layout: Layout, reason: str) -> Tensor:
    layer = builder.add("unknown", list(dict.fromkeys(sources)), op=builder.origin.op or None, reason=reason or None)
    layer.size, layer.channels = builder.size_in(layout), layouts.extent(layout, CHANNEL)
    layer.local = any(source.local or source.scrambled for source in sources)
    layer.size_known = all(source.size_known for source in sources)
    layer.samples = layouts.extent(layout, STACK)
    layer.scrambled = layer.channels_known = False
    return Tensor(layer, layout)


def _likely_layout(builder: Builder, x: Tensor, shape: Size) -> Layout:
    """That of the op's input, where the shape allows it."""
    dims = []
    for dim, old, new in zip(x.layout, x.shape, shape):
        axis = layouts.whole_axis(dim, x.layer.size)
        if old == new:
            dims.append(dim)
        elif axis is not None:
            dims.append((Factor(axis, new),))
        elif layouts.only_channels(dim):
            dims.append(layouts.channel_dim(new))
    if len(dims) == len(shape) == x.rank and not x.layer.scrambled:
        return tuple(dims)
    if len(shape) == builder.dims + 2:
        return layouts.channels_first(shape[0], shape[1], shape[2:])
    return layouts.vector(shape, builder.batch)
