"""Tensors that share memory, turned into values that never change.

A view remembers its parent, and the op that made it. A write through a view is carried up to the root, by undoing each
such op in turn: a transpose by another, a slice by joining the new piece to the rest. Every other view of that root is
then out of date, and is made anew from its parent when it is next read.
"""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from msgspec import Struct

from rfreport.network.base import Size
from rfreport.readers.pytorch.recording import Recorded

# Records an op, given its name, arguments and output shapes, and returns its outputs.
Emit = Callable[[str, dict[str, Any], list[Size]], list[Recorded]]

SAME_VALUES = ("alias", "detach", "lift_fresh")
_RESHAPES = ("view", "reshape", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze")
SPLITS = ("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes")
_CUTS = ("slice", "select", "unbind", *SPLITS)


class ViewOp(Struct, frozen=True):
    op: str
    arguments: dict[str, Any]
    source: str  # the argument that is viewed
    shapes: list[Size]  # of all the op's outputs
    index: int  # which of them this view is


class Alias:
    """What one tensor holds now."""

    __slots__ = ("_parent", "_value", "_view", "_writes", "root")

    def __init__(self, value: Recorded, parent: "Alias | None" = None, view: ViewOp | None = None) -> None:
        self._value = value
        self._parent = parent
        self._view = view
        self.root: Alias | None = parent and (parent.root or parent)  # None for a root, so that there is no cycle
        self._writes: int = self.root._writes if self.root else 0  # how many of the root's writes the value reflects

    @property
    def varies(self) -> bool:
        return (self.root or self)._value.varies

    @property
    def last_read(self) -> Recorded:
        return self._value

    def read(self, emit: Emit) -> Recorded:
        if self.root and self._writes != self.root._writes:
            assert self._parent and self._view
            self._value = viewed(emit, self._view, self._parent.read(emit))
            self._writes = self.root._writes
        return self._value

    def write(self, emit: Emit, value: Recorded) -> None:
        if value is not self.read(emit):
            self._write_region(emit, value, [range(length) for length in value.shape])
            self._value = value
            self._writes = (self.root or self)._writes

    def _write_region(self, emit: Emit, value: Recorded, region: list[range]) -> None:
        """Slices of slices are carried up as one region, so that `y[:, :4, 1:] = z` is one write."""
        parent, view = self._parent, self._view
        if not parent or not view:
            self._value = _assigned(emit, self._value, value, region)
            self._writes += 1
        elif view.op in SAME_VALUES:
            parent._write_region(emit, value, region)
        elif view.op in _CUTS:
            place, taken = _range_of(view, parent._value.shape)
            if len(region) < len(parent._value.shape):
                shape = (*value.shape[:place], 1, *value.shape[place:])
                value = emit("unsqueeze", {"self": value, "dim": place}, [shape])[0]
                region.insert(place, taken)
            else:
                region[place] = taken[region[place].start : region[place].stop : region[place].step]
            parent._write_region(emit, value, region)
        else:
            whole = _assigned(emit, self.read(emit), value, region)
            parent.write(emit, _undone(emit, view, parent.read(emit), whole))


def viewed(emit: Emit, view: ViewOp, parent: Recorded) -> Recorded:
    if view.op in SAME_VALUES:
        return parent
    if view.op in SPLITS or (view.op == "slice" and parent.pieces):
        return _sliced(emit, parent, *_range_of(view, parent.shape))
    return emit(view.op, view.arguments | {view.source: parent}, view.shapes)[view.index]


def _range_of(view: ViewOp, shape: Size) -> tuple[int, range]:
    """The dimension that a slice, a split or an index works on, and the indices that it takes."""
    arguments = view.arguments
    place = arguments["dim"] % len(shape)
    whole = range(shape[place])
    if view.op == "slice":
        return place, whole[arguments["start"] : arguments["end"] : arguments["step"]]
    if view.op in SPLITS:
        start = sum(piece[place] for piece in view.shapes[: view.index])
        return place, whole[start : start + view.shapes[view.index][place]]
    index = whole[arguments["index"]] if view.op == "select" else view.index
    return place, whole[index : index + 1]


def _with_length(shape: Size, place: int, length: int) -> Size:
    return (*shape[:place], length, *shape[place + 1 :])


def _sliced(emit: Emit, value: Recorded, place: int, taken: range) -> Recorded:
    """A slice that lies within one piece of an earlier write reads that piece alone."""
    if len(taken) == value.shape[place]:
        return value
    if taken and value.pieces and value.pieces[0] == place:
        start = 0
        for piece in value.pieces[1]:
            if start <= taken[0] and taken[-1] < start + piece.shape[place]:
                return _sliced(emit, piece, place, range(taken[0] - start, taken[-1] + 1 - start, taken.step))
            start += piece.shape[place]
    arguments = {"self": value, "dim": place, "start": taken.start, "end": taken.stop, "step": taken.step}
    return emit("slice", arguments, [_with_length(value.shape, place, len(taken))])[0]


def _undone(emit: Emit, view: ViewOp, old: Recorded, new: Recorded) -> Recorded:
    """The parent's value, once its view holds `new`."""
    op, arguments, shape = view.op, view.arguments, old.shape
    if op in _RESHAPES:
        return emit("reshape", {"self": new, "shape": list(shape)}, [shape])[0]
    if op in ("transpose", "t"):
        return emit(op, arguments | {"self": new}, [shape])[0]
    if op == "permute":
        order = [place % len(shape) for place in arguments["dims"]]
        return emit(op, {"self": new, "dims": [order.index(place) for place in range(len(shape))]}, [shape])[0]
    return emit(f"write through {op}", {"self": old, "src": new}, [shape])[0]


def _assigned(emit: Emit, old: Recorded, new: Recorded, region: list[range]) -> Recorded:
    """`old`, after `old[region] = new`."""
    if not all(region):
        return old
    partial = {place: indices for place, indices in enumerate(region) if len(indices) < old.shape[place]}
    if not partial:
        return new
    if len(partial) > 1 or any(indices.step > 1 for indices in partial.values()):
        return emit("assign", {"self": old, "src": new, "region": partial}, [old.shape])[0]
    ((place, written),) = partial.items()
    before, after = range(written.start), range(written.stop, old.shape[place])
    pieces = [*_kept(emit, old, place, before), new, *_kept(emit, old, place, after)]
    (joined,) = emit("cat", {"tensors": pieces, "dim": place}, [old.shape])
    joined.pieces = place, pieces
    return joined


def _kept(emit: Emit, old: Recorded, place: int, kept: range) -> list[Recorded]:
    """What a write leaves as it was, in the pieces of earlier writes, so that a row of writes is one join."""
    pieces = old.pieces[1] if old.pieces and old.pieces[0] == place else [old]
    edges = accumulate((piece.shape[place] for piece in pieces), initial=0)
    parts = (range(max(start, kept.start), min(stop, kept.stop)) for start, stop in pairwise(edges))
    return [_sliced(emit, old, place, part) for part in parts if part]
