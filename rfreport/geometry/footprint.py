"""The positions that a unit really reads, or that really read a pixel.

A footprint is a union of grids, each the product of one set of indices for each axis. That is exact for crosses
and holes alike, and its cost follows the sides of a map, never its area.

Parallel branches can multiply the grids at each merge. So a long union is carried as a `Bitmap` while its box is small
and the layers are plain. Otherwise it is rewritten by rows (`_by_rows`): all indices of the first axis that hold the
same set form one grid. The union is then no longer than the footprint is high.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod

import numpy as np

from rfreport.geometry.bitmaps import Bitmap, bitmap_of
from rfreport.geometry.bitmaps import Grid as Grid
from rfreport.geometry.samples import NOTHING, Samples, read_by, readers_of, united
from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.steps import Edge
from rfreport.geometry.walk import Follow, ancestors, backward, forward
from rfreport.network.graph import INPUT

_MOST_COMPARED = 40  # grids, pair by pair

_Union = list[Grid] | Bitmap
Box = tuple[tuple[int, int], ...]


class TooIntricateError(Exception):
    """A footprint needs more grids than the caller has time for."""


@dataclass(frozen=True)
class Footprint:
    grids: tuple[Grid, ...]
    disjoint: bool = False  # the grids are known not to overlap

    @cached_property
    def box(self) -> Box:
        """The first and last index on each axis; empty if the footprint is."""
        return tuple((samples.first, samples.last) for samples in self.projections)

    @property
    def projections(self) -> Grid:
        return tuple(united(axis) for axis in zip(*self.grids))

    @cached_property
    def parts(self) -> tuple[Grid, ...]:
        """The same positions, as grids that do not overlap."""
        return self.grids if self.disjoint or len(self.grids) < 2 else tuple(_by_rows(list(self.grids)))

    @property
    def count(self) -> int:
        if self.disjoint or len(self.grids) > _MOST_COMPARED:
            return sum(prod(samples.size for samples in grid) for grid in self.parts)
        return sum(lines * samples.size for lines, samples in self.lines(0)) if self.grids else 0

    def lines(self, axis: int) -> Iterator[tuple[int, Samples]]:
        """Each kind of line along an axis: how many there are, and the indices on it."""
        if len(self.grids) == 1:
            grid = self.grids[0]
            yield prod(samples.size for other, samples in enumerate(grid) if other != axis), grid[axis]
            return
        kinds = {frozenset(range(len(self.grids))): 1}  # by the grids that cross the line
        for other, (first, last) in enumerate(self.box):
            if other == axis:
                continue
            members = np.array([grid[other].mask(first, last - first + 1) for grid in self.grids])
            narrowed: dict[frozenset[int], int] = {}
            for column, count in zip(*np.unique(members.T, axis=0, return_counts=True)):
                crossing = frozenset(np.flatnonzero(column).tolist())
                for kind, lines in kinds.items():
                    narrowed[kind & crossing] = narrowed.get(kind & crossing, 0) + lines * int(count)
            kinds = narrowed
        for kind, lines in kinds.items():
            yield lines, united(self.grids[index][axis] for index in kind)


def single(position: Iterable[int]) -> Grid:
    return tuple(Samples(index, 1) for index in position)


def reads(
    nodes: Nodes, layer: str, units: Grid, on: str = INPUT, borders: bool = True, most_grids: int | None = None
) -> Footprint:
    """What `units` of a layer read of an earlier one. With `most_grids`, it gives up on a longer union.

    With borders, these are pixels of `on` alone. Without, they are the nominal field, which covers further inputs too.
    """

    def through(union: _Union, _reader: Node, edge: Edge) -> _Union:
        if isinstance(union, Bitmap) and borders and (bitmap := union.through(edge.maps, backward=True)):
            return bitmap
        return _shortened([tuple(read_by(*pair, borders) for pair in zip(grid, edge.maps)) for grid in _grids(union)])

    starts: dict[str, _Union] = {layer: [units]}
    unite = _joined if borders else _joined_grids
    for node, union in backward(nodes, starts, through, unite, Follow.FOOTPRINT if borders else Follow.FIELD):
        if node.name == on:
            return _footprint(union)
        if most_grids and len(_grids(union)) > most_grids:
            raise TooIntricateError
    return Footprint(())


def seen_by(nodes: Nodes, layer: str, pixels: Grid, on: str = INPUT) -> Footprint:
    """The units of a layer that read `pixels` of an earlier one."""

    def through(union: _Union, _reader: Node, edge: Edge) -> _Union:
        if isinstance(union, Bitmap) and (bitmap := union.through(edge.maps, backward=False)):
            return bitmap
        return _shortened([tuple(map(readers_of, grid, edge.maps)) for grid in _grids(union)])

    leading_to = {node.name: node for node in reversed(ancestors(nodes, layer))}
    start: _Union = [pixels]
    reached = (
        union
        for node, union in forward(leading_to, on, start, through, _joined, Follow.FOOTPRINT)
        if node.name == layer
    )
    return _footprint(start if layer == on else next(reached, []))


def _grids(union: _Union) -> list[Grid]:
    return union.grids() if isinstance(union, Bitmap) else union


def _footprint(union: _Union) -> Footprint:
    return Footprint(tuple(_grids(union)), disjoint=isinstance(union, Bitmap))


def _joined(unions: list[_Union], node: Node) -> _Union:
    bitmaps = [union for union in unions if isinstance(union, Bitmap)]
    grids = [grid for union in unions if not isinstance(union, Bitmap) for grid in union]
    is_scattered = bitmaps or len(set(grids)) > _MOST_COMPARED
    return (is_scattered and bitmap_of(grids, bitmaps)) or _joined_grids(unions, node)


def _joined_grids(unions: list[_Union], _node: Node) -> _Union:
    return _shortened([grid for union in unions for grid in _grids(union)])


def _shortened(grids: list[Grid]) -> list[Grid]:
    grids = [grid for grid in grids if NOTHING not in grid]
    if len(grids) < 2:
        return grids
    union: list[Grid] = []
    for done, grid in enumerate(grids, 1):
        _include(union, grid)
        if len(union) > _MOST_COMPARED:
            return _by_rows(union + grids[done:])
    return union


def _by_rows(grids: list[Grid]) -> list[Grid]:
    """The same union, as grids that do not overlap."""
    if len(grids[0]) == 1:
        return [(united(grid[0] for grid in grids),)]
    crossing: dict[int, list[int]] = {}  # for each row, the grids that have it
    for number, grid in enumerate(grids):
        for row in grid[0].indices().tolist():
            crossing.setdefault(row, []).append(number)
    contents = cache(lambda numbers: tuple(_by_rows([grids[number][1:] for number in numbers])))
    rows: dict[tuple[Grid, ...], list[int]] = {}
    for row in sorted(crossing):
        rows.setdefault(contents(tuple(crossing[row])), []).append(row)
    return [(Samples.of(np.array(alike)), *rest) for content, alike in rows.items() for rest in content]


def _include(grids: list[Grid], new: Grid) -> None:
    """Add a grid to a union, keeping the union as short as is cheap to."""
    if any(all(map(Samples.covers, grid, new)) for grid in grids):
        return
    for grid in grids:
        if sum(ours != theirs for ours, theirs in zip(grid, new)) == 1:
            new = tuple(map(Samples.union, grid, new))
    grids[:] = [*(grid for grid in grids if not all(map(Samples.covers, new, grid))), new]
