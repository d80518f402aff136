"""A map that is reversed, worked on, and reversed again, as the backward half of a two-way model is.

The first flip is drafted as a layer that is not understood. At the second, the layers between them are drafted again as
their mirror images, on what the first flip read.
"""

from typing import Any

from msgspec.structs import replace

from rfreport.network.graph import AXES
from rfreport.readers.builder import layer_copies, layouts
from rfreport.readers.builder.core import Builder, keeps_positions, per_axis, sides_of
from rfreport.readers.builder.values import DraftLayer, Tensor
from rfreport.readers.model import NotUnderstoodError

_REASON = "it reverses an axis"
_OPPOSITE = {"forward": "backward", "backward": None, "both": "both"}
_RUNNING = ("recurrent", "cumulative")


def flip(builder: Builder, x: Tensor, place: int) -> Tensor:
    axis = layouts.whole_axis(x.layout[place], x.layer.size)
    if axis is None or x.layer.samples > 1:
        raise NotUnderstoodError(_REASON)
    flips = {layer for layer, flipped in builder.flips.items() if flipped == axis}
    if flips and (steps := layer_copies.since(lambda it: it in flips, x.layer, _has_mirror_image)):
        unflipped = {layer: layer.sources[0] for layer in steps if layer in flips}
        return replace(x, layer=layer_copies.drafted_again(builder, steps, unflipped, lambda it: _mirrored(it, axis)))
    layer = builder.add("opaque", [x.layer], op=builder.origin.op or None, reason=_REASON, params=0, macs=0)
    builder.flips[layer] = axis
    return replace(x, layer=layer)


def _has_mirror_image(layer: DraftLayer) -> bool:
    if layer.kind in ("conv", "pad", "crop"):
        return not layer.like and not layer.keys.keys() & {"stride", "multiple"}
    return layer.kind in _RUNNING or keeps_positions(layer)


def _mirrored(layer: DraftLayer, axis: int) -> dict[str, Any]:
    keys = layer.keys
    if layer.kind in _RUNNING and keys.get("axis", "w") == AXES[len(layer.size)][axis]:
        return keys | {"direction": _OPPOSITE[keys.get("direction", "forward")]}
    if layer.kind not in ("conv", "pad", "crop"):
        return keys
    sign = -1 if layer.kind == "crop" else 1
    sides = [(sign * before, sign * after) for before, after in sides_of(layer)]
    sides[axis] = sides[axis][::-1]
    return keys | ({"pad": per_axis(sides, 0)} if layer.kind == "conv" else {"amount": per_axis(sides)})
