"""Sets of indices on one axis, as bits of an integer, and their steps through a map."""

from collections.abc import Iterable
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfreport.network.axes import AxisMap, Endless, Indices, Runs, Sides, Slide

_TAPS_AT_ONCE = 2**20
_LONGEST_PASS = 2**24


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
    if units.gapless and (period := through.period) and units.size > 4 * period and _reads_every_sample(through):
        # Between the taps of the first period and those of the last, every sample is read.
        ends = [range(units.first, units.first + period), range(units.last + 1 - period, units.last + 1)]
        first, stop = through.tap_range(ends[0]).stop, through.tap_range(ends[1]).start
        if 0 <= first < stop <= through.source:
            margin = _margin(through)
            if units.size > 2 * margin:
                outer = Samples.run(units.first, margin).union(Samples.run(units.last + 1 - margin, margin))
                return _listed_taps(outer, through, borders).union(Samples.run(first, stop - first))
    return _listed_taps(units, through, borders)


@lru_cache(maxsize=1024)
def _reads_every_sample(through: AxisMap) -> bool:
    """Whether a map with a period leaves no sample of a borderless source unread."""
    units, samples = through.cycle or (0, 0)
    if not samples or units * through.width > _TAPS_AT_ONCE:
        return False
    taps, weights = through.taps(np.arange(units))
    return len(np.unique(taps[weights > 0] % samples)) == samples


def _margin(through: AxisMap) -> int:
    """For a map with a period: units that are this far apart have no taps in common."""
    units, samples = through.cycle or (1, 1)
    return (len(through.tap_range(range(units))) // samples + 2) * units


def _listed_taps(units: Samples, through: AxisMap, borders: bool) -> Samples:
    read, indices = NOTHING, units.indices()
    if runs := _long_runs(through, indices):
        extent = runs.extent
        starts, stops = (
            np.bincount(ends - extent.start, minlength=len(extent) + runs.spacing)
            for ends in (runs.first, runs.last + runs.spacing)
        )
        taps = np.flatnonzero(_running_sums(starts - stops, runs.spacing)) + extent.start
        folded = through.fold(taps)
        return Samples.of(folded[folded >= 0] if borders else taps)
    for some in np.array_split(indices, len(indices) * through.width // _TAPS_AT_ONCE + 1):
        taps, weights = through.taps(some)
        taps = through.fold(taps[weights > 0]) if borders else taps[weights > 0]
        read = read.union(Samples.of(taps[taps >= 0] if borders else taps))
    return read


def _long_runs(through: AxisMap, units: Indices) -> Runs | None:
    """For a wide window, where a pass over the source costs less than listing each unit's taps."""
    runs = through.runs(units) if len(units) * through.width > _TAPS_AT_ONCE else None
    return runs if runs and len(runs.extent) < min(len(units) * through.width, _LONGEST_PASS) else None


def _running_sums(values: Indices, spacing: int) -> Indices:
    """Each value, plus all that are whole spacings before it."""
    rows = np.pad(values, (0, -len(values) % spacing)).reshape(-1, spacing)
    return rows.cumsum(axis=0).ravel()[: len(values)]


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
    if not (through.cycle and through.cycle[1]):
        return _listed_readers(samples, through, range(through.length))
    # Only the periods whose taps come near the samples are looked at.
    (period, step), taps = through.cycle, through.tap_range(range(through.cycle[0]))
    first = max((samples.first - taps.stop) // step * period, 0)
    stop = min(((samples.last - taps.start) // step + 1) * period, through.length)
    margin, inner = 2 * _margin(through), NOTHING
    ranges = [range(first, stop)]
    if samples.gapless and stop - first > 2 * margin and _every_unit_reads(through):
        inner = Samples.run(first + margin, stop - first - 2 * margin)
        ranges = [range(first, first + margin), range(stop - margin, stop)]
    if through.border != "zeros":  # and those whose taps pass an end, and come back
        ranges.append(range(min((-taps.start // step + 1) * period, through.length)))
        ranges.append(range(max((through.source - taps.stop) // step * period, 0), through.length))
    return united([inner, *(_listed_readers(samples, through, among) for among in ranges)])


@lru_cache(maxsize=1024)
def _every_unit_reads(through: AxisMap) -> bool:
    period = through.period or through.length
    return period * through.width <= _TAPS_AT_ONCE and bool((through.taps(np.arange(period))[1] > 0).any(axis=1).all())


def _listed_readers(samples: Samples, through: AxisMap, among: range) -> Samples:
    count = samples.bits.bit_length()
    wanted = np.append(samples.mask(samples.first, count), False)  # the last stands for all other indices

    def is_wanted(taps: Indices) -> NDArray[np.bool_]:
        return np.asarray(wanted[(through.fold(taps) - samples.first).clip(-1, count)])

    readers, candidates = NOTHING, np.arange(among.start, among.stop)
    if runs := _long_runs(through, candidates):
        start = runs.extent.start
        hits = is_wanted(np.arange(start, runs.extent.stop)).astype(np.int64)
        so_far, first = _running_sums(hits, runs.spacing), runs.first - start
        return Samples.of(candidates[so_far[runs.last - start] - so_far[first] + hits[first] > 0])
    for units in np.array_split(candidates, len(among) * through.width // _TAPS_AT_ONCE + 1):
        taps, weights = through.taps(units)
        readers = readers.union(Samples.of(units[(is_wanted(taps) & (weights > 0)).any(axis=1)]))
    return readers
