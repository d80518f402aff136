"""Interpolation, padding and pixel shuffles."""

from fractions import Fraction
from math import log2
from typing import Any

from rfreport.readers.builder import layouts, resizing
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.calls import BoundCall, Handler

_SAMPLING: dict[str, dict[str, Any]] = {
    **{f"upsample_nearest{dims}d": {} for dims in (1, 2, 3)},
    **{f"_upsample_nearest_exact{dims}d": {"coordinates": "half_pixel"} for dims in (1, 2, 3)},
    "upsample_linear1d": {"mode": "linear"},
    "upsample_bilinear2d": {"mode": "linear"},
    "_upsample_bilinear2d_aa": {"mode": "linear"},
    "upsample_trilinear3d": {"mode": "linear"},
    "upsample_bicubic2d": {"mode": "cubic"},
    "_upsample_bicubic2d_aa": {"mode": "cubic"},
}
_BORDERS = {
    "constant_pad_nd": None,
    **{f"reflection_pad{dims}d": "reflect" for dims in (1, 2, 3)},
    **{f"replication_pad{dims}d": "replicate" for dims in (1, 2, 3)},
}


def _interpolate(builder: Builder, call: BoundCall) -> Tensor:
    x, size, factors = call.x, call["output_size"], call["scale_factors"]
    keys: dict[str, Any] = _SAMPLING[call.op] | {"align_corners": call["align_corners"] or None}
    if call.op.endswith("_aa"):
        if keys["align_corners"]:
            raise NotUnderstoodError("it antialiases with its corners aligned")
        keys["antialias"] = True
    if factors:
        scales = {place: _fraction(factor) for place, factor in enumerate(factors, 2)}
        is_exact = all(log2(factor).is_integer() for factor in factors)  # in any arithmetic
        return resizing.resize_by(builder, x, scales, arithmetic=None if is_exact else "pytorch", **keys)
    lengths = dict(enumerate(size, 2))
    return resizing.resize_to(builder, x, lengths, call.size_reads.sources_of(x, lengths), arithmetic="pytorch", **keys)


def _fraction(factor: float) -> Fraction:
    """The simplest that is this very float, such as 7/10 or 1/3."""
    tried = (Fraction(factor).limit_denominator(10**digits) for digits in range(1, 18))
    return next((fraction for fraction in tried if float(fraction) == factor), Fraction(factor))


def _pad(builder: Builder, call: BoundCall) -> Tensor:
    """The amounts start with the last dimension."""
    x, amounts = call.x, call["pad"] or call["padding"] or []
    mode = _BORDERS.get(call.op) or call["mode"]
    pairs = {-1 - order: (before, after) for order, (before, after) in enumerate(zip(amounts[::2], amounts[1::2]))}
    padded = [x.layout[place] for place, pair in pairs.items() if any(pair)]
    rule = "written" if padded and all(map(layouts.only_channels, padded)) else call.padding_rule()
    border = None if mode == "constant" else mode
    return resizing.pad(builder, x, pairs, border, computed=rule != "written", rounded_up=rule == "same")


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_SAMPLING, _interpolate),
    **dict.fromkeys(("pad", *_BORDERS), _pad),
    "pixel_shuffle": lambda builder, call: resizing.pixel_shuffle(builder, call.x, call["upscale_factor"]),
    "pixel_unshuffle": lambda builder, call: resizing.pixel_shuffle(builder, call.x, call["downscale_factor"], True),
}
