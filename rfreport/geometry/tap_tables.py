"""A map as plain numbers, so that a reader who knows no op and no kind of border can follow it."""

from typing import NamedTuple

import numpy as np

from rfreport.network.axes import AxisMap, Endless, Indices, Sides

_MOST_UNITS = 2**17
_MOST_TAPS = 2**22
_NONE = np.zeros(0, np.int64)


class TapTable(NamedTuple):
    """The taps of one period of units. Those of each later period lie `step` samples further on.

    Each row says that a unit reads so many `taps` from `first`, `spacing` apart. A unit has any number of rows.
    """

    period: int
    step: int
    spacing: int
    units: Indices
    first: Indices
    taps: Indices
    before: Indices = _NONE  # the samples that taps -1, -2, ... really read; empty where padding is constant
    after: Indices = _NONE  # the same for the taps past the other end
    unbounded: Sides = (False, False)  # the sides on which a unit reads on from its taps, to the source's end
    onward_spacing: int = 1


def tap_table(through: AxisMap) -> TapTable | None:
    """None if the table would be too long."""
    if through.context == "none":
        return TapTable(1, 0, 1, _NONE, _NONE, _NONE)
    if not through.local:
        return TapTable(1, 0, 1, np.array([0]), np.array([0]), np.array([through.source]))
    if isinstance(through, Endless):
        near = tap_table(through.near)
        return near and near._replace(unbounded=through.unbounded, onward_spacing=through.spacing)
    period, step = through.cycle or (through.length, 0)
    before, after = (0, 0) if through.border == "zeros" else through.overreach
    if max(min(period, through.length), before, after) > _MOST_UNITS:
        return None
    units = np.arange(min(period, through.length))
    if runs := through.runs(units):
        table = TapTable(period, step, runs.spacing, units, runs.first, runs.taps)
    elif len(units) * through.width <= _MOST_TAPS:
        table = TapTable(period, step, *_runs_of_taps(through, units))
    else:
        return None
    if before <= 0 and after <= 0:
        return table
    outside = -1 - np.arange(before), through.source + np.arange(after)
    return table._replace(before=through.fold(outside[0]), after=through.fold(outside[1]))


def _runs_of_taps(through: AxisMap, units: Indices) -> tuple[int, Indices, Indices, Indices]:
    """The spacing that the taps have in common, and the unit, the first tap and the count of each run."""
    taps, weights = through.taps(units)
    order = taps.argsort(axis=1)
    read = np.take_along_axis(weights, order, axis=1) > 0
    owners, taps = read.nonzero()[0], np.take_along_axis(taps, order, axis=1)[read]
    if not len(taps):
        return 1, _NONE, _NONE, _NONE
    gaps, same_unit = np.diff(taps), np.diff(owners) == 0
    spacing = int(np.gcd.reduce(gaps[same_unit])) or 1
    starts = np.flatnonzero(np.append(True, ~same_unit | (gaps != spacing)))
    return spacing, owners[starts], taps[starts], np.diff(starts, append=len(taps))
