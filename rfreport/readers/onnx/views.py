"""Ops that only move values between dimensions, or repeat them. Most need no layer."""

from math import prod

import numpy as np
import onnx
from msgspec.structs import replace

from rfreport.network.base import Size
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.constants import literal, reshape_target
from rfreport.readers.onnx.layouts import CHANNEL, Dim
from rfreport.readers.onnx.resizing import rechannelled, to_size
from rfreport.readers.onnx.rows import Rows
from rfreport.readers.onnx.values import COMPUTED, LITERAL, Const, Row, Tensor, Value

_WINDOWS_RANK = 6  # batch, channels, and two axes cut in two
_MOST_COPIES = 16


def reshaped(rows: Rows, x: Tensor, shape: Size) -> Tensor:
    if prod(shape) != prod(x.shape) or min(shape, default=1) < 1:
        if len(shape) == 2 and shape[0] == rows.batch:
            # A flattening made for another size; the dense layer after it will say that it does not fit.
            return reshaped(rows, x, (shape[0], prod(x.shape) // shape[0]))
        raise NotUnderstoodError(f"it was made for {prod(shape):,} values, and gets {prod(x.shape):,}")
    x = replace(x, via=rows.node, tiled=x.tiled or len(shape) >= _WINDOWS_RANK)
    layout = layouts.reshaped(x.layout, shape)
    if layout is not None:
        _pin_lost_axes(x.row, [dim for dim in layout if layouts.extent([dim], CHANNEL) > 1])
        return replace(x, layout=layout)
    if x.row.on_grid:
        raise NotUnderstoodError("it cuts across the axes of the map")
    return rows.recast(x, layouts.vector(shape, rows.batch))


def _flatten(rows: Rows, call: Call) -> Tensor:
    shape, axis = call.x.shape, call.get("axis", 1)
    return reshaped(rows, call.x, (prod(shape[:axis]), prod(shape[axis:])))


def squeezed(x: Tensor, places: set[int]) -> Tensor:
    _pin_lost_axes(x.row, [x.layout[place] for place in places])
    return replace(x, layout=tuple(dim for place, dim in enumerate(x.layout) if place not in places))


def _pin_lost_axes(row: Row, dims: list[Dim]) -> None:
    """An axis of length 1 that is dropped from a map, or joined to its channels, must stay 1 at another size."""
    axes = [factor.role for dim in dims for factor in dim if factor.role >= 0 and row.size[factor.role] == 1]
    if axes and row.on_grid and not row.bound:
        row.bound, row.holds = "axis of length 1", lambda size_of: all(size_of(row)[axis] == 1 for axis in axes)


def _squeeze(_rows: Rows, call: Call) -> Tensor:
    shape = call.x.shape
    places = {place_in(axis, len(shape)) for axis in call.numbers("axes", 1)}
    if any(shape[place] != 1 for place in places):
        raise NotUnderstoodError("it drops a dimension that is longer than 1")
    return squeezed(call.x, places or {place for place, length in enumerate(shape) if length == 1})


def _unsqueeze(_rows: Rows, call: Call) -> Tensor:
    layout, axes = list(call.x.layout), call.numbers("axes", 1)
    for place in sorted(place_in(axis, len(layout) + len(axes)) for axis in axes):
        layout.insert(place, ())
    return replace(call.x, layout=tuple(layout))


def _transpose(rows: Rows, call: Call) -> Tensor:
    x, places = call.x, list(range(len(call.x.layout)))
    order = call.get("perm", places[::-1])
    if sorted(order) != places:
        raise NotUnderstoodError("its `perm` is not an order of its input's dimensions")
    moved = [x.layout[old] for new, old in enumerate(order) if new != old]
    shuffles = bool(moved) and all(layouts.significant(dim) and layouts.only_channels(dim) for dim in moved)
    row = rows.add("pointwise", [x.row]) if shuffles and x.row.on_grid else x.row
    return replace(x, row=row, layout=tuple(x.layout[place] for place in order))


def expanded(rows: Rows, x: Tensor, shape: Size, origins: list[int] | None = None) -> Tensor:
    """Broadcast to a shape: along an axis of length 1, or as more channels."""
    shape = np.broadcast_shapes(x.shape, shape)
    x = replace(x, layout=((),) * (len(shape) - len(x.layout)) + x.layout)
    grown = [place for place, (old, new) in enumerate(zip(x.shape, shape)) if old != new]
    axes = {p: axis for p in grown if (axis := layouts.whole_axis(x.layout[p], x.row.size)) is not None}
    if axes:
        tags = dict(zip(range(len(shape))[::-1], (origins or [])[::-1]))
        size = [new or old for new, old in zip(rows.spread(axes, {p: shape[p] for p in axes}, 0), x.row.size)]
        row = to_size(rows, x.row, size, {axis: tags.get(place, COMPUTED) for place, axis in axes.items()})
        x = rows.placed(x, row, axes)
    for place in grown:
        if place not in axes:
            x = _repeated(rows, x, place, shape[place])
    return x


def _repeated(rows: Rows, x: Tensor, place: int, copies: int) -> Tensor:
    if not 1 < copies <= _MOST_COPIES:
        x = rechannelled(rows, x, place, x.shape[place] * copies)
        x.row.bound = x.row.bound or ("number of copies" if x.row.sized else "")
        return x
    row = rows.add("concat", [x.row] * copies)
    row.ops = frozenset(["Tile"])
    return replace(x, row=row, layout=layouts.replaced(x.layout, {place: layouts.channel_dim(x.shape[place] * copies)}))


def _tile(rows: Rows, call: Call) -> Tensor:
    x = rows.settled(call.x)
    repeats = dict(enumerate(call.numbers("repeats", 1)))
    wanted = tuple(repeats[place] if length == 1 else length for place, length in enumerate(x.shape))
    longer = [place for place, length in enumerate(x.shape) if length > 1 and repeats[place] != 1]
    if not all(layouts.only_channels(x.layout[place]) for place in longer):
        raise NotUnderstoodError("it repeats the map along an axis")
    for place in longer:
        x = _repeated(rows, x, place, repeats[place])
    return expanded(rows, x, tuple(x.shape[p] if p in longer else n for p, n in enumerate(wanted)))


def _shape(rows: Rows, call: Call) -> Const:
    value, name = call.inputs[0], call.node.output[0]
    if value is None or (isinstance(value, Const) and value.dims is None):
        return Const(None, onnx.TensorProto.INT64, name)
    tags = [LITERAL] * len(value.shape)
    if isinstance(value, Tensor):
        for place, dim in enumerate(value.layout):
            if (axis := layouts.whole_axis(dim, value.row.size)) is not None:
                rows.lengths.append((value.row, axis))
                tags[place] = len(rows.lengths)
            elif not layouts.only_channels(dim) or value.row.flattened:
                tags[place] = COMPUTED
    part = slice(call.get("start"), call.get("end"))
    lengths, origins = (prod(value.shape), COMPUTED) if call.op == "Size" else (value.shape[part], tags[part])
    result = literal(np.array(lengths, np.int64), name, np.array(origins, int))
    result.guessed = value.guessed if isinstance(value, Const) else not value.row.size_known
    return result


def _noise(_rows: Rows, call: Call) -> Const:
    return Const(call.x.shape, onnx.TensorProto.FLOAT, call.node.output[0], guessed=not call.x.row.size_known)


def _dynamic_quantize(_rows: Rows, call: Call) -> list[Value]:
    return [call.x, *(Const((), onnx.TensorProto.FLOAT, name, quantiser_scale=True) for name in call.node.output[1:])]


SHAPE_READERS = ("Shape", "Size")
HANDLERS = {
    **dict.fromkeys(("Identity", "Cast"), lambda _, call: call.x),
    "Dropout": lambda _, call: [call.x] * 2,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "Reshape": lambda rows, call: reshaped(rows, call.x, reshape_target(call, call.x.shape)),
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": lambda rows, call: expanded(rows, call.x, tuple(call.numbers("shape", 1)), call.origins("shape", 1)),
    "Tile": _tile,
    **dict.fromkeys(("RandomNormalLike", "RandomUniformLike"), _noise),
    **dict.fromkeys(SHAPE_READERS, _shape),
}
