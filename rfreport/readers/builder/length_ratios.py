"""Lengths that are in a fixed proportion to each other at every input size."""

from fractions import Fraction
from typing import get_args

from rfreport.config.layers import MERGES, NORMS, Activation
from rfreport.readers.builder.values import AxisLength, DraftLayer

_KEEP_ANY_LENGTH = (*get_args(Activation), *MERGES, *NORMS, "activation", "pointwise", "scale", "split")


def proportion(length: AxisLength, other: AxisLength) -> Fraction | None:
    """`length / other`, if that is the same wherever the network runs."""
    (base, factor), (other_base, other_factor) = _traced_back(length), _traced_back(other)
    return factor / other_factor if base == other_base else None


def _traced_back(length: AxisLength) -> tuple[AxisLength, Fraction]:
    """The earliest length that this one is an exact multiple of, and the factor."""
    (layer, axis), factor = length, Fraction(1)
    while _scales_exactly(layer, axis):
        factor *= Fraction(layer.size[axis], layer.sources[0].size[axis])
        layer = layer.sources[0]
    return AxisLength(layer, axis), factor


def _scales_exactly(layer: DraftLayer, axis: int) -> bool:
    if not layer.sources or layer.fixed_for_size or not layer.size_known:
        return False
    before, after = layer.sources[0].size[axis], layer.size[axis]
    if layer.kind in ("pixelshuffle", "pixelunshuffle"):
        return True
    if layer.kind == "upsample":
        return isinstance(layer.keys.get("scale"), int)
    # With no stride, a convolution adds the same number to every length. A length of 1 may be broadcast.
    unstrided = layer.kind == "conv" and "stride" not in layer.keys
    return before == after > 1 and (unstrided or layer.kind in _KEEP_ANY_LENGTH)
