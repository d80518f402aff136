"""A footprint as few enough rectangles to draw. In 3-D, it is seen along the depth."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from rfreport.geometry.footprint import Footprint
from rfreport.network.axes import Weights

T = TypeVar("T")
_MOST_PATCHES = 400


class Patch(NamedTuple):
    area: tuple[tuple[int, int], ...]  # the start and end on each axis, in pixels
    full: bool  # if not, only some pixels in each of its cells are read


def patches(footprint: Footprint, cell: int) -> list[Patch]:
    """They cover the cells that hold a pixel. A cell is `cell` pixels wide, or more if that gives too many."""
    plane = footprint if len(footprint.box) < 3 else Footprint(tuple(grid[-2:] for grid in footprint.grids))
    if all(samples.gapless for grid in plane.grids for samples in grid) and len(plane.grids) < 2:
        return [Patch(tuple((it.first, it.last + 1) for it in grid), True) for grid in plane.grids]
    while len(found := list(_patches(plane, cell))) > _MOST_PATCHES:
        cell += cell // 2 + 1
    return found


def _patches(plane: Footprint, cell: int) -> Iterator[Patch]:
    borders = [np.append(np.arange(first, last + 1, cell), last + 1) for first, last in plane.box]
    counts = [_counts(plane, axis, cell) for axis in range(len(borders))]
    if len(borders) == 1:  # a signal is one row
        borders, counts = [np.array([0, 1]), *borders], [np.ones((len(plane.parts), 1)), *counts]
    read = counts[0].T @ counts[1]
    fillings = (read > 0).astype(int) + (read == np.outer(*map(np.diff, borders)))  # 1 partly, 2 fully
    for top, bottom, row in _runs(fillings.tolist(), borders[0].tolist()):
        for left, right, filling in _runs(row, borders[1].tolist()):
            if filling:
                yield Patch(((top, bottom), (left, right))[-len(plane.box) :], filling == 2)


def _counts(plane: Footprint, axis: int, cell: int) -> Weights:
    """A row for each part of the footprint: how many of its indices on one axis each cell holds."""
    first, last = plane.box[axis]
    members = np.array([grid[axis].mask(first, last - first + 1) for grid in plane.parts])
    return np.add.reduceat(members, np.arange(0, last - first + 1, cell), axis=1, dtype=np.float64)


def _runs(values: list[T], borders: list[int]) -> Iterator[tuple[int, int, T]]:
    """The start, the end and the value of each run of equal cells."""
    start = 0
    for value, run in groupby(values):
        end = start + len(list(run))
        yield borders[start], borders[end], value
        start = end
