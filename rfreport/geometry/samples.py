"""Sets of indices on one axis, as bits of an integer, and their steps through a map."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfreport.network.axes import AxisMap, Endless, Indices, Sides, Slide

_TAPS_AT_ONCE = 2**20


class Samples(NamedTuple):
    """Bit b stands for index `first + b`. Bit 0 is set, unless the set is empty."""

    first: int
    bits: int

    @classmethod
    def run(cls, first: int, count: int) -> "Samples":
        return cls(first, (1 << count) - 1)

    @classmethod
    def shifted(cls, first: int, bits: int) -> "Samples":
        if not bits:
            return NOTHING
        zeros = (bits & -bits).bit_length() - 1
        return cls(first + zeros, bits >> zeros)

    @classmethod
    def of(cls, indices: Indices) -> "Samples":
        if not indices.size:
            return NOTHING
        first = int(indices.min())
        mask = np.zeros(int(indices.max()) - first + 1, dtype=bool)
        mask[indices - first] = True
        return cls(first, int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little"))

    @property
    def last(self) -> int:
        return self.first + self.bits.bit_length() - 1

    @property
    def size(self) -> int:
        return self.bits.bit_count()

    @property
    def gapless(self) -> bool:
        return self.bits & (self.bits + 1) == 0

    def mask(self, first: int, count: int) -> NDArray[np.bool_]:
        """Membership of `count` indices from `first`, which must cover the set."""
        packed = (self.bits << (self.first - first)).to_bytes((count + 7) // 8, "little")
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=count, bitorder="little").astype(bool)

    def indices(self) -> Indices:
        return np.flatnonzero(self.mask(self.first, self.bits.bit_length())) + self.first

    def union(self, other: "Samples") -> "Samples":
        if not (self.bits and other.bits):
            return self if self.bits else other
        first = min(self.first, other.first)
        return Samples(first, self.bits << (self.first - first) | other.bits << (other.first - first))

    def covers(self, other: "Samples") -> bool:
        return other.first >= self.first and other.bits & ~(self.bits >> (other.first - self.first)) == 0

    def within(self, length: int) -> "Samples":
        if self.first >= 0 and self.last < length:
            return self
        first = max(self.first, 0)
        return Samples.shifted(first, self.bits >> (first - self.first) & (1 << max(length - first, 0)) - 1)


NOTHING = Samples(0, 0)


def united(sets: Iterable[Samples]) -> Samples:
    return reduce(Samples.union, sets, NOTHING)


def read_by(units: Samples, through: AxisMap, borders: bool = True) -> Samples:
    """The source samples that `units` read."""
    if not units.bits:
        return NOTHING
    if through.context in ("whole", "unknown"):
        return Samples.run(0, through.source)
    if through.context == "none":
        return NOTHING
    if isinstance(through, Endless):
        near = read_by(units, through.near, borders)
        return _onward(near, through.unbounded, through.spacing, through.source) if borders else near
    if (slide := through.slide) and (slide.border == "zeros" or not borders):
        read = _slide(units, slide)
        return read.within(through.source) if borders else read
    window = through.window
    if window and window.transposed and units.gapless and window.dilation == 1 and window.kernel >= window.stride:
        # Neighbouring windows touch, so the two ends say it all, however long the kernel.
        taps, weights = through.taps(np.array([units.first, units.last]))
        first, last = int(taps[weights > 0].min()), int(taps[weights > 0].max())
        read = Samples.run(first, last - first + 1)
        return read.within(through.source) if borders else read
    read, indices = NOTHING, units.indices()
    for some in np.array_split(indices, len(indices) * through.width // _TAPS_AT_ONCE + 1):
        taps, weights = through.taps(some)
        taps = through.fold(taps[weights > 0]) if borders else taps[weights > 0]
        read = read.union(Samples.of(taps[taps >= 0] if borders else taps))
    return read


def _onward(samples: Samples, sides: Sides, spacing: int, length: int) -> Samples:
    """With all the indices that are whole spacings behind one of them, or ahead, by doubling."""
    bits, everything = samples.bits << samples.first, (1 << length) - 1
    behind, ahead = sides
    while spacing < length:
        bits |= (bits >> spacing if behind else 0) | (bits << spacing & everything if ahead else 0)
        spacing *= 2
    return Samples.shifted(0, bits)


def _slide(units: Samples, window: Slide) -> Samples:
    """`Slide.taps` in shifts of bits, since nearly every layer is a sliding window."""
    bits, stride = units.bits, window.stride
    if stride > 1:
        bits = int(("0" * (stride - 1)).join(f"{bits:b}"), 2)
    covered = 1
    while covered < window.kernel:
        more = min(covered, window.kernel - covered)
        bits |= bits << more * window.dilation
        covered += more
    return Samples(units.first * stride - window.before, bits)


def readers_of(samples: Samples, through: AxisMap) -> Samples:
    """The units that read any of `samples`."""
    if through.context == "none" or not samples.bits:
        return NOTHING
    if through.context in ("whole", "unknown"):
        return Samples.run(0, through.length)
    if isinstance(through, Endless):
        behind, ahead = through.unbounded
        return readers_of(_onward(samples, (ahead, behind), through.spacing, through.source), through.near)
    wanted = np.append(samples.mask(0, through.source), False)  # index -1 is padding
    readers = NOTHING
    for units in np.array_split(np.arange(through.length), through.length * through.width // _TAPS_AT_ONCE + 1):
        taps, weights = through.taps(units)
        readers = readers.union(Samples.of(units[(wanted[through.fold(taps)] & (weights > 0)).any(axis=1)]))
    return readers
