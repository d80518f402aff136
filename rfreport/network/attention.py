"""Attention that is limited on each axis: to windows, a grid, a band, or the past."""

from fractions import Fraction
from math import prod
from typing import NamedTuple

import numpy as np

from rfreport.network.axes import AxisMap, Endless, Indices, Runs, Slide, Weights, Whole, without_cycles
from rfreport.network.base import SAME_LENGTH, LengthRule, MisfitError, Shape, product, total
from rfreport.network.ops import Global, Rechannel

Limit = int | None  # None: no limit


class Blocks(AxisMap, frozen=True):
    """The axis is cut into windows, and each query reads the keys of its own.

    With a dilation of d, each run of d windows is interleaved. A shift moves the cuts, and leaves a part of a window at
    each end: that is what Swin's roll, mask and roll back come to.
    """

    queries: int  # in a window
    keys: int  # in the same window, on the source's grid
    shift: int = 0
    dilation: int = 1
    before: int = 0  # the halo, in keys
    after: int = 0
    behind: Limit = None  # a mask within the window
    ahead: Limit = None
    stretch: str | None = None

    border = "zeros"
    mean_weight = 1.0

    @property
    def width(self) -> int:
        return self.before + self.keys + self.after

    @property
    def step(self) -> Fraction:
        return Fraction(self.keys, self.queries)

    @property
    def period(self) -> int:
        return self.queries * self.dilation

    def runs(self, units: Indices) -> Runs:
        block, within = np.divmod(units - self.shift, self.period)
        query, lane = np.divmod(within, self.dilation)
        first, last = np.full(len(units), -self.before), np.full(len(units), self.keys + self.after - 1)
        if self.behind is not None:
            first = np.maximum(first, query - self.behind)
        if self.ahead is not None:
            last = np.minimum(last, query + self.ahead)
        start = (block * self.keys + first) * self.dilation + lane + int(self.shift * self.step)
        return Runs(start, last - first + 1, self.dilation)

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        first, taps, spacing = self.runs(units)
        columns, count = np.arange(self.width), taps[:, None]
        return first[:, None] + np.minimum(columns, count - 1) * spacing, (columns < count) / count

    def tap_range(self, units: range) -> range:
        return self.runs(np.array([*units[: self.period], *units[-self.period :]])).extent

    def shortened(self) -> AxisMap:
        return without_cycles(self, 2 + self.before + self.after)


class Spans(AxisMap, frozen=True):
    """Each query's first and last key are listed, for one length of the axis."""

    ends: tuple[tuple[int, int], ...]
    dilation: int = 1

    border = "zeros"
    period = None
    stretch = "lists the keys of each query, for this size"

    @property
    def width(self) -> int:
        return max(last - first for first, last in self.ends) // self.dilation + 1

    @property
    def step(self) -> Fraction:
        return Fraction(self.source, self.length)

    def taps(self, units: Indices) -> tuple[Indices, Weights]:
        first, last = np.array(self.ends)[np.clip(units, 0, self.length - 1)].T[..., None]
        indices = first + np.arange(self.width) * self.dilation
        read = indices <= last
        return np.minimum(indices, last), read / read.sum(axis=1, keepdims=True)


class Scope(NamedTuple):
    """The keys that a query meets on one axis."""

    window: Limit = None
    grid: int | None = None  # as `window`, with the dilation that makes one window span the axis
    shift: int = 0
    dilation: int = 1
    halo: tuple[Limit, Limit] = (0, 0)
    behind: Limit = None
    ahead: Limit = None
    spans: tuple[tuple[int, int], ...] = ()  # in place of all but `dilation`


class Attention(Rechannel, frozen=True, kw_only=True):
    """The first source holds the queries, and the others the keys and values. One source alone holds all three."""

    scopes: tuple[Scope, ...]
    key_channels: int | None = None
    drops_shift: bool = False  # on an axis that one window covers
    cross: bool = False  # the keys have no place on the queries' grid

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        queries, *others = lengths
        if not others:
            return (self._keys_read(axis, queries, queries),)
        if len(set(others)) > 1:
            raise MisfitError("merge-size", "gets keys and values of different sizes")
        return Slide(queries, queries), *[self._keys_read(axis, queries, others[0])] * len(others)

    def length_rule(self, axis: int) -> LengthRule | None:
        scope = self.scopes[axis]
        if scope.spans:
            return None
        period = scope.grid or (scope.window or 1) * scope.dilation
        return LengthRule(period, period) if scope.window or scope.grid else SAME_LENGTH

    @property
    def looks_aside(self) -> bool:
        return True

    def geometry(self) -> "Attention":
        return Attention(scopes=self.scopes, drops_shift=self.drops_shift, cross=self.cross)

    def _keys_read(self, axis: int, queries: int, keys: int) -> AxisMap:
        scope = self.scopes[axis]
        if self.cross:
            return Whole(keys, queries)
        if scope.spans:
            if len(scope.spans) != queries or max(last for _, last in scope.spans) >= keys:
                reason = f"has `spans` for {len(scope.spans)} queries, which do not suit {queries} and {keys} keys"
                raise MisfitError("does-not-fit", reason, "Use the input size that it was made for.")
            return Spans(keys, queries, scope.spans, scope.dilation)
        if scope.window or scope.grid:
            return self._windows(scope, queries, keys)
        if keys != queries and scope == Scope():
            return Whole(keys, queries)
        return _band(scope, queries, keys)

    def _windows(self, scope: Scope, queries: int, keys: int) -> AxisMap:
        size = scope.grid or scope.window or 1
        multiple = size * scope.dilation
        if queries % multiple:
            raise MisfitError("does-not-fit", f"needs a multiple of {multiple} samples, but gets {queries}")
        shift = 0 if self.drops_shift and queries == multiple else scope.shift
        if size * keys % queries or shift * keys % queries:
            reason = f"cannot cut {keys} keys into the same windows as {queries} queries"
            raise MisfitError("does-not-fit", reason)
        if keys != queries and (scope.behind, scope.ahead) != (None, None):
            raise MisfitError("does-not-fit", f"masks its windows, so it needs {queries} keys, but gets {keys}")
        before, after = scope.halo
        if size == 1 and keys == queries and scope.halo == (0, 0):
            return Slide(keys, queries)
        dilation, stretch = scope.dilation, None
        if scope.grid:
            dilation, stretch = queries // size, "attends on a grid that spans the map"
        shape = size, size * keys // queries, shift, dilation, before or 0, after or 0
        blocks = Blocks(keys, queries, *shape, scope.behind, scope.ahead, stretch)
        if before is None or after is None:
            return Endless(keys, queries, blocks, (before is None, after is None), dilation)
        return blocks

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        """A mask saves nothing: the products are run on all the keys of a window, or of the axis."""
        sizes = zip(self.scopes, inputs[0].size or (), inputs[-1].size or ())
        keys = prod(_keys_multiplied(*on_axis) for on_axis in sizes)
        return _two_products(product(output.positions, keys), self.key_channels, output)


class GlobalAttention(Global, frozen=True):
    key_channels: int | None = None

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        return _two_products(product(output.positions, inputs[-1].positions), self.key_channels, output)


def _two_products(pairs: int | None, key_channels: int | None, output: Shape) -> int | None:
    """Queries times keys, and scores times values. Heads share the channels, so their number does not matter."""
    return product(pairs, total(key_channels or output.channels, output.channels))


def _keys_multiplied(scope: Scope, queries: int, keys: int) -> int:
    before, after = scope.halo
    size = scope.grid or scope.window
    if size is None or before is None or after is None:
        return -(keys // -scope.dilation)
    return before + size * keys // queries + after


def _band(scope: Scope, queries: int, keys: int) -> AxisMap:
    """With more keys than queries, the first ones are a cache: the last query lies on the last key."""
    if keys < queries:
        raise MisfitError("does-not-fit", f"has a mask or a dilation, so it needs {queries} keys, but gets {keys}")
    behind, ahead, dilation = scope.behind or 0, scope.ahead or 0, scope.dilation
    before = behind * dilation - (keys - queries)
    near = Slide(keys, queries, behind + 1 + ahead, 1, dilation, before, ahead * dilation)
    sides = scope.behind is None, scope.ahead is None
    return Endless(keys, queries, near, sides, dilation) if any(sides) else near
