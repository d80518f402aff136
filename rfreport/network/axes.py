"""What an op does on one axis at one size: which source indices does output index i read?

Every field figure is derived from these answers.
"""

from fractions import Fraction
from math import gcd
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Weights = NDArray[np.float64]
Exact = int | Fraction
Margins = tuple[int, int]  # before and after
Border = Literal["zeros", "reflect", "replicate", "circular"]
# What a unit reads on this axis: the samples that `taps` lists, every sample, none, or some that are not known.
AxisContext = Literal["local", "whole", "none", "unknown"]
Sides = tuple[bool, bool]  # behind and ahead
TO_A_SIZE = "resizes to a fixed size"
_KEPT_CYCLES = 64


class Runs(NamedTuple):
    """For each unit, evenly spaced taps: how many, and the first."""

    first: Indices
    taps: Indices
    spacing: int

    @property
    def last(self) -> Indices:
        return self.first + (self.taps - 1) * self.spacing

    @property
    def extent(self) -> range:
        """From the lowest tap of all to the highest."""
        return range(int(self.first.min()), int(self.last.max()) + 1)


class AxisMap(Struct, frozen=True, cache_hash=True):
    """A local map states `taps`, `width`, `step`, `period`, `border` and `stretch`, or its class cannot be made.

    The other members are derived from those. A subclass overrides one only to give the same answer sooner.
    """

    source: int  # length read
    length: int  # length produced

    context: ClassVar[AxisContext] = "local"
    ordered: ClassVar[bool] = False  # True promises that a later unit's lowest and highest taps are never earlier

    def __init_subclass__(cls) -> None:
        if cls.taps is AxisMap.taps:
            return
        for name in ("width", "step", "period", "border", "stretch"):
            if getattr(cls, name) is getattr(AxisMap, name):
                raise TypeError(f"{cls.__name__} has `taps`, so it must state `{name}`")

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        """The indices that each unit reads on a borderless source, a row each. A tap of weight 0 is not read."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        """The number of columns that `taps` gives."""
        raise NotImplementedError

    @property
    def step(self) -> Exact:
        """Source samples from one unit to the next, on average."""
        raise NotImplementedError

    @property
    def period(self) -> int | None:
        """The taps repeat after this many units, `period * step` samples further on. None if they never do."""
        raise NotImplementedError

    @property
    def border(self) -> Border:
        """What a tap past either end of the source reads."""
        raise NotImplementedError

    @property
    def stretch(self) -> str | None:
        """Why `step` follows the input's size, in words that continue a layer's name. None if it does not."""
        raise NotImplementedError

    @property
    def local(self) -> bool:
        """Whether a unit's place in the output says where it reads."""
        return self.context == "local"

    @property
    def unbounded(self) -> Sides:
        """The sides on which a unit reads to the end of the source, however long that is."""
        return (self.context == "whole",) * 2

    @property
    def spacing(self) -> int:
        """The distance between the samples that it reads on an unbounded side."""
        return 1

    @property
    def identity(self) -> bool:
        """True lets the walks pass over this map."""
        return False

    @property
    def window(self) -> "Windowed | None":
        """Itself, if it has a kernel, a stride and padding that a table can show."""
        return None

    @property
    def slide(self) -> "Slide | None":
        """Itself, if it is a sliding window, for which there are closed formulas."""
        return None

    @property
    def cycle(self) -> tuple[int, int] | None:
        """The period in units, and in source samples."""
        period = self.period
        return None if period is None else (period, int(period * self.step))

    @property
    def mean_weight(self) -> float:
        """What the weights of one unit add up to, on average."""
        _, weights = self.taps(np.arange(self.period or self.length))
        return float(weights.sum(axis=1).mean())

    @property
    def overreach(self) -> Margins:
        """How far the taps go past each end of the source; negative where they stop short of it."""
        read = self.tap_range(range(self.length))
        return -read.start, read.stop - self.source

    def runs(self, units: Indices) -> Runs | None:
        """The same as `taps`, without listing them; None unless each unit reads one run."""
        return None

    def tap_range(self, units: range) -> range:
        """From the lowest tap of these units to the highest. Those are in the first period and in the last."""
        count = 1 if self.ordered else self.period or len(units)
        indices, _ = self.taps(np.array([*units[:count], *units[-count:]]))
        return range(int(indices.min()), int(indices.max()) + 1)

    def fold(self, indices: Indices) -> Indices:
        """The real samples behind borderless indices; -1 where they are constant padding."""
        last = self.source - 1
        match self.border:
            case "zeros":
                return np.where((indices >= 0) & (indices <= last), indices, -1)
            case "replicate":
                return np.clip(indices, 0, last)
            case "circular":
                return indices % self.source
            case "reflect":
                return np.asarray(last - np.abs(last - np.abs(indices)))

    def shortened(self) -> "AxisMap":
        """A map with the same two ends, and perhaps fewer periods between them."""
        return self


def without_cycles(through: AxisMap, end: int) -> AxisMap:
    """`shortened` for a map whose taps do not depend on its lengths. A border's effect is over within `end` cycles."""
    if through.cycle is None:
        return through
    units, samples = through.cycle
    cycles = min(through.length // units, through.source // samples)
    cut = max(cycles - 2 * end - _KEPT_CYCLES, 0)
    return replace(through, source=through.source - cut * samples, length=through.length - cut * units)


class Windowed(AxisMap, frozen=True):
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    transposed: ClassVar[bool]
    ordered = True
    stretch = None

    @property
    def extent(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def window(self) -> "Windowed":
        return self

    def shortened(self) -> AxisMap:
        return without_cycles(self, self.extent + abs(self.before) + abs(self.after))


class Slide(Windowed, frozen=True):
    """A sliding window. With a kernel of 1 it is also a pad, a crop (negative padding) or the identity."""

    border: Border = "zeros"

    transposed = False
    period = 1

    @property
    def width(self) -> int:
        return self.kernel

    @property
    def step(self) -> int:
        return self.stride

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        indices = units[:, None] * self.stride + (np.arange(self.kernel) * self.dilation - self.before)
        return indices, np.ones(indices.shape)

    def runs(self, units: Indices) -> Runs:
        return Runs(units * self.stride - self.before, np.full(len(units), self.kernel), self.dilation)

    @property
    def identity(self) -> bool:
        return self.kernel == self.stride == 1 and self.before == 0 and self.source == self.length

    @property
    def slide(self) -> "Slide":
        return self

    @property
    def mean_weight(self) -> float:
        return self.kernel

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the source; negative where it leaves samples unread."""
        return (self.length - 1) * self.stride + self.extent - self.before - self.source


class Spread(Windowed, frozen=True):
    """A transposed window; `before` and `after` are cropped from its output."""

    transposed = True
    border = "zeros"

    @property
    def width(self) -> int:
        return min(self.kernel, -(self.extent // -self.stride))

    @property
    def step(self) -> Fraction:
        return Fraction(1, self.stride)

    @property
    def period(self) -> int:
        return self.stride

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        if self.width < self.kernel:  # fewer sources reach a unit than the kernel has taps: list those
            last, phase = np.divmod(units[:, None] + self.before, self.stride)
            offsets = phase + np.arange(self.width) * self.stride
            is_tap = (offsets < self.extent) & (offsets % self.dilation == 0)
            return last - np.arange(self.width), is_tap.astype(np.float64)
        indices, rest = np.divmod(units[:, None] + (self.before - np.arange(self.kernel) * self.dilation), self.stride)
        return indices, (rest == 0).astype(np.float64)

    @property
    def mean_weight(self) -> float:
        return self.kernel / self.stride


class Bins(AxisMap, frozen=True):
    """Adaptive pooling: the source cut into `length` bins, each rounded outward, as in PyTorch's AdaptivePooling.h."""

    ordered = True
    border = "zeros"
    stretch = TO_A_SIZE
    mean_weight = 1.0

    @property
    def width(self) -> int:
        return self.source // self.length + 2

    @property
    def step(self) -> Fraction:
        return Fraction(self.source, self.length)

    @property
    def period(self) -> int:
        return self.length // gcd(self.source, self.length)

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        first = units[:, None] * self.source // self.length
        end = -((units[:, None] + 1) * self.source // -self.length)
        indices = first + np.arange(self.width)
        return indices, (indices < end) / (end - first)


class Endless(AxisMap, frozen=True):
    """Each unit reads what `near` does, and on from there to one end of the source, or to both.

    Its taps are those of `near` alone. They give the unit its place, and the field that is reported.
    """

    near: AxisMap
    unbounded: Sides = (True, True)
    spacing: int = 1

    border = "zeros"

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        return self.near.taps(units)

    def runs(self, units: Indices) -> Runs | None:
        return self.near.runs(units)

    def tap_range(self, units: range) -> range:
        return self.near.tap_range(units)

    @property
    def width(self) -> int:
        return self.near.width

    @property
    def step(self) -> Exact:
        return self.near.step

    @property
    def period(self) -> int | None:
        return self.near.period

    @property
    def stretch(self) -> str | None:
        return self.near.stretch


class Anywhere(AxisMap, frozen=True):
    """Which samples a unit reads is not known. The whole source bounds them."""

    context = "unknown"


class Whole(AxisMap, frozen=True):
    """Every unit reads the whole source: global pooling, flattening, broadcasting, attention."""

    context = "whole"


class Detached(AxisMap, frozen=True):
    """Reads nothing: a side input that is not on the image's grid."""

    context = "none"
