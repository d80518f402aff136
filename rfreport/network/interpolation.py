"""Interpolation, with the sizes and samples that each runtime really gives.

Positions are exact fractions. Runtimes work them out in float32, and a position that should be a whole number can come
out just below it. `nearest` then takes another sample, so there the runtime's own steps are followed. The other modes
only gain a neighbour whose weight is a rounding error, which is not counted as read.
"""

from fractions import Fraction
from functools import lru_cache
from math import ceil, floor, lcm
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from rfreport import limits
from rfreport.network.axes import TO_A_SIZE, AxisMap, Border, Indices, Slide, Weights, Whole, without_cycles
from rfreport.network.base import ChannelWise, LengthRule, MisfitError, Op, Shape, Size, refused
from rfreport.network.kept import NOTHING, Kept

Coordinates = Literal["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
Rounding = Literal["floor", "ceil", "half_down", "half_up"]
Arithmetic = Literal["exact", "pytorch", "tensorflow", "onnxruntime"]
Positions = NDArray[np.floating[Any]]
_HALF = Fraction(1, 2)
_F32 = np.float32
_WHOLE_FLOATS = 2**24  # float32 holds every whole number up to this
_ORT_TIE = 1e-6  # ONNX Runtime takes a position this near to a half for a tie
_PYTORCH_SMALL_OUTPUT = 128  # height plus width, up to which PyTorch's 2-D `nearest` runs another CPU kernel


class Resize(ChannelWise, frozen=True):
    """Interpolation by `scale`, to `size`, or with neither to the size of `like`."""

    support: int  # the samples that a unit reads: 1 (nearest), 2 (linear) or 4 (cubic)
    coordinates: Coordinates
    rounding: Rounding = "floor"  # picks the nearest sample
    scale: tuple[Fraction, ...] | None = None
    size: Size | None = None
    arithmetic: Arithmetic = "exact"
    recompute_scale: bool = False
    antialias: bool = False
    shortcut: bool = False  # set by `at`: at this size the runtime takes a faster path, which samples otherwise

    def refusal(self, dims: int) -> MisfitError | None:
        if self.framework != "pytorch":
            return None
        if self.support == 1 and self.coordinates == "align_corners":
            return refused("PyTorch", "`nearest` takes no `align_corners`", "Remove it, or use `mode: linear`.")
        if dims != 2 and self.support == 4:
            return refused("PyTorch", "its cubic interpolation is for 2-D maps only", "Use `mode: linear`.")
        if dims != 2 and self.antialias:
            return refused("PyTorch", "its antialiasing is for 2-D maps only", "Remove `antialias`.")
        return None

    def at(self, inputs: tuple[Shape, ...]) -> Op:
        sizes = [source.size for source in inputs if source.size]
        if len(sizes) < len(inputs):
            return self
        size = tuple(self._length(axis, lengths) for axis, lengths in enumerate(zip(*sizes)))
        if self.arithmetic == "onnxruntime":
            return replace(self, shortcut=size == sizes[0])
        if self.arithmetic == "pytorch" and self.support == 1:
            return replace(self, shortcut=len(size) == 2 and sum(size) <= _PYTORCH_SMALL_OUTPUT)
        return self

    def length_rule(self, axis: int) -> LengthRule | None:
        if not self.scale:
            return LengthRule(1, 0 if self.size else 1)
        scale = self.scale[axis]
        return LengthRule(scale.denominator, scale.numerator) if self._scales_exactly(scale) else None

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        return NOTHING

    def _scales_exactly(self, scale: Fraction) -> bool:
        if self.arithmetic == "onnxruntime":
            return scale.denominator in (1, 2, 4, 8)  # float32 then holds the product for lengths into the millions
        return self.arithmetic == "exact" or float(scale) == scale

    def _length(self, axis: int, lengths: tuple[int, ...]) -> int:
        if not self.scale:
            return self.size[axis] if self.size else lengths[1]
        source, scale = lengths[0], self.scale[axis]
        if self._scales_exactly(scale):
            return floor(source * scale)
        if self.arithmetic == "onnxruntime":
            return int(_F32(source) * _F32(float(scale)))
        return floor(source * float(scale))  # in doubles, 90 x 0.7 is just under 63

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap]:
        source, length = lengths[0], self._length(axis, lengths)
        if self.scale and length < 1:
            raise MisfitError("does-not-fit", f"scales {source} by {self.scale[axis]}, which leaves nothing")
        if not self.scale and source == 1 < length:
            return (Whole(source, length),)
        scale = self._sampling_scale(axis, source, length)
        step = 1 / scale.limit_denominator(limits.WINDOW) if scale else Fraction(source, length)
        if step == 1:
            return (Slide(source, length),)
        stretch = self._stretch(axis, step)
        if self.coordinates == "align_corners" and source > 1 and length > 1:
            step, stretch = Fraction(source - 1, length - 1), "aligns corners"
        sampler = None
        if self.support == 1 and self.arithmetic != "exact" and not self._repeats_samples(axis):
            sampler = FloatSampler(self, float(scale) if scale else None, source, length)
        blur = max(step, Fraction(1)) if self.antialias else Fraction(1)
        # An antialiasing filter drops its taps past the ends, but in ONNX Runtime.
        border: Border = "zeros" if blur > 1 and self.arithmetic != "onnxruntime" else "replicate"
        offset = self._offset(step, length)
        return (Resample(source, length, step, offset, self.support, stretch, border, blur, sampler),)

    def _sampling_scale(self, axis: int, source: int, length: int) -> Fraction | None:
        """The scale that places the units; None where the runtime goes by the two lengths alone."""
        if not self.scale or self.recompute_scale or self.arithmetic == "tensorflow":
            return None
        if self.arithmetic == "onnxruntime" and self.shortcut:  # no axis changes its length: a copy
            return None
        if self.arithmetic == "pytorch":  # `compute_source_index_and_lambda` and `nearest_idx`, in UpSample.h
            if length == source and (self.support == 2 or self.antialias):
                return None
            if self.shortcut and self.coordinates == "asymmetric" and length in (source, 2 * source):
                return None
        return self.scale[axis]

    def _stretch(self, axis: int, step: Fraction) -> str | None:
        if not self.scale:
            return TO_A_SIZE if self.size else "is resized to match another layer"
        if step * self.scale[axis].limit_denominator(limits.WINDOW) != 1:
            return "samples by the ratio of its two sizes"
        return None

    def _repeats_samples(self, axis: int) -> bool:
        """Keras upsamples by a whole number with `repeat`, which needs no floats."""
        return self.arithmetic == "tensorflow" and self.scale is not None and self.scale[axis].denominator == 1

    def _offset(self, step: Fraction, length: int) -> Fraction:
        """Unit 0's position, by the `coordinate_transformation_mode` and `nearest_mode` of ONNX's Resize."""
        offset = (step - 1) / 2 if self.is_centred(length) else Fraction(0)
        if self.support > 1:
            return offset
        # Every rounding is a floor, moved by less than the distance between two positions.
        tiny = Fraction(1, 4 * step.denominator)
        moves = {"floor": Fraction(0), "ceil": 1 - tiny, "half_down": _HALF - tiny, "half_up": _HALF}
        return offset + moves[self.rounding]

    def is_centred(self, length: int) -> bool:
        return self.coordinates == "half_pixel" or (self.coordinates == "pytorch_half_pixel" and length > 1)


class FloatSampler(Struct, frozen=True):
    """The sample that a runtime's CPU kernel takes for each unit of a `nearest` resize, in its own order of steps."""

    op: Resize
    scale: float | None  # None: by the lengths
    source: int
    length: int

    def samples(self, units: Indices) -> Indices:
        index = units.astype(_F32)
        if self.op.arithmetic == "onnxruntime":
            return self._rounded(self._divided(index), _ORT_TIE)
        return self._rounded(self._multiplied(index), 0)

    def _divided(self, index: Positions) -> Positions:
        """ONNX Runtime's upsamplebase.h divides by the scale."""
        scale = _F32(self.scale) if self.scale else _F32(self.length) / _F32(self.source)
        if self.op.coordinates == "align_corners":
            return index * _F32(self.source - 1) / _F32(max(self.length - 1, 1))
        if self.op.is_centred(self.length):
            return (index + _F32(0.5)) / scale - _F32(0.5)
        return index / scale

    def _multiplied(self, index: Positions) -> Positions:
        """PyTorch's UpSample.h and TensorFlow's image_resizer_state.h multiply by its inverse."""
        if self.op.coordinates == "align_corners":
            return index * (_F32(self.source - 1) / _F32(max(self.length - 1, 1)))
        step = _F32(1 / self.scale) if self.scale else _F32(self.source) / _F32(self.length)
        if not self.op.is_centred(self.length):
            return index * step
        centre = (index + _F32(0.5)) * step
        if self.op.arithmetic == "pytorch" and not self.op.shortcut:
            # This kernel takes the half away in a fused multiply-add, which rounds once, and then adds it again.
            fused = (index.astype(np.float64) + 0.5) * float(step) - 0.5
            centre = fused.astype(_F32) + _F32(0.5)
        return centre.astype(np.float64) - 0.5

    def _rounded(self, positions: Positions, tie: float) -> Indices:
        positions = positions.astype(np.float64)
        match self.op.rounding:
            case "floor":
                samples = np.floor(positions)
            case "ceil":
                samples = np.ceil(positions)
            case "half_down":
                samples = np.ceil(positions - 0.5 - tie)
            case "half_up":
                samples = np.floor(positions + 0.5 + tie)
        return np.asarray(samples, dtype=np.int64)


class Resample(AxisMap, frozen=True):
    """Interpolation at source position `i * step + offset`."""

    step: Fraction
    offset: Fraction
    support: int
    stretch: str | None
    border: Border
    blur: Fraction = Fraction(1)  # antialiasing widens the filter by this factor
    sampler: FloatSampler | None = None

    ordered = True

    @property
    def width(self) -> int:
        return 1 if self.support == 1 else 2 * ceil(self.support * self.blur / 2)

    @property
    def period(self) -> int | None:
        return None if self.sampler and _strays(self) else self.step.denominator

    @property
    def mean_weight(self) -> float:
        return float(self.blur)

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        indices, weights = self.exact_taps(units)
        if self.sampler and _strays(self):
            real = (units >= 0) & (units < self.length)
            indices[real, 0] = self.sampler.samples(units[real])
        return indices, weights

    def exact_taps(self, units: Indices) -> tuple[Indices, Weights]:
        scale = lcm(self.step.denominator, self.offset.denominator)
        below, rest = np.divmod(units[:, None] * int(self.step * scale) + int(self.offset * scale), scale)
        if self.support == 1:
            return below, np.ones(below.shape)
        around = np.arange(self.width) - (self.width // 2 - 1)
        # One division of whole numbers, so that a distance of exactly 1 or 2 has a weight of exactly 0.
        distance = np.abs(around * scale - rest) / float(self.blur * scale)
        if self.support == 2:
            return below + around, np.maximum(1 - distance, 0)
        # The size of Keys' cubic with a = -0.75, factored so that its zeros are exact.
        near = (1 - distance) * (1 + distance - 1.25 * distance**2)
        far = 0.75 * (distance - 1) * np.maximum(2 - distance, 0) ** 2
        return below + around, np.where(distance < 1, near, far)

    def shortened(self) -> AxisMap:
        if self.period is None:
            return self
        return without_cycles(replace(self, sampler=None), self.width)


@lru_cache(maxsize=1024)
def _strays(through: Resample) -> bool:
    """Whether the runtime takes another sample than the exact one for some unit."""
    if through.sampler is None:
        return False
    if max(through.source, through.length) > _WHOLE_FLOATS:
        return True
    for units in np.array_split(np.arange(through.length), through.length // 2**16 + 1):
        exact, _ = through.exact_taps(units)
        if not np.array_equal(through.fold(exact[:, 0]), through.fold(through.sampler.samples(units))):
            return True
    return False
