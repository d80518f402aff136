"""The box that every unit of every layer really reads, borders included, in one forward pass.

Away from the borders the bounds on an axis repeat, so only the two ends and one period are worked out. The cost
therefore follows the field, never the input.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from math import gcd, lcm

import numpy as np

from rfreport.geometry.extremes import MOST_LISTED, Bounds, over_runs, running_least
from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.steps import Edge
from rfreport.geometry.walk import Follow, forward
from rfreport.network.axes import AxisMap, Indices, Sides, Weights
from rfreport.network.graph import INPUT

# Past these, a layer's boxes are left to `locate`.
_MOST_STORED = 2**17
_MOST_TAPS = 2**22
_MOST_TERMS = 8


class _TooIrregularError(Exception):
    pass


@dataclass(frozen=True)
class Pattern:
    """From unit `head` on, one `period` of units is repeated `laps` more times, each time further on.

    `steps` says by how many pixels, for the first and the last that a unit reads. Context with no bound makes one 0.
    """

    length: int
    head: int = 0
    period: int = 1
    steps: tuple[int, int] = (0, 0)
    laps: int = 0

    @classmethod
    def within(cls, length: int, first: int, end: int, period: int, steps: tuple[int, int] = (0, 0)) -> "Pattern":
        first, end = max(first, 0), min(end, length)
        laps = (end - first) // period - 1
        pattern = cls(length, first, period, steps, laps) if laps > 0 else cls(length)
        if length - pattern.laps * pattern.period > _MOST_STORED:
            raise _TooIrregularError
        return pattern

    @property
    def end(self) -> int:
        return self.head + (self.laps + 1) * self.period

    def steps_in(self, units: int) -> tuple[int, int]:
        """Over a whole number of periods."""
        return self.steps[0] * units // self.period, self.steps[1] * units // self.period

    def stored(self) -> Indices:
        """All units but those of the repeats."""
        return np.concatenate([np.arange(self.head + self.period), np.arange(self.end, self.length)])


@dataclass(frozen=True, eq=False)
class Reach:
    """The first and last pixel of each stored unit on one axis; +inf and -inf where it reads none."""

    pattern: Pattern
    low: Weights
    high: Weights

    @cached_property
    def gapless(self) -> bool:
        return bool((self.low <= self.high).all())

    def at(self, units: Indices) -> tuple[Weights, Weights]:
        pattern = self.pattern
        if not pattern.laps:
            return self.low[units], self.high[units]
        laps = np.minimum(np.maximum((units - pattern.head) // pattern.period, 0), pattern.laps)
        index, moves = units - laps * pattern.period, np.where(units < pattern.end, laps, 0)
        return self.low[index] + moves * pattern.steps[0], self.high[index] + moves * pattern.steps[1]


# One `Reach` for each axis. A unit's box spans those of all the terms in which it reads something on every axis.
Term = tuple[Reach, ...]


def reach(nodes: Nodes) -> Iterator[tuple[str, list[Term]]]:
    """Each layer with its terms: one, unless some branch reads only padding where another does not.

    A layer that reads only further inputs has no terms. One whose boxes are too irregular is left out.
    """
    # Equal axes and twin branches share their results.
    pixels, advance, union = cache(_pixels), lru_cache(32)(_advance), lru_cache(32)(_union)

    def through(terms: list[Term] | None, _reader: Node, edge: Edge) -> list[Term] | None:
        with suppress(_TooIrregularError):
            return terms and [tuple(map(advance, term, edge.maps)) for term in terms]
        return None

    def unite(branches: list[list[Term] | None], _node: Node) -> list[Term] | None:
        if None in branches:
            return None
        with suppress(_TooIrregularError):
            alike: list[list[Term]] = []
            for term in (term for terms in branches for term in terms or ()):
                _sort_into(alike, term)
            return [tuple(union(tuple(dict.fromkeys(axis))) for axis in zip(*terms)) for terms in alike]
        return None

    start: list[Term] | None = [tuple(map(pixels, nodes[INPUT].size or ()))]
    unreached = {name: None for name, node in nodes.items() if node.step.edges}
    for node, terms in forward(nodes, INPUT, start, through, unite, Follow.FOOTPRINT):
        del unreached[node.name]
        if terms is not None:
            yield node.name, terms
    for name in unreached:
        yield name, []


def _pixels(length: int) -> Reach:
    pattern = Pattern.within(length, 0, length, 1, (1, 1))
    units = pattern.stored().astype(np.float64)
    return Reach(pattern, units, units)


def _advance(bounds: Reach, through: AxisMap) -> Reach:
    before = bounds.pattern
    if not through.local:
        last_lap = np.arange(before.end - before.period, before.end)
        low, high = bounds.at(np.concatenate([before.stored(), last_lap]))
        ends = (low.min(), high.max()) if through.context != "none" else (np.inf, -np.inf)
        pattern = Pattern.within(through.length, 0, through.length, 1)
        return Reach(pattern, *(np.full(len(pattern.stored()), end) for end in ends))
    if any(through.unbounded):
        bounds = _onward(bounds, through.unbounded, through.spacing)
    pattern = _repeats(bounds.pattern, through)
    units = pattern.stored()
    if len(units) * through.width > _MOST_TAPS // 16 and through.width > MOST_LISTED:
        parts = np.split(units, [pattern.head + pattern.period]) if pattern.laps else [units]
        found = [_of_wide_taps(bounds, through, part) for part in parts if len(part)]
        if all(found):
            return Reach(pattern, *map(np.concatenate, zip(*filter(None, found))))
    if len(units) * through.width > _MOST_TAPS:
        raise _TooIrregularError
    taps, weights = through.taps(units)
    # numpy reduces many times as fast with a row for each tap.
    taps, weights = through.fold(taps.T.copy()), weights.T.copy()
    read = (taps >= 0) & (weights > 0)
    low, high = bounds.at(np.maximum(taps, 0))
    return Reach(pattern, np.where(read, low, np.inf).min(axis=0), np.where(read, high, -np.inf).max(axis=0))


def _of_wide_taps(bounds: Reach, through: AxisMap, units: Indices) -> tuple[Weights, Weights] | None:
    def folded(indices: Indices) -> tuple[Weights, Weights]:
        samples = through.fold(indices)
        low, high = bounds.at(np.maximum(samples, 0))
        return np.where(samples < 0, np.inf, low), np.where(samples < 0, -np.inf, high)

    runs = through.runs(units)
    return over_runs(folded, runs) if runs and len(runs.extent) <= _MOST_TAPS else None


def _repeats(before: Pattern, through: AxisMap) -> Pattern:
    """The pattern of the units whose taps all fall on the source's repeats."""
    if through.cycle is None:
        return Pattern.within(through.length, 0, 0, 1)
    outputs, sources = through.cycle
    cycles = before.period // gcd(sources, before.period)
    first_taps = through.tap_range(range(1 if through.ordered else outputs))
    first = -((first_taps.start - before.head) // sources) * outputs
    end = (before.end - first_taps.stop) // sources * outputs + 1
    return Pattern.within(through.length, first, end, cycles * outputs, before.steps_in(cycles * sources))


def _onward(bounds: Reach, sides: Sides, spacing: int) -> Reach:
    """Each sample's bounds, widened by those of all that are whole spacings behind it, or ahead.

    The bounds are linear over the repeats, so their extremes lie in the first or the last. The others are skipped.
    """
    before = bounds.pattern
    period = lcm(before.period, spacing)

    def at(units: Indices) -> tuple[Weights, Weights]:
        skipped = max((before.end - before.head) // period - 8, 0) * period
        if skipped and ((units >= before.head + 3 * period) & (units < before.head + 5 * period + skipped)).any():
            skipped = 0
        if before.length - skipped > 2 * _MOST_STORED:
            raise _TooIrregularError
        cut = before.head + 4 * period
        kept = np.arange(before.length - skipped)
        low, high = bounds.at(np.where(kept < cut, kept, kept + skipped))
        places = np.where(units < cut, units, units - skipped)
        return running_least(low, sides, spacing)[places], -running_least(-high, sides, spacing)[places]

    return _linear(Pattern.within(before.length, before.head + period, before.end - period, period), at)


def _linear(pattern: Pattern, at: Bounds) -> Reach:
    """Bounds that are the extremes of several lines over the repeats, with the steps that they turn out to have.

    Such an extreme bends one way only, so it is straight if its first step leads to its last value.
    """
    if pattern.laps:
        first = np.arange(pattern.head, pattern.head + pattern.period)
        laps = np.array([at(first + lap * pattern.period) for lap in (0, 1, pattern.laps)])
        start, second, last = laps[:, :, np.isfinite(laps).all(axis=(0, 1))]
        steps = (second - start)[:, :1]
        same_gaps = (np.isinf(laps) == np.isinf(laps[0])).all()
        if same_gaps and (second == start + steps).all() and (last == start + pattern.laps * steps).all():
            pattern = replace(pattern, steps=(int(steps[0].sum()), int(steps[1].sum())))
        else:
            pattern = Pattern.within(pattern.length, 0, 0, 1)
    return Reach(pattern, *at(pattern.stored()))


def _shared(all_bounds: Sequence[Reach]) -> Pattern:
    """The repeats that all have, with the steps of the first."""
    patterns = [bounds.pattern for bounds in all_bounds]
    period = lcm(*(pattern.period for pattern in patterns))
    first, end = max(pattern.head for pattern in patterns), min(pattern.end for pattern in patterns)
    return Pattern.within(patterns[0].length, first, end, period, patterns[0].steps_in(period))


def _union(all_bounds: tuple[Reach, ...]) -> Reach:
    if len(all_bounds) == 1:
        return all_bounds[0]

    def at(units: Indices) -> tuple[Weights, Weights]:
        lows, highs = zip(*(bounds.at(units) for bounds in all_bounds))
        return np.min(lows, axis=0), np.max(highs, axis=0)

    pattern = _shared(all_bounds)
    if all(bounds.pattern.steps_in(pattern.period) == pattern.steps for bounds in all_bounds):
        return Reach(pattern, *at(pattern.stored()))
    return _linear(pattern, at)


def _sort_into(groups: list[list[Term]], term: Term) -> None:
    """Terms can be united axis by axis only if the same units read nothing in each."""
    for group in groups:
        if all(map(_same_gaps, group[0], term)):
            group.append(term)
            return
    if len(groups) == _MOST_TERMS:
        raise _TooIrregularError
    groups.append([term])


def _same_gaps(one: Reach, other: Reach) -> bool:
    if one.gapless or other.gapless:
        return one.gapless == other.gapless
    units = _shared([one, other]).stored()
    return bool(np.array_equal(np.isinf(one.at(units)[0]), np.isinf(other.at(units)[0])))
