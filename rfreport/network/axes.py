"""What an op does on one axis at one size: which source indices does output index i read?

Every field figure is derived from these answers.
"""

from fractions import Fraction
from math import gcd, lcm
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Weights = NDArray[np.float64]
Border = Literal["zeros", "reflect", "replicate", "circular"]


class AxisMap(Struct, frozen=True, cache_hash=True):
    source: int  # length read
    length: int  # length produced

    @property
    def local(self) -> bool:
        """Whether a unit's place in the output says where it reads."""
        return True

    @property
    def identity(self) -> bool:
        return False

    @property
    def fitted(self) -> bool:
        """Whether the spacing of the units follows from the input size, rather than from a stride."""
        return False

    @property
    def cycle(self) -> tuple[int, int]:
        """The taps repeat every `cycle[0]` units, `cycle[1]` source samples further on."""
        return 1, 1

    @property
    def width(self) -> int:
        """The number of columns that `taps` gives."""
        raise NotImplementedError

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        """The indices that each unit reads on a borderless source, a row each. A tap of weight 0 is not read."""
        raise NotImplementedError

    def fold(self, indices: Indices) -> Indices:
        """The real samples behind borderless indices; -1 where they are constant padding."""
        return np.where((indices >= 0) & (indices < self.source), indices, -1)


class Windowed(AxisMap, frozen=True):
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def width(self) -> int:
        return self.kernel


class Slide(Windowed, frozen=True):
    """A sliding window. With a kernel of 1 it is also a pad, a crop (negative padding) or the identity."""

    border: Border = "zeros"

    @property
    def identity(self) -> bool:
        return self.kernel == self.stride == 1 and self.before == 0 and self.source == self.length

    @property
    def cycle(self) -> tuple[int, int]:
        return 1, self.stride

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the source; negative where it leaves samples unread."""
        return (self.length - 1) * self.stride + self.extent - self.before - self.source

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        indices = units[:, None] * self.stride + (np.arange(self.kernel) * self.dilation - self.before)
        return indices, np.ones(indices.shape)

    def fold(self, indices: Indices) -> Indices:
        last = self.source - 1
        if self.border == "replicate":
            return np.clip(indices, 0, last)
        if self.border == "circular":
            return indices % self.source
        if self.border == "reflect":
            return np.asarray(last - np.abs(last - np.abs(indices)))
        return super().fold(indices)


class Spread(Windowed, frozen=True):
    """A transposed window; `before` and `after` are cropped from its output."""

    @property
    def cycle(self) -> tuple[int, int]:
        return self.stride, 1

    @property
    def width(self) -> int:
        return min(self.kernel, -(self.extent // -self.stride))

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        if self.width < self.kernel:  # fewer sources reach a unit than the kernel has taps: list those
            last, phase = np.divmod(units[:, None] + self.before, self.stride)
            offsets = phase + np.arange(self.width) * self.stride
            is_tap = (offsets < self.extent) & (offsets % self.dilation == 0)
            return last - np.arange(self.width), is_tap.astype(np.float64)
        indices, rest = np.divmod(units[:, None] + (self.before - np.arange(self.kernel) * self.dilation), self.stride)
        return indices, (rest == 0).astype(np.float64)


class Resample(AxisMap, frozen=True):
    """Interpolation at source coordinate `i * step + offset`, from 1 (nearest), 2 (linear) or 4 (cubic) samples."""

    step: Fraction
    offset: Fraction
    support: int
    to_size: bool

    @property
    def fitted(self) -> bool:
        return self.to_size

    @property
    def cycle(self) -> tuple[int, int]:
        return self.step.denominator, self.step.numerator

    @property
    def width(self) -> int:
        return self.support

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        scale = lcm(self.step.denominator, self.offset.denominator)
        below, rest = np.divmod(units[:, None] * int(self.step * scale) + int(self.offset * scale), scale)
        if self.support == 1:
            return below, np.ones(below.shape)
        around = np.arange(self.support) - (self.support // 2 - 1)
        distance = np.abs(around - rest / scale)
        if self.support == 2:
            return below + around, 1 - distance
        # The size of Keys' cubic with a = -0.75, factored so that its zeros are exact.
        near, far = (1 - distance) * (1 + distance - 1.25 * distance**2), 0.75 * (distance - 1) * (2 - distance) ** 2
        return below + around, np.where(distance < 1, near, far)

    def fold(self, indices: Indices) -> Indices:
        return np.clip(indices, 0, self.source - 1)


class Bins(AxisMap, frozen=True):
    """Adaptive pooling: the source cut into `length` bins, each rounded outward."""

    @property
    def fitted(self) -> bool:
        return True

    @property
    def cycle(self) -> tuple[int, int]:
        common = gcd(self.source, self.length)
        return self.length // common, self.source // common

    @property
    def width(self) -> int:
        return self.source // self.length + 2

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        first = units[:, None] * self.source // self.length
        end = -((units[:, None] + 1) * self.source // -self.length)
        indices = first + np.arange(self.width)
        return indices, (indices < end) / (end - first)


class Whole(AxisMap, frozen=True):
    """Every unit reads the whole source: global pooling, flattening, broadcasting, attention."""

    @property
    def local(self) -> bool:
        return False


class Detached(AxisMap, frozen=True):
    """Reads nothing: a side input that is not on the image's grid."""

    @property
    def local(self) -> bool:
        return False
