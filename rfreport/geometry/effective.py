"""The effective field: each input pixel's share of influence on a central unit, when every layer averages.

It is the gradient of a linear copy of the network, carried backward from that unit. As an array it would cost a map's
area at every layer, so it is held as a Tucker decomposition: a small core with one axis for each of the map's, times a
thin matrix (a factor) on each axis. A layer acts on each axis alone, so going through it changes only the factors, at
the cost of the map's sides. Where branches meet, their factors are set side by side and made orthogonal (QR), their
cores are added in that common basis, and the directions that hold nothing are dropped (a higher-order SVD). Only
rounding noise is dropped, so the result is exact, and the core stays small because branches have most in common.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise
from math import exp, log, prod
from typing import NamedTuple

import numpy as np

from rfreport.geometry.footprint import Box
from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.steps import Edge
from rfreport.geometry.trace import Head, Trace
from rfreport.geometry.walk import Follow, backward
from rfreport.network.axes import AxisMap, Weights
from rfreport.network.base import Size
from rfreport.network.graph import INPUT

CELLS = {1: 256, 2: 64, 3: 64}  # of the heat map, on each axis, at most
_NEGLIGIBLE = 1e-12  # of the largest value; rounding leaves about 1e-16
_VALUES_AT_ONCE = 2**20
_MOST_VALUES = 2**23  # in one factor or core
_MOST_PRODUCTS = 2**28  # in one layer


class EffectiveField(NamedTuple):
    output: str
    layer: str  # the output's last layer with a local field
    reason: str | None = None  # a clause: why there are no figures
    unit: Size = ()
    nominal: Size = ()  # the layer's `rf`
    width50: Size = ()  # on each axis, the shortest run of pixels that holds half of the influence
    width95: Size = ()
    box: Box = ()  # first and last pixel, on each axis, that the heat map covers
    cell: Size = ()  # pixels in one cell, on each axis; the last cell may hold fewer
    heat: tuple[tuple[float, ...], ...] = ()  # rows of shares, which sum to 1: one row in 1-D, summed over depth in 3-D
    clipped: bool = False  # whether the input's border cuts the field


class _Factor(NamedTuple):
    first: int
    rows: Weights  # one for each index from `first`, and a column for each index of the core


class _Gradient(NamedTuple):
    log_gain: float  # kept apart, since a deep network overflows a float
    core: Weights
    factors: tuple[_Factor, ...]  # axes share one while they are treated alike; the core is then symmetric in them


class _TooLargeError(Exception):
    pass


class _RunningSum:
    """In a dense block each layer gets the terms of the one after it, and one more: those are not added up again."""

    def __init__(self) -> None:
        self.terms: list[_Gradient] = []
        self.total: list[_Gradient] = []

    def of(self, terms: list[_Gradient]) -> _Gradient:
        if len(terms) == 1:
            return terms[0]
        alike = (old.factors is new.factors and old.log_gain == new.log_gain for old, new in zip(self.terms, terms))
        continues = len(terms) > len(self.terms) and all(alike)
        self.total = [_sum([*self.total, *terms[len(self.terms) :]] if continues else terms)]
        self.terms = terms
        return self.total[0]


def effective_fields(trace: Trace) -> list[EffectiveField]:
    """One for each output; outputs that share their last local layer share one."""
    distinct = {head.node.name: head for head in reversed(trace.heads)}
    return [effective_field(trace, head) for head in trace.heads if distinct[head.node.name] is head]


def effective_field(trace: Trace, head: Head, cells: int | None = None) -> EffectiveField:
    output, node, field = head
    if not node.size:
        return EffectiveField(output, node.name, trace.why_unsized(node))
    unit = tuple(length // 2 for length in node.size)
    try:
        gradient = _backward(trace.nodes, node, unit) if field else None
    except _TooLargeError:
        field = None
    if not field:
        return EffectiveField(output, node.name, f"the field of {node.name} is unknown or too large to work out")
    if gradient is None or _is_rounding(gradient):
        return EffectiveField(output, node.name, f"the central unit of {node.name} reads no input")
    cell = tuple(-(len(factor.rows) // -(cells or CELLS[len(unit)])) for factor in gradient.factors)
    totals = [factor.rows.sum(axis=0, keepdims=True) for factor in gradient.factors]
    profiles = [
        _expand(gradient.core, [*totals[:axis], factor.rows, *totals[axis + 1 :]]).ravel()
        for axis, factor in enumerate(gradient.factors)
    ]
    binned = [np.add.reduceat(rows, np.arange(0, len(rows), size)) for (_, rows), size in zip(gradient.factors, cell)]
    heat = _expand(gradient.core, [*totals[:-2], *binned[-2:]]).reshape(-1, len(binned[-1]))
    heat = np.where(heat > heat.max() * _NEGLIGIBLE, heat / heat.sum(), 0)
    bounds = [span.at(np.array([index])) for span, index in zip(field, unit)]
    return EffectiveField(
        output,
        node.name,
        unit=unit,
        nominal=tuple(span.rf for span in field),
        width50=tuple(_width(profile, 0.5) for profile in profiles),
        width95=tuple(_width(profile, 0.95) for profile in profiles),
        box=tuple((first, first + len(rows) - 1) for first, rows in gradient.factors),
        cell=cell,
        heat=tuple(map(tuple, heat.tolist())),
        clipped=any(low[0] < 0 or high[0] >= length for (low, high), length in zip(bounds, trace.size)),
    )


def _backward(nodes: Nodes, last: Node, unit: Size) -> _Gradient | None:
    factors = {index: _Factor(index, np.ones((1, 1))) for index in unit}
    start = _Gradient(0.0, np.ones((1,) * len(unit)), tuple(factors[index] for index in unit))
    running = _RunningSum()

    def through(gradient: _Gradient | None, _reader: Node, edge: Edge) -> _Gradient | None:
        return gradient and _through(gradient, edge.maps)

    def unite(terms: list[_Gradient | None], _node: Node) -> _Gradient | None:
        known = [term for term in terms if term]
        return running.of(known) if known else None

    def shared(gradient: _Gradient | None, reader: Node, source: str) -> _Gradient | None:
        """The layer after a concatenation averages its channels, so each branch counts by its number of them."""
        if gradient is None or reader.layer.op.channel_use != "joins":
            return gradient
        share = (nodes[source].channels or 1) / reader.channels if reader.channels else 1 / len(reader.layer.sources)
        return gradient._replace(log_gain=gradient.log_gain + log(share))

    starts: dict[str, _Gradient | None] = {last.name: start}
    for node, gradient in backward(nodes, starts, through, unite, Follow.FIELD, shared):
        if node.name == INPUT:
            return gradient
    return None


def _through(gradient: _Gradient, maps: tuple[AxisMap, ...]) -> _Gradient | None:
    log_gain, factors = gradient.log_gain, []
    done: dict[tuple[int, AxisMap], tuple[float, _Factor]] = {}
    for factor, through in zip(gradient.factors, maps):
        key = id(factor), through
        if key not in done:
            first, rows = _scatter(factor, through)
            if not (peak := np.abs(rows).max(initial=0)):
                return None
            # A constant input then comes out unchanged, on average.
            done[key] = log(peak / through.mean_weight), _Factor(first, rows / peak)
        log_gain += done[key][0]
        factors.append(done[key][1])
    return _Gradient(log_gain, gradient.core, tuple(factors))


def _scatter(factor: _Factor, through: AxisMap) -> _Factor:
    """Hand each unit's row to the samples that it reads."""
    count, rank = factor.rows.shape
    if factor.rows.size * through.width > _MOST_PRODUCTS:
        raise _TooLargeError
    parts, at_once = [], _VALUES_AT_ONCE // (rank * through.width) + 1
    for start in range(0, count, at_once):
        taps, weights = through.taps(np.arange(start, min(start + at_once, count)) + factor.first)
        taps = through.fold(taps)
        read = (taps >= 0) & (weights > 0)
        if len(samples := taps[read]):
            first, last = int(samples.min()), int(samples.max())
            _check_size(last - first + 1, rank)
            values = factor.rows[start + read.nonzero()[0]] * weights[read][:, None]
            places = (samples[:, None] - first) * rank + np.arange(rank)
            sums = np.asarray(np.bincount(places.ravel(), values.ravel()), dtype=np.float64)
            parts.append(_Factor(first, sums.reshape(-1, rank)))
    if len(parts) < 2:
        return parts[0] if parts else _Factor(0, np.zeros((0, rank)))
    return _overlaid(parts, [0] * len(parts))


def _overlaid(factors: Sequence[_Factor], columns: list[int]) -> _Factor:
    """Factors added up on common rows, each from its own column."""
    first, end = min(factor.first for factor in factors), max(factor.first + len(factor.rows) for factor in factors)
    shape = end - first, columns[-1] + factors[-1].rows.shape[1]
    _check_size(*shape)
    total = np.zeros(shape)
    for (start, rows), column in zip(factors, columns):
        total[start - first : start - first + len(rows), column : column + rows.shape[1]] += rows
    return _Factor(first, total)


def _sum(terms: list[_Gradient]) -> _Gradient:
    by_axis = list(zip(*(term.factors for term in terms)))
    identities = [tuple(map(id, factors)) for factors in by_axis]
    twins = [identities.index(own) for own in identities]  # for each axis, the first with the same factors
    bases = {axis: _common_basis(by_axis[axis]) for axis in set(twins)}
    _check_size(*(bases[axis][0].rows.shape[1] for axis in twins))
    log_gain = max(term.log_gain for term in terms)
    mixes = zip(*(bases[axis][1] for axis in twins))
    core = reduce(np.add, (_expand(it.core, own) * exp(it.log_gain - log_gain) for it, own in zip(terms, mixes)))
    # Drop the directions that hold nothing, or the core would double at every merge.
    kept, thinned = {}, {}
    for axis, (basis, _) in bases.items():
        directions, sizes, _ = np.linalg.svd(core.swapaxes(0, axis).reshape(core.shape[axis], -1), full_matrices=False)
        kept[axis] = directions[:, sizes >= sizes[0] * _NEGLIGIBLE]
        thinned[axis] = _Factor(basis.first, basis.rows @ kept[axis])
    core = _expand(core, [kept[axis].T for axis in twins])
    peak = float(np.abs(core).max()) or 1.0
    return _Gradient(log_gain + log(peak), core / peak, tuple(thinned[axis] for axis in twins))


def _common_basis(factors: Sequence[_Factor]) -> tuple[_Factor, list[Weights]]:
    """One factor whose columns span those of all these, and for each the matrix that makes it from that one."""
    columns = list(accumulate((factor.rows.shape[1] for factor in factors), initial=0))
    first, side_by_side = _overlaid(factors, columns[:-1])
    # Rounding must be small beside each row, not just the largest: that may fall into the padding later.
    scales = np.abs(side_by_side).max(axis=1, keepdims=True)
    scaled = side_by_side / np.where(scales > 0, scales, 1)
    basis, mix = np.linalg.qr(scaled) if columns[-1] < len(scaled) else (np.eye(len(scaled)), scaled)
    return _Factor(first, basis * scales), [mix[:, start:end] for start, end in pairwise(columns)]


def _expand(core: Weights, matrices: Sequence[Weights]) -> Weights:
    """The core, multiplied by one matrix on each axis."""
    for matrix in matrices:
        core = (core.reshape(len(core), -1).T @ matrix.T).reshape(*core.shape[1:], len(matrix))
    return core


def _is_rounding(gradient: _Gradient) -> bool:
    """Whether the parts cancel, as when each arm of a cross falls into the padding on another axis."""
    rows = [factor.rows for factor in gradient.factors]
    total = _expand(gradient.core, [part.sum(axis=0, keepdims=True) for part in rows])
    parts = _expand(np.abs(gradient.core), [np.abs(part).sum(axis=0, keepdims=True) for part in rows])
    return bool(total.item() <= parts.item() * _NEGLIGIBLE)


def _check_size(*shape: int) -> None:
    if prod(shape) > _MOST_VALUES:
        raise _TooLargeError


def _width(profile: Weights, share: float) -> int:
    held = np.concatenate([[0], np.cumsum(profile.clip(0))])
    ends = np.searchsorted(held, held + held[-1] * (share - 1e-9))
    return int((ends - np.arange(len(held)))[ends < len(held)].min())
