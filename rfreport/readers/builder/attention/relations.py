"""Which keys each query meets, and the keys of an `attention` layer that say so.

Layouts give the relation one axis at a time: a query's window is the digits that the two operands share, and its keys
are a run of evenly spaced positions from there. A mask narrows that run. What is left is a first and a last key for
each query. To name it, the few scopes that could give those are worked out from them, and one is taken only if it
gives exactly the same keys to every query. If none does, the keys are listed.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rfreport.network.attention import Scope
from rfreport.network.axes import Indices
from rfreport.network.base import Size
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import per_axis
from rfreport.readers.builder.layouts import Dim, Factor
from rfreport.readers.builder.values import Array

EVERY_KEY = Scope()
OWN_KEY = Scope(window=1)
_MOST_SPANS = 4096


class Meeting(NamedTuple):
    """How queries and keys meet on one axis, before any mask."""

    queries: int  # the lengths of the axis
    keys: int
    shared: tuple[tuple[Factor, int], ...]  # each factor of the queries that picks the window, and its step in keys
    run: Factor  # the keys of one window
    origin: int = 0  # the first key of the first window; negative in padding

    def starts(self) -> Indices:
        queries = np.arange(self.queries)
        starts = np.full(self.queries, self.origin)
        for factor, step in self.shared:
            starts += queries // factor.step % factor.length * step
        return starts


class AxisRelation(NamedTuple):
    scope: Scope
    rolled: int = 0  # the scope holds once the axis is rolled by this much


def run_of(dims: Iterable[Dim], axis: int) -> Factor | None:
    """All of an axis that lies in some dimensions, as one factor. None if those positions are not evenly spaced."""
    factors = [factor for dim in dims for factor in dim if factor.role == axis]
    run = layouts.significant(tuple(sorted(factors, key=lambda factor: -factor.step)))
    if len(run) > 1:
        return None
    return run[0] if run else Factor(axis, 1)


def paired(queries: Dim, keys: Dim) -> list[tuple[Factor, Factor]] | None:
    """The factors of a dimension that both operands have, cut alike. None unless an axis always meets itself."""
    if layouts.positions([queries]) == layouts.positions([keys]) == 1:
        return []
    ours, theirs = list(layouts.plain(queries)), list(layouts.plain(keys))
    pairs = []
    while ours and theirs:
        length = min(ours[-1].length, theirs[-1].length)
        if ours[-1].role != theirs[-1].role or ours[-1].length % length or theirs[-1].length % length:
            return None
        pairs.append((_innermost(ours, length), _innermost(theirs, length)))
    return None if ours or theirs else [pair for pair in pairs if pair[0].role >= 0]


def _innermost(factors: list[Factor], length: int) -> Factor:
    """Take the last `length` values off some factors."""
    role, whole, step = factors.pop()
    if whole > length:
        factors.append(Factor(role, whole // length, step * length))
    return Factor(role, length, step)


@lru_cache(maxsize=1024)
def unmasked(meeting: Meeting) -> AxisRelation | None:
    if not meeting.shared and meeting.run[1:] == (meeting.keys, 1) and not meeting.origin:
        return AxisRelation(EVERY_KEY)
    run = meeting.run
    count, rest = divmod(meeting.queries, run.length)
    windows = ((Factor(run.role, count, run.length), run.length),)
    if meeting == Meeting(meeting.keys, meeting.keys, windows, run._replace(step=1)) and count > 1 and not rest:
        return AxisRelation(Scope(window=run.length))
    starts = meeting.starts()
    return _named(meeting, starts, starts + (run.length - 1) * run.step, run.step)


def masked(meeting: Meeting, allowed: Array) -> AxisRelation | None:
    """`allowed` has a row for each query, and a column for each key of its window."""
    return _masked(meeting, np.packbits(allowed).tobytes(), allowed.shape)


@lru_cache(maxsize=8)  # the axes and the blocks of a stage mostly have the same; a mask may be large, so few are kept
def _masked(meeting: Meeting, bits: bytes, shape: Size) -> AxisRelation | None:
    allowed = np.unpackbits(np.frombuffer(bits, np.uint8), count=prod(shape)).view(np.bool_).reshape(shape)
    counts = allowed.sum(axis=1)
    if not counts.all():
        return None
    if allowed.all():
        return unmasked(meeting)
    first = allowed.argmax(axis=1)
    last = allowed.shape[1] - 1 - allowed[:, ::-1].argmax(axis=1)
    spacing = max(int((last - first).max()) // max(int(counts.max()) - 1, 1), 1)
    if ((counts - 1) * spacing != last - first).any():
        return None
    if spacing > 1 and (allowed & (np.arange(allowed.shape[1]) % spacing != first[:, None] % spacing)).any():
        return None
    starts, step = meeting.starts(), meeting.run.step
    return _named(meeting, starts + first * step, starts + last * step, step * spacing)


def banded(meeting: Meeting, behind: int | None, ahead: int | None) -> AxisRelation | None:
    """As `masked`, for a band around the diagonal, with no array of all pairs."""
    if meeting.queries == meeting.keys == meeting.run.length:
        return AxisRelation(Scope(behind=behind, ahead=ahead))
    offsets = np.arange(meeting.run.length) - np.arange(meeting.queries)[:, None]
    return masked(meeting, in_band(offsets, behind, ahead))


def in_band(offsets: Array, behind: int | None, ahead: int | None) -> Array:
    """Whether a key is in the band, for each offset from its query."""
    inside = np.ones(offsets.shape, bool)
    if behind is not None:
        inside &= offsets >= -behind
    if ahead is not None:
        inside &= offsets <= ahead
    return inside


def _named(meeting: Meeting, first: Indices, last: Indices, dilation: int) -> AxisRelation | None:
    """The scope that gives each query its keys from `first` to `last`. Keys that lie in padding are left out."""
    steps = (factor.step for factor, _ in meeting.shared if factor.step >= dilation)
    window = min(steps, default=meeting.queries) // dilation
    return _named_ends(np.array([first, last], np.int64).tobytes(), meeting.keys, window, dilation)


@lru_cache(maxsize=32)  # the axes and the blocks of a stage mostly have the same
def _named_ends(both_ends: bytes, keys: int, window: int, dilation: int) -> AxisRelation | None:
    first, last = np.frombuffer(both_ends, np.int64).reshape(2, -1)
    queries = len(first)
    first = np.where(first < 0, first % dilation, first)
    last = np.where(last >= keys, last - (last - keys + dilation) // dilation * dilation, last)
    if (first > last).any():
        return None
    # A last window that a mask cuts in two is what a roll has wrapped around.
    wrapped = queries - int(first[-1])
    if queries == keys and dilation == 1 and 0 < wrapped < window and queries % window == 0:
        shifted = Scope(window=window, shift=wrapped)
        ends = (np.roll(end - np.arange(queries), wrapped) + np.arange(queries) for end in (first, last))
        if _gives(shifted, keys, *ends):
            return AxisRelation(shifted, rolled=wrapped)
    for scope in _candidates(first, last, keys, dilation, window):
        if _gives(scope, keys, first, last):
            return AxisRelation(scope)
    if queries > _MOST_SPANS:
        return None
    return AxisRelation(Scope(dilation=dilation, spans=tuple(zip(first.tolist(), last.tolist()))))


def _candidates(first: Indices, last: Indices, keys: int, dilation: int, window: int) -> Iterator[Scope]:
    """Scopes that may give these keys, the plainest first. Each has the smallest band or halo that could do so."""
    queries = len(first)
    own = np.arange(queries) + keys - queries
    from_start, to_end = bool((first < dilation).all()), bool((last >= keys - dilation).all())
    behind = None if from_start else max(int((own - first).max()) // dilation, 0)
    ahead = None if to_end else max(int((last - own).max()) // dilation, 0)
    if from_start and to_end:
        yield Scope(dilation=dilation)
    if keys == queries:
        yield OWN_KEY
    if keys >= queries:
        yield Scope(dilation=dilation, behind=behind, ahead=ahead)
    for size, shift in ((window, 0), *_cuts(first, last, dilation)):
        if size < 1 or queries % (size * dilation) or size * keys % queries or (shift and keys != queries):
            continue
        plain = Scope(window=size, shift=shift, dilation=dilation)
        starts, ends = _ends(plain, queries, keys)
        before, after = (max(int(more.max()) // dilation, 0) for more in (starts - first, last - ends))
        yield plain._replace(halo=(None if from_start and before else before, None if to_end and after else after))
        if keys == queries:
            for mask in ((None, ahead), (behind, None), (behind, ahead)):
                yield plain._replace(halo=(before, after), behind=mask[0], ahead=mask[1])


def _cuts(first: Indices, last: Indices, dilation: int) -> Iterator[tuple[int, int]]:
    """The sizes and shifts of windows that a mask alone may have made."""
    for end in (last, first):
        changes = (np.flatnonzero(np.diff(end[::dilation])) + 1).tolist()
        if changes:
            size = changes[1] - changes[0] if len(changes) > 1 else changes[0]
            yield size, changes[0] % size * dilation


def _ends(scope: Scope, queries: int, keys: int) -> tuple[Indices, Indices]:
    """Each query's first and last key, on an axis with no borders."""
    units, dilation = np.arange(queries), scope.dilation
    own = units + keys - queries
    far = keys * dilation
    first, last = own - far, own + far
    if scope.window:
        size = scope.window * keys // queries
        block, within = np.divmod(units - scope.shift, scope.window * dilation)
        start = block * size * dilation + within % dilation + scope.shift
        before, after = (keys if side is None else side for side in scope.halo)
        first, last = start - before * dilation, start + (size - 1 + after) * dilation
    if scope.behind is not None:
        first = np.maximum(first, own - scope.behind * dilation)
    if scope.ahead is not None:
        last = np.minimum(last, own + scope.ahead * dilation)
    return first, last


def _gives(scope: Scope, keys: int, first: Indices, last: Indices) -> bool:
    """Whether a scope, cut off at the borders, has exactly these ends for every query."""
    if scope.dilation > 1 and not scope.window and keys < len(first):
        return False
    starts, ends = _ends(scope, len(first), keys)
    starts = np.maximum(starts, starts % scope.dilation)
    ends = np.minimum(ends, keys - 1 - (keys - 1 - ends) % scope.dilation)
    return bool((starts == first).all() and (ends == last).all())


def attention_keys(scopes: Iterable[Scope]) -> dict[str, Any]:
    return dict(_attention_keys(tuple(scopes)))


@lru_cache(maxsize=256)
def _attention_keys(scopes: tuple[Scope, ...]) -> dict[str, Any]:
    def each(values: Iterable[Any], default: Any) -> Any:
        return per_axis([_all_for_none(value) for value in values], default)

    keys = {
        "window": each((scope.window for scope in scopes), "all"),
        "shift": each((scope.shift for scope in scopes), 0),
        "dilation": each((scope.dilation for scope in scopes), 1),
        "halo": each((scope.halo for scope in scopes), 0),
        "behind": each((scope.behind for scope in scopes), "all"),
    }
    if any(scope.spans for scope in scopes):
        keys["spans"] = [[list(ends) for ends in scope.spans] for scope in scopes]
    if all(scope.grid for scope in scopes):
        return {"grid": each((scope.grid for scope in scopes), None)}
    if all(scope.ahead in (0, None) for scope in scopes):
        return keys | {"causal": each((scope.ahead == 0 for scope in scopes), False)}
    return keys | {"ahead": each((scope.ahead for scope in scopes), "all")}


def _all_for_none(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_all_for_none(side) for side in value]
    return "all" if value is None else value
