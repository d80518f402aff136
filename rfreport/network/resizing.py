"""Ops that change a map's size without a sliding window."""

from fractions import Fraction
from math import floor, prod
from typing import Literal

import numpy as np

from rfreport.network.axes import AxisMap, Bins, Border, Resample, Slide, Spread, Whole
from rfreport.network.base import MisfitError, Op, Shape, Size, product
from rfreport.network.ops import Global
from rfreport.network.windows import Pairs, check_border

Coordinates = Literal["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
Rounding = Literal["floor", "ceil", "half_down", "half_up"]
Arithmetic = Literal["exact", "pytorch", "tensorflow", "onnxruntime"]
_HALF = Fraction(1, 2)


class Resize(Op, frozen=True):
    """Interpolation by `scale`, to `size`, or with neither to the size of `like`."""

    support: int
    coordinates: Coordinates
    rounding: Rounding = "floor"  # picks the nearest sample
    scale: tuple[Fraction, ...] | None = None
    size: Size | None = None
    arithmetic: Arithmetic = "exact"
    recompute_scale: bool = False

    def _scaled(self, source: int, scale: Fraction) -> int:
        if self.arithmetic == "exact":
            return floor(source * scale)
        if self.arithmetic == "onnxruntime":
            return int(np.float32(source) * np.float32(float(scale)))
        return floor(source * float(scale))  # 90 x 0.7 is just under 63

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source = lengths[0]
        if self.scale:
            length = self._scaled(source, self.scale[axis])
            step = 1 / self.scale[axis]
            if length < 1:
                raise MisfitError("does-not-fit", f"scales {source} by {self.scale[axis]}, which leaves nothing")
            if self.recompute_scale:
                step = Fraction(source, length)
        else:
            length = self.size[axis] if self.size else lengths[1]
            step = Fraction(source, length)
            if source == 1 < length:
                return (Whole(source, length),)
        if step == 1:
            return (Slide(source, length),)
        stretched = self.coordinates == "align_corners" and source > 1 and length > 1
        if stretched:
            step = Fraction(source - 1, length - 1)
        centred = self.coordinates == "half_pixel" or (self.coordinates == "pytorch_half_pixel" and length > 1)
        offset = (step - 1) / 2 if centred else Fraction(0)
        if self.support == 1:
            # Every rounding is a floor, moved by less than the distance between two coordinates.
            tiny = Fraction(1, 4 * step.denominator)
            offset += {"ceil": 1 - tiny, "half_down": _HALF - tiny, "half_up": _HALF}.get(self.rounding, 0)
        return (
            Resample(source, length, step, offset, self.support, stretched or self.recompute_scale or not self.scale),
        )


class AdaptivePool(Op, frozen=True):
    """Pools to a size. One that leaves a strip keeps a local field, which spans the map on the pooled axis."""

    size: Size  # 0 keeps an axis as it is

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source, length = lengths[0], self.size[axis]
        return (Slide(source, source) if length in (0, source) else Bins(source, length),)

    def at(self, inputs: tuple[Shape, ...]) -> Op:
        # Pooling a strip along its length is global pooling in two steps.
        size = tuple(own or kept for own, kept in zip(self.size, inputs[0].size or self.size))
        return Global(size=size, stated_params=self.stated_params) if set(size) == {1} else self


class Pad(Op, frozen=True):
    """Padding, or with negative amounts a crop. With no amounts, it pads or crops to the size of `like`."""

    amounts: Pairs | None
    crops: bool
    border: Border = "zeros"
    offset: Size | None = None  # None: centred, with the odd sample at the end

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source = lengths[0]
        before, after = self.amounts[axis] if self.amounts else self._to_match(axis, source, lengths[1])
        if source + before + after < 1:
            raise MisfitError("does-not-fit", f"crops {-before - after} of {source} samples, which leaves nothing")
        check_border(self.border, max(before, after), source)
        return (Slide(source, source + before + after, before=before, after=after, border=self.border),)

    def _to_match(self, axis: int, source: int, target: int) -> tuple[int, int]:
        change = target - source
        if not self.crops:
            return change // 2, change - change // 2
        first = self.offset[axis] if self.offset else max(-change, 0) // 2
        if first + target > source:
            start = f" from offset {first}" if first else ""
            raise MisfitError("does-not-fit", f"cannot crop {target} samples{start} out of {source}")
        return -first, change + first


class PixelShuffle(Op, frozen=True):
    """Channels to space; the other way if `inverse`."""

    factor: Size
    inverse: bool = False

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source, factor = lengths[0], self.factor[axis]
        if not self.inverse:
            return (Spread(source, source * factor, factor, factor),)
        if source % factor:
            raise MisfitError("does-not-fit", f"needs a multiple of {factor} samples, but gets {source}")
        return (Slide(source, source // factor, factor, factor),)

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        read, cell = inputs[0].channels, prod(self.factor)
        if self.inverse:
            return product(read, cell)
        if read and read % cell:
            reason = f"needs a multiple of {cell} channels, but gets {read}"
            raise MisfitError("invalid", reason, "Change `scale`, or the channels of the layer before.")
        return read and read // cell
