"""Tensors whose length values decide: what NMS or a threshold leaves, and all that is computed from it.

No figure of such a tensor is known, so the many small ops on it get no rows. Each stands for the layers behind it, and
only an op with weights or a cost, or an output, is written as a `boxes` layer. So the decoding before the choice, which
is off the grid and costs nothing, is left out too.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from rfreport.config.layers import LINEAR
from rfreport.network.base import Size
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, give_weights, per_axis
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor

_MAY_COST = ("unknown", "opaque", "attention", "recurrent")


def are_boxes(operands: Iterable[object]) -> bool:
    return any(isinstance(x, Tensor) and x.layer.kind == "boxes" for x in operands)


def on_boxes(
    builder: Builder,
    operands: Sequence[Operand],
    box_macs: int | None = 0,
    at_most: int | None = None,
    shape: Size | None = None,
    crops: bool = False,
) -> Tensor:
    """Any op that makes or reads such a tensor. `box_macs` is its cost for each box, and None if that is not known.

    `shape` is that of its result, with the boxes first. With `crops` it cuts each box's features out of a map.
    """
    tensors = [x for x in operands if isinstance(x, Tensor)]
    weights = [it for it in operands if isinstance(it, Constant) and it.weights]
    sources, keys = _behind(x.layer for x in tensors), {}
    if box_macs != 0 or weights or crops:
        keys = {"op": builder.origin.op or None, **_each_box(builder, shape)}
    if box_macs != 0:
        keys |= {"box_macs": box_macs or "unknown", "at_most": at_most if box_macs else None}
    for x in tensors:
        if not keys and x.layer.kind == "boxes" and _behind([x.layer]) == sources:
            return Tensor(x.layer, ())
    layer = builder.add("boxes", sources, **keys)
    give_weights(layer, *weights)
    layer.local = layer.follows_input_size = layer.channels_known = layer.scrambled = False
    return Tensor(layer, ())


def _each_box(builder: Builder, shape: Size | None) -> dict[str, Any]:
    if shape and len(shape) == builder.dims + 2:
        return {"channels": shape[1], "size": per_axis(shape[2:], 1)}
    return {"channels": shape[1]} if shape and len(shape) == 2 else {}


def with_shape(x: Tensor, shape: Size | None) -> Tensor:
    """For a reader that must carry a shape along. It says nothing of where the values lie."""
    return Tensor(x.layer, tuple(map(layouts.channel_dim, shape or ())))


def _behind(layers: Iterable[DraftLayer]) -> list[DraftLayer]:
    """The nearest layers that have a figure of their own to show, in order."""
    found, seen, waiting = [], set(), list(layers)
    while waiting:
        layer = waiting.pop()
        if layer not in seen:
            seen.add(layer)
            if _is_mere_arithmetic(layer):
                waiting += layer.sources
            else:
                found.append(layer)
    return sorted(found, key=lambda layer: layer.index)


def _is_mere_arithmetic(layer: DraftLayer) -> bool:
    if layer.kind == "boxes":
        return not layer.keys
    if layer.weights or layer.listed or layer.kind in ("input", "list", *LINEAR):
        return False
    if layer.keys.get("macs", None if layer.kind in _MAY_COST else 0) != 0:
        return False
    return layer.scrambled or not any(source.local for source in layer.sources)
