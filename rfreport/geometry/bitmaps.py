"""A footprint as one flag for each position of its box. Where it is too scattered for grids, that is far quicker."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rfreport.geometry.samples import Samples
from rfreport.network.axes import AxisMap, Slide

Grid = tuple[Samples, ...]  # the product of one set for each axis
Flags = NDArray[np.bool_]
_MOST_FLAGS = 2**23
_MOST_TAPS = 32


class Bitmap(NamedTuple):
    first: tuple[int, ...]  # the position of the first flag
    flags: Flags

    @property
    def ranges(self) -> list[range]:
        return [range(first, first + count) for first, count in zip(self.first, self.flags.shape)]

    def grids(self) -> list[Grid]:
        return list(_grids(self.first, self.flags))

    def through(self, maps: Sequence[AxisMap], backward: bool) -> "Bitmap | None":
        """The samples that these units read, or the units that read these samples. None unless the maps are plain."""
        slides = [it.slide for it in maps if it.slide and it.border == "zeros" and it.width <= _MOST_TAPS]
        if len(slides) < len(maps):
            return None
        given = self.ranges
        reached = [(_samples_near if backward else _units_near)(*pair) for pair in zip(given, slides)]
        if prod(max(len(before), len(after)) for before, after in zip(given, reached)) > _MOST_FLAGS:
            return None
        flags = self.flags
        for axis, slide in enumerate(slides):
            moved = np.zeros((*flags.shape[:axis], len(reached[axis]), *flags.shape[axis + 1 :]), dtype=bool)
            units, samples = (given[axis], reached[axis]) if backward else (reached[axis], given[axis])
            for of_units, of_samples in _taps(slide, units, samples):
                origin, target = (of_units, of_samples) if backward else (of_samples, of_units)
                moved.swapaxes(0, axis)[target] |= flags.swapaxes(0, axis)[origin]
            flags = moved
        return Bitmap(tuple(indices.start for indices in reached), flags)


def bitmap_of(grids: Sequence[Grid], bitmaps: Sequence[Bitmap] = ()) -> Bitmap | None:
    """The union of both; None if its box is too large."""
    parts = [[range(it.first, it.last + 1) for it in grid] for grid in grids] + [bitmap.ranges for bitmap in bitmaps]
    box = [range(min(it.start for it in axis), max(it.stop for it in axis)) for axis in zip(*parts)]
    if prod(map(len, box)) > _MOST_FLAGS:
        return None
    flags = np.zeros([len(indices) for indices in box], dtype=bool)
    for grid in grids:
        flags[np.ix_(*(samples.indices() - indices.start for samples, indices in zip(grid, box)))] = True
    for bitmap in bitmaps:
        place = (slice(own.start - whole.start, own.stop - whole.start) for own, whole in zip(bitmap.ranges, box))
        flags[tuple(place)] |= bitmap.flags
    return Bitmap(tuple(indices.start for indices in box), flags)


def _samples_near(units: range, slide: Slide) -> range:
    first = max(units.start * slide.stride - slide.before, 0)
    return range(first, max(min((units.stop - 1) * slide.stride - slide.before + slide.extent, slide.source), first))


def _units_near(samples: range, slide: Slide) -> range:
    first = max((samples.start + slide.before - slide.extent) // slide.stride + 1, 0)
    return range(first, max(min((samples.stop - 1 + slide.before) // slide.stride + 1, slide.length), first))


def _taps(slide: Slide, units: range, samples: range) -> Iterator[tuple[slice, slice]]:
    """For each tap: those of `units` for which it falls within `samples`, and where it falls."""
    for tap in range(slide.kernel):
        offset = units.start * slide.stride - slide.before + tap * slide.dilation - samples.start
        first, stop = max(-(offset // slide.stride), 0), min(-((offset - len(samples)) // slide.stride), len(units))
        if first < stop:
            yield slice(first, stop), slice(offset + first * slide.stride, offset + stop * slide.stride, slide.stride)


def _grids(first: tuple[int, ...], flags: Flags) -> Iterator[Grid]:
    """Rows that hold the same share a grid."""
    if flags.ndim == 1:
        if bits := int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little"):
            yield (Samples.shifted(first[0], bits),)
        return
    alike: dict[bytes, list[int]] = {}
    for row, content in enumerate(flags):
        alike.setdefault(content.tobytes(), []).append(row)
    for rows in alike.values():
        shared = Samples.shifted(first[0], sum(1 << row for row in rows))
        yield from ((shared, *rest) for rest in _grids(first[1:], flags[rows[0]]))
