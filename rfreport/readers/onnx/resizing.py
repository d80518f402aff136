"""Interpolation, padding and pixel shuffles."""

from fractions import Fraction
from math import prod
from typing import Any

import numpy as np
from msgspec.structs import replace

from rfreport import limits
from rfreport.readers.builder import layouts, resizing
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import CHANNEL
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import BORDERS, NotUnderstoodError
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.values import ROUNDED_UP

_MODES = {"nearest": None, "linear": "linear", "bilinear": "linear", "cubic": "cubic"}
_ROUNDINGS = {"round_prefer_floor": "half_down", "round_prefer_ceil": "half_up", "floor": "floor", "ceil": "ceil"}


def _resize(builder: Builder, call: Call) -> Tensor:
    x, shape = call.x, call.x.shape
    old = call.op == "Upsample" or call.opset < 11
    places = [place_in(axis, x.rank) for axis in call.get("axes", range(x.rank))]
    if sizes := call.numbers("sizes", 3):
        if call.get("keep_aspect_ratio_policy", "stretch") != "stretch":
            raise NotUnderstoodError("it keeps the aspect ratio")
        lengths = dict(zip(places, sizes, strict=True))
        keys = _sampling(call, old, [Fraction(length, shape[place]) for place, length in lengths.items()], to_size=True)
        return resizing.resize_to(builder, x, lengths, dict(zip(places, call.number_sources("sizes", 3))), **keys)
    setting = "scales", 1 if old else 2
    scales = dict(zip(places, map(_ratio, call.numbers(*setting)), strict=True))
    too_slight = any(scale > 1 and scale * shape[place] < shape[place] + 1 for place, scale in scales.items())
    if too_slight and call.get("antialias"):
        raise NotUnderstoodError("ONNX's spec and ONNX Runtime disagree on antialiasing that keeps a length")
    keys = _sampling(call, old, list(scales.values()), to_size=False)
    return resizing.resize_by(builder, x, scales, any(call.origins(*setting)), **keys)


def _ratio(scale: float) -> Fraction:
    """A simple fraction that rounds to this very float32."""
    for denominator in (100, 4096, limits.WINDOW):
        fraction = Fraction(scale).limit_denominator(denominator)
        if np.float32(float(fraction)) == np.float32(scale):
            return fraction
    raise NotUnderstoodError(f"its scale, {scale}, is too fine a fraction")


def _sampling(call: Call, old: bool, scale: list[Fraction], to_size: bool) -> dict[str, Any]:
    """The keys of an `upsample`, without those that have their default."""
    mode, shrinks = _MODES[call.get("mode", "nearest")], min(scale) < 1
    coordinates = "asymmetric" if old else call.get("coordinate_transformation_mode", "half_pixel")
    rounding = "floor" if old else _ROUNDINGS[call.get("nearest_mode", "round_prefer_floor")]
    if old and not mode and shrinks:  # ONNX Runtime then rounds up on the axes that shrink
        if max(scale) > 1:
            raise NotUnderstoodError("it shrinks one axis and stretches another, for which its opset has no rule")
        rounding = "ceil"
    if mode == "cubic" and call.get("cubic_coeff_a") == 0:
        raise NotUnderstoodError("its `cubic_coeff_a` of 0 takes the outer taps away")

    # One differs from `half_pixel` only at an output of length 1, the other only where the length was rounded.
    as_half_pixel = {
        "pytorch_half_pixel": not shrinks,
        "half_pixel_symmetric": to_size or all(factor.denominator == 1 for factor in scale),
    }
    if as_half_pixel.get(coordinates):
        coordinates = "half_pixel"
    elif coordinates == "tf_half_pixel_for_nn" and not mode and rounding == "floor":
        coordinates, rounding = "half_pixel", "half_up"
    if coordinates in ("tf_half_pixel_for_nn", "half_pixel_symmetric"):
        raise NotUnderstoodError(f"it samples by the rule `{coordinates}`")

    keys: dict[str, Any] = {"mode": mode}
    if mode and call.get("antialias") and coordinates == "half_pixel":
        keys["antialias"] = True
    elif mode and call.get("antialias") and shrinks:
        raise NotUnderstoodError(f"it shrinks with antialiasing by the rule `{coordinates}`")
    if coordinates == "align_corners":
        keys["align_corners"] = True
    elif coordinates != ("half_pixel" if mode else "asymmetric"):
        keys["coordinates"] = coordinates
    if not mode and rounding != ("floor" if coordinates == "asymmetric" else "half_up"):
        keys["rounding"] = rounding
    # Floats hold a power of two, and its multiples, exactly.
    if to_size or coordinates == "align_corners" or not all(map(_is_power_of_two, scale)):
        keys["arithmetic"] = "onnxruntime"
    return keys


def _is_power_of_two(scale: Fraction) -> bool:
    return (scale.numerator * scale.denominator).bit_count() == 1


def _pad(builder: Builder, call: Call) -> Tensor:
    x, values, origins = call.x, call.numbers("pads", 1), call.origins("pads", 1)
    places = call.numbers("axes", 3) or range(x.rank)
    amounts = dict(zip(places, zip(values[: len(places)], values[len(places) :]), strict=True))
    return resizing.pad(builder, x, amounts, BORDERS[call.get("mode", "constant")], any(origins), ROUNDED_UP in origins)


def _pixel_shuffle(builder: Builder, call: Call) -> Tensor:
    block, outward = call.get("blocksize"), call.op == "DepthToSpace"
    if call.x.rank != 4:
        raise NotUnderstoodError("its input does not have 4 dimensions")
    if layouts.extent(call.x.layout[:1], CHANNEL) > 1:
        if call.get("mode", "DCR") != "DCR":
            raise NotUnderstoodError("it moves positions to the batch in another order than TensorFlow's")
        return _space_and_batch(call.x, block, outward)
    return resizing.pixel_shuffle(builder, call.x, block, inverse=not outward)


def _space_and_batch(x: Tensor, block: int, outward: bool) -> Tensor:
    """TensorFlow's way to dilate a convolution, which converters write with batch and channels swapped: a view."""
    channels, batch, height, width = x.shape
    if outward:
        split, order = (channels, block, block, batch // block**2, height, width), (0, 3, 4, 1, 5, 2)
        shape = channels, batch // block**2, height * block, width * block
    else:
        split, order = (channels, batch, height // block, block, width // block, block), (0, 3, 5, 1, 2, 4)
        shape = channels, batch * block**2, height // block, width // block
    cells = layouts.reshaped(x.layout, split) if prod(shape) == prod(x.shape) else None
    layout = cells and layouts.reshaped(tuple(cells[place] for place in order), shape)
    if not layout:
        raise NotUnderstoodError("it cuts across the axes of the map")
    return replace(x, layout=layout)


HANDLERS = {
    "Resize": _resize,
    "Upsample": _resize,
    "Pad": _pad,
    "DepthToSpace": _pixel_shuffle,
    "SpaceToDepth": _pixel_shuffle,
}
