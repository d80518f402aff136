"""The box that every unit of every layer really reads, borders included, in one forward pass.

Away from the borders the bounds on an axis repeat, so only the two ends and one period are worked out. The cost
therefore follows the field, never the input.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import gcd, lcm

import numpy as np

from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.steps import Edge
from rfreport.geometry.walk import Follow, forward
from rfreport.network.axes import AxisMap, Indices, Weights
from rfreport.network.graph import INPUT

# Past these, a layer's boxes are left to `locate`.
_MOST_STORED = 2**17
_MOST_TAPS = 2**22
_MOST_TERMS = 8


class _TooIrregularError(Exception):
    pass


@dataclass(frozen=True)
class Pattern:
    """From unit `head` on, one `period` of units is repeated `laps` more times, each `step` pixels further on."""

    length: int
    head: int = 0
    period: int = 1
    step: int = 0
    laps: int = 0

    @classmethod
    def within(cls, length: int, first: int, end: int, period: int, step: int) -> "Pattern":
        first, end = max(first, 0), min(end, length)
        laps = (end - first) // period - 1
        pattern = cls(length, first, period, step, laps) if laps > 0 else cls(length)
        if length - pattern.laps * pattern.period > _MOST_STORED:
            raise _TooIrregularError
        return pattern

    @property
    def end(self) -> int:
        return self.head + (self.laps + 1) * self.period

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
        index, shift = units - laps * pattern.period, np.where(units < pattern.end, laps * pattern.step, 0)
        return self.low[index] + shift, self.high[index] + shift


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
    pattern = Pattern.within(length, 0, length, 1, 1)
    units = pattern.stored().astype(np.float64)
    return Reach(pattern, units, units)


def _advance(bounds: Reach, through: AxisMap) -> Reach:
    before = bounds.pattern
    if not through.local:
        last_lap = np.arange(before.end - before.period, before.end)
        low, high = bounds.at(np.concatenate([before.stored(), last_lap]))
        ends = (low.min(), high.max()) if through.context == "whole" else (np.inf, -np.inf)
        pattern = Pattern.within(through.length, 0, through.length, 1, 0)
        return Reach(pattern, *(np.full(len(pattern.stored()), end) for end in ends))
    pattern = _repeats(before, through)
    units = pattern.stored()
    if len(units) * through.width > _MOST_TAPS:
        raise _TooIrregularError
    taps, weights = through.taps(units)
    # numpy reduces many times as fast with a row for each tap.
    taps, weights = through.fold(taps.T.copy()), weights.T.copy()
    read = (taps >= 0) & (weights > 0)
    low, high = bounds.at(np.maximum(taps, 0))
    return Reach(pattern, np.where(read, low, np.inf).min(axis=0), np.where(read, high, -np.inf).max(axis=0))


def _repeats(before: Pattern, through: AxisMap) -> Pattern:
    """The pattern of the units whose taps all fall on the source's repeats."""
    if through.cycle is None:
        return Pattern.within(through.length, 0, 0, 1, 0)
    outputs, sources = through.cycle
    cycles = before.period // gcd(sources, before.period)
    first_taps = through.tap_range(range(1 if through.ordered else outputs))
    first = -((first_taps.start - before.head) // sources) * outputs
    end = (before.end - first_taps.stop) // sources * outputs + 1
    step = before.step * cycles * sources // before.period
    return Pattern.within(through.length, first, end, cycles * outputs, step)


def _shared(all_bounds: Sequence[Reach]) -> Pattern:
    patterns = [bounds.pattern for bounds in all_bounds]
    length, period = patterns[0].length, lcm(*(pattern.period for pattern in patterns))
    steps = {pattern.step * period // pattern.period for pattern in patterns}
    end = min(pattern.end for pattern in patterns) if len(steps) == 1 else 0
    return Pattern.within(length, max(pattern.head for pattern in patterns), end, period, steps.pop())


def _union(all_bounds: tuple[Reach, ...]) -> Reach:
    if len(all_bounds) == 1:
        return all_bounds[0]
    pattern = _shared(all_bounds)
    units = pattern.stored()
    lows, highs = zip(*(bounds.at(units) for bounds in all_bounds))
    return Reach(pattern, np.min(lows, axis=0), np.max(highs, axis=0))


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
