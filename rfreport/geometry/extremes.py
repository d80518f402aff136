"""The least and greatest bounds over many samples, in less time than it takes to list them for each unit."""

from collections.abc import Callable

import numpy as np

from rfreport.network.axes import Indices, Runs, Sides, Weights

Bounds = Callable[[Indices], tuple[Weights, Weights]]  # the lowest and highest pixel of each sample
MOST_LISTED = 32  # up to this many taps, listing them is as quick


def running_least(values: Weights, sides: Sides, spacing: int) -> Weights:
    """The least of each value and all that are whole spacings behind it, or ahead."""
    lanes = np.append(values, np.full(-len(values) % spacing, np.inf)).reshape(-1, spacing)
    if sides[0]:
        lanes = np.minimum.accumulate(lanes)
    if sides[1]:
        lanes = np.minimum.accumulate(lanes[::-1])[::-1]
    return lanes.ravel()


def over_runs(bounds: Bounds, runs: Runs) -> tuple[Weights, Weights]:
    """The bounds of each run, by a sparse table.

    Each round doubles the taps that an entry covers. A run is answered in the last round in which an entry fits in it,
    by the two entries at its ends, which overlap.
    """
    extent = runs.extent
    low, high = bounds(np.arange(extent.start, extent.stop))
    table, first = np.array([low, -high]), runs.first - extent.start
    found, covered = np.empty((2, len(first))), 1
    while covered <= runs.taps.max():
        due = (covered <= runs.taps) & (runs.taps < 2 * covered)
        last = first[due] + (runs.taps[due] - covered) * runs.spacing
        found[:, due] = np.minimum(table[:, first[due]], table[:, last])
        table = np.minimum(table[:, : -covered * runs.spacing], table[:, covered * runs.spacing :])
        covered *= 2
    return found[0], -found[1]
