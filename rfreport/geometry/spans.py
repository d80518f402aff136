"""The nominal field on one axis: the lowest and highest input pixel of each unit, with no borders.

A span is carried forward from the input. Through a map, a unit's bounds are the least and greatest of those of the
units that it reads; at a merge, those of the same unit in each branch. Behind sliding windows alone every unit is
alike, so three numbers say all (`Uniform`). A map with a period, such as an upsampling, makes the units differ, but
their bounds repeat after a whole number of both the map's and the source's periods, so only those units are kept
(`Varying`). Where nothing repeats within the map, every unit is kept.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, reduce
from math import gcd, lcm

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from rfreport.geometry.extremes import MOST_LISTED, over_runs, running_least
from rfreport.network.axes import AxisMap, Endless, Exact, Indices, Sides, Slide, Weights

_LONGEST_PERIOD = 4096
_MOST_KEPT_TAPS = 4096
# Past these, a field is reported as unknown.
_MOST_TAPS = 2**24
_LARGEST_EXACT_FLOAT = 2**50


class Uniform(Struct, frozen=True, cache_hash=True):
    """Unit i reads from `low + i * jump` to `high + i * jump`: the textbook case."""

    jump: int
    low: int
    high: int

    period = 1
    stretched = False

    @property
    def rf(self) -> int:
        return self.high - self.low + 1

    @property
    def rf_min(self) -> int:
        return self.high - self.low + 1

    @property
    def bounds(self) -> tuple[Exact, Exact]:
        return self.low, self.high

    @property
    def twice_start(self) -> Exact:
        return self.low + self.high + 1

    def at(self, units: Indices) -> tuple[Weights, Weights]:
        shift = units * float(self.jump)
        return shift + float(self.low), shift + float(self.high)


class Varying(Struct, frozen=True, eq=False, dict=True):
    """Bounds unit by unit: for one period, or where they never repeat, for every unit that a later layer reads.

    They are whole numbers, held as floats so that a unit that reads nothing can span from +inf to -inf.
    """

    jump: Exact | None  # None where merged branches disagree on it
    period: int | None
    stretched: bool  # some map on the way has a step that follows the input's size
    units: range  # those that `low` and `high` describe
    low: Weights
    high: Weights
    length: int

    def at(self, units: Indices) -> tuple[Weights, Weights]:
        if self.period and self.jump:
            laps, phase = np.divmod(units, self.period)
            shift = laps * (self.period * self.jump.numerator / self.jump.denominator)
            return self.low[phase] + shift, self.high[phase] + shift
        return self.low[units - self.units.start], self.high[units - self.units.start]

    @cached_property
    def _reading(self) -> tuple[Indices, Weights, Weights]:
        """The units that stand for the layer, less those that read nothing."""
        units = np.arange(self.period or self.length)
        low, high = (self.low, self.high) if self.period else self.at(units)
        reads = low <= high
        if np.count_nonzero(reads) == len(reads):
            return units, low, high
        return units[reads], low[reads], high[reads]

    @cached_property
    def rf(self) -> int:
        """0 if no unit reads anything: all fall between the taps of a transposed window."""
        _, low, high = self._reading
        return int((high - low).max(initial=-1)) + 1

    @cached_property
    def rf_min(self) -> int:
        _, low, high = self._reading
        return int((high - low).min(initial=self.rf - 1)) + 1

    @cached_property
    def bounds(self) -> tuple[Exact, Exact] | None:
        """The least `low_i - i * jump` and the greatest `high_i - i * jump`."""
        if self.jump is None or not self.rf:
            return None
        units, low, high = self._reading
        jump = self.jump.numerator if self.jump.denominator == 1 else self.jump  # fractions are slow
        drift = units * float(jump)
        lowest, highest = int((low - drift).argmin()), int((high - drift).argmax())
        return int(low[lowest]) - int(units[lowest]) * jump, int(high[highest]) - int(units[highest]) * jump

    @property
    def twice_start(self) -> Exact | None:
        bounds = self.bounds
        return None if bounds is None else bounds[0] + bounds[1] + 1


Span = Uniform | Varying
Needed = Callable[[], range]  # the units to describe if the bounds turn out not to repeat
PIXEL = Uniform(1, 0, 0)


def advance(span: Span, through: AxisMap, needed: Needed) -> Span | None:
    """The span of a layer that reads `span` through a map."""
    if isinstance(span, Uniform) and (window := through.slide):
        return slid(span, window)
    if isinstance(through, Endless):
        return advance(_onward(span, through.unbounded, through.spacing), through.near, needed)
    if span.period and span.jump and through.identity:
        return span
    period = None
    if span.period and (cycle := through.cycle):
        outputs, sources = cycle
        period = outputs * span.period // gcd(sources, span.period)
    stretched = span.stretched or through.stretch is not None
    period, units = _units(period, through.length, stretched, needed)
    return _advanced(span, through, period, stretched, units)


@lru_cache(maxsize=16)  # the axes mostly take the same steps, and so do branches; a span may be large, so few are kept
def _advanced(span: Span, through: AxisMap, period: int | None, stretched: bool, units: range) -> Span | None:
    step = None if span.jump is None else span.jump * through.step
    bounds = _through(span, through, units)
    return bounds and _simplest(Varying(step, period, stretched, units, *bounds, through.length))


def slid(span: Uniform, window: Slide) -> Uniform | None:
    jump, first = span.jump, -window.before
    moved = Uniform(jump * window.stride, span.low + first * jump, span.high + (first + window.extent - 1) * jump)
    return moved if max(moved.jump, abs(moved.low), abs(moved.high)) <= _LARGEST_EXACT_FLOAT else None


def _through(span: Span, through: AxisMap, units: range) -> tuple[Weights, Weights] | None:
    count = units.stop - units.start
    if through.width > MOST_LISTED and count <= _MOST_TAPS // MOST_LISTED:
        runs = through.runs(np.arange(units.start, units.stop))
        if runs and len(runs.extent) <= min(_MOST_TAPS, count * through.width):
            return over_runs(span.at, runs)
    if count > _MOST_TAPS // through.width:
        return None
    indices, unread = (_kept_taps if count * through.width <= _MOST_KEPT_TAPS else _taps)(through, units)
    low, high = span.at(indices)
    if unread is not None:
        low[unread], high[unread] = np.inf, -np.inf
    return low.min(axis=1), high.max(axis=1)


def _taps(through: AxisMap, units: range) -> tuple[Indices, NDArray[np.bool_] | None]:
    """The indices that each unit has a tap on, and which of those it does not read, if any."""
    indices, weights = through.taps(np.arange(units.start, units.stop))
    read = weights > 0
    return indices, None if read.all() else ~np.broadcast_to(read, indices.shape)


_kept_taps = lru_cache(maxsize=256)(_taps)  # the blocks of a stage repeat their windows


def _onward(span: Span, sides: Sides, spacing: int) -> Span:
    """For a unit that reads without bound on one side: the bound on its other side, over all that it reads.

    That is its own, unless the bounds go back and forth, as after a dilated window. Then one period says all.
    """
    if isinstance(span, Uniform) or all(sides):
        return span
    behind, units = sides[0], np.arange(span.units.start, span.units.stop)
    if span.period:
        reach = lcm(span.period, spacing)
        units = np.arange(-reach, span.period + reach)
    low, high = span.at(units)
    own = slice(span.units.start - units[0], span.units.stop - units[0])
    if behind:
        return replace(span, high=-running_least(-high, sides, spacing)[own])
    return replace(span, low=running_least(low, sides, spacing)[own])


def union(spans: Sequence[Span], length: int, needed: Needed) -> Span | None:
    """The span of a layer that reads all of `spans` at the same index."""
    if uniform := united(spans):
        return uniform
    first = spans[0]
    if len(spans) == 1 and isinstance(first, Varying) and first.period and first.jump and first.length == length:
        return first  # as around a residual block of per-position layers
    # A branch that was stretched to fit another drifts against it; the other's jump is the layer's.
    strided = [span for span in spans if not span.stretched]
    jumps = {span.jump for span in strided or spans}
    periods = [span.period for span in spans if span.period and span.jump == first.jump]
    period, units = _units(lcm(*periods) if len(periods) == len(spans) else None, length, not strided, needed)
    if units.stop - units.start > _MOST_TAPS:
        return None
    indices = np.arange(units.start, units.stop)
    lows, highs = zip(*(span.at(indices) for span in spans))
    low, high = reduce(np.minimum, lows), reduce(np.maximum, highs)
    jump = jumps.pop() if len(jumps) == 1 else None
    return _simplest(Varying(jump, period, not strided, units, low, high, length))


def united(spans: Sequence[Span]) -> Uniform | None:
    """Their union, if all are uniform and have one jump."""
    uniform = [span for span in spans if isinstance(span, Uniform) and span.jump == spans[0].jump]
    if len(uniform) < len(spans):
        return None
    return Uniform(uniform[0].jump, min([span.low for span in uniform]), max([span.high for span in uniform]))


def _units(period: int | None, length: int, stretched: bool, needed: Needed) -> tuple[int | None, range]:
    # A strided pattern holds on any input, so all of its phases count. A stretched one exists at this size only.
    if period and (period <= length or (not stretched and period <= _LONGEST_PERIOD)):
        return period, range(period)
    return None, needed()


def _simplest(span: Varying) -> Span | None:
    if not span.rf:
        return span
    if max(-span.low.min(), span.high.max(), span.jump or 0) > _LARGEST_EXACT_FLOAT:
        return None
    if span.period == 1 and span.jump:
        return Uniform(int(span.jump), int(span.low[0]), int(span.high[0]))
    return span
