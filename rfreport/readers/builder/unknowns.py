"""Ops that are not understood. Their outputs get a likely layout, so that the ops after them can still be read."""

from collections.abc import Sequence
from math import prod
from typing import Any

from rfreport import limits
from rfreport.network.base import Size
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, per_axis, weights_of
from rfreport.readers.builder.layouts import BATCH, CHANNEL, STACK, Factor, Layout
from rfreport.readers.builder.values import DraftLayer, Operand, Tensor

MOST_DIMS = 16


def unknown(builder: Builder, operands: Sequence[Operand], shape: Size | None, reason: str = "") -> Tensor:
    """One output of an op that reads at least one tensor. `shape` is None where not even that is known."""
    tensors = [it for it in operands if isinstance(it, Tensor)]
    if shape is not None and (len(shape) > MOST_DIMS or not 0 < prod(shape) <= limits.MAP_CHANNELS):
        shape = None
    layout = tensors[0].layout if shape is None else _likely_layout(builder, tensors[0], shape)
    output = unknown_with_layout(builder, [x.layer for x in tensors], layout, reason)
    output.layer.size_known &= shape is not None
    output.layer.weights = weights_of(*operands)
    return output


def opaque(builder: Builder, operands: Sequence[Operand], shape: Size, macs: int | None, reason: str = "") -> Tensor:
    """The same for an op whose `shape` is beyond doubt. Sizes and costs go on past it, if its axes are plain to see.

    `macs` is for the whole batch.
    """
    tensors = [it for it in operands if isinstance(it, Tensor)]
    x = next((it for it in tensors if it.layer.on_grid), tensors[0])
    layout = _sure_layout(builder, x, shape) if len(shape) <= MOST_DIMS and 0 not in shape else None
    if layout is None or any(it.layer.samples > 1 or not it.layer.size_known or _is_scores(it.layer) for it in tensors):
        return unknown(builder, operands, shape, reason)
    size, channels = builder.size_in(layout), layouts.extent(layout, CHANNEL)
    keys: dict[str, Any] = {"op": builder.origin.op or None, "reason": reason or None}
    if size != x.layer.size:
        keys["size"] = per_axis(size)
    if channels != x.layer.channels:
        keys["channels"] = channels
    weights = weights_of(*operands)
    if builder.knows_weights or (macs is not None and not weights and len(tensors) == len(operands)):
        keys["params"] = 0
    sources = list(dict.fromkeys(it.layer for it in (x, *tensors)))
    layer = builder.add("opaque", sources, **keys, macs=macs and macs // builder.batch)
    layer.weights, layer.local = weights, any(source.local for source in sources)
    if x.layer.follows_input_size and (macs or "size" in keys or ("channels" in keys and x.layer.flattened)):
        layer.fixed_for_size = "cost" if macs else "size"
    return Tensor(layer, layout)


def _is_scores(layer: DraftLayer) -> bool:
    """Attention's scores count as global, which an op that is not understood may undo, as a mask does."""
    while not layer.local and layer.sources and layer.kind not in ("attention", "input"):
        layer = layer.sources[0]
    return layer.holds_scores


def _sure_layout(builder: Builder, x: Tensor, shape: Size) -> Layout | None:
    layout = _same_roles(x, shape)
    if layout is None and not x.layer.local:
        layout = layouts.vector(shape, builder.batch)
    return layout if layout is not None and layouts.extent(layout, BATCH) == builder.batch else None


def unknown_with_layout(builder: Builder, sources: list[DraftLayer], layout: Layout, reason: str) -> Tensor:
    layer = builder.add("unknown", list(dict.fromkeys(sources)), op=builder.origin.op or None, reason=reason or None)
    layer.size, layer.channels = builder.size_in(layout), layouts.extent(layout, CHANNEL)
    layer.local = any(source.local or source.scrambled for source in sources)
    layer.size_known = all(source.size_known for source in sources)
    layer.samples = layouts.extent(layout, STACK)
    layer.scrambled = layer.channels_known = False
    return Tensor(layer, layout)


def _likely_layout(builder: Builder, x: Tensor, shape: Size) -> Layout:
    layout = _same_roles(x, shape)
    if layout is not None and not x.layer.scrambled:
        return layout
    if len(shape) == builder.dims + 2:
        return layouts.channels_first(shape[0], shape[1], shape[2:])
    return layouts.vector(shape, builder.batch)


def _same_roles(x: Tensor, shape: Size) -> Layout | None:
    """The layout of an op's input, where the output's shape allows it."""
    dims = []
    for dim, old, new in zip(x.layout, x.shape, shape):
        axis = layouts.whole_axis(dim, x.layer.size)
        if old == new:
            dims.append(dim)
        elif axis is not None:
            dims.append((Factor(axis, new),))
        elif layouts.only_channels(dim):
            dims.append(layouts.channel_dim(new))
    return tuple(dims) if len(dims) == len(shape) == x.rank else None
