"""Interpolation, padding and pixel shuffles."""

from fractions import Fraction
from math import isclose, prod
from typing import Any

from msgspec.structs import replace

from rfreport.readers.builder import layouts, resizing
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import CHANNEL
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import BORDERS, NotUnderstoodError
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.values import ROUNDED_UP

_MODES = {"nearest": None, "linear": "linear", "bilinear": "linear", "trilinear": "linear", "cubic": "cubic"}
_ROUNDINGS = {"round_prefer_floor": "half_down", "round_prefer_ceil": "half_up", "floor": "floor", "ceil": "ceil"}


def _resize(builder: Builder, call: Call) -> Tensor:
    x, shape = call.x, call.x.shape
    if call.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise NotUnderstoodError("its output cannot be placed on the input's grid")
    old = call.op == "Upsample" or call.opset < 11
    places = [place_in(axis, x.rank) for axis in call.get("axes", range(x.rank))]
    if sizes := call.numbers("sizes", 3):
        lengths = dict(zip(places, sizes, strict=True))
        keys = _sampling(call, old, [Fraction(length, shape[place]) for place, length in lengths.items()], to_size=True)
        return resizing.resize_to(builder, x, lengths, dict(zip(places, call.number_sources("sizes", 3))), **keys)
    setting = "scales", 1 if old else 2
    scales = dict(zip(places, map(_ratio, call.numbers(*setting)), strict=True))
    keys = _sampling(call, old, list(scales.values()), to_size=False)
    return resizing.resize_by(builder, x, scales, any(call.origins(*setting)), **keys)


def _ratio(scale: float) -> Fraction:
    """The fraction that a float32 was rounded from."""
    simple = Fraction(scale).limit_denominator(4096)
    return simple if isclose(simple, scale, rel_tol=2e-7) else Fraction(scale).limit_denominator(2**20)


def _sampling(call: Call, old: bool, scale: list[Fraction], to_size: bool) -> dict[str, Any]:
    mode = _MODES[call.get("mode", "nearest")]
    coordinates = "asymmetric" if old else call.get("coordinate_transformation_mode", "half_pixel")
    rounding = "floor" if old else _ROUNDINGS[call.get("nearest_mode", "round_prefer_floor")]
    if old and not mode and min(scale) < 1:  # ONNX Runtime then rounds up on the axes that shrink
        if max(scale) > 1:
            raise NotUnderstoodError("it shrinks one axis and stretches another, for which its opset has no rule")
        rounding = "ceil"
    if mode and call.get("antialias") and min(scale) < 1:
        raise NotUnderstoodError("it shrinks with antialiasing")
    if coordinates == "tf_half_pixel_for_nn" and not mode and rounding == "floor":
        coordinates, rounding = "half_pixel", "half_up"
    exact = to_size or all(factor.denominator == 1 for factor in scale)
    if coordinates == "pytorch_half_pixel" or (coordinates == "half_pixel_symmetric" and exact):
        coordinates = "half_pixel"
    if coordinates not in ("half_pixel", "asymmetric", "align_corners"):
        raise NotUnderstoodError(f"it samples by the rule `{coordinates}`")
    return {
        "mode": mode,
        "align_corners": coordinates == "align_corners" or None,
        "coordinates": None
        if coordinates in ("align_corners", "half_pixel" if mode else "asymmetric")
        else coordinates,
        "rounding": None if mode or rounding == ("floor" if coordinates == "asymmetric" else "half_up") else rounding,
    }


def _pad(builder: Builder, call: Call) -> Tensor:
    x, values, origins = call.x, call.numbers("pads", 1), call.origins("pads", 1)
    places = call.numbers("axes", 3) or range(x.rank)
    amounts = dict(zip(places, zip(values[: len(places)], values[len(places) :]), strict=True))
    return resizing.pad(builder, x, amounts, BORDERS[call.get("mode", "constant")], any(origins), ROUNDED_UP in origins)


def _pixel_shuffle(builder: Builder, call: Call) -> Tensor:
    block, outward = call.get("blocksize"), call.op == "DepthToSpace"
    if layouts.extent(call.x.layout[:1], CHANNEL) > 1:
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
