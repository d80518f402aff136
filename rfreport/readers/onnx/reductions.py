"""Ops that take statistics along some dimensions: reductions, norms and softmax."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.layouts import BATCH, CHANNEL, Factor
from rfreport.readers.onnx.rows import Rows, per_axis
from rfreport.readers.onnx.values import Tensor
from rfreport.readers.onnx.views import squeezed
from rfreport.readers.onnx.windows import give_weights

_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")


def _covered(rows: Rows, x: Tensor, places: Iterable[int]) -> tuple[Tensor, set[int]]:
    """The axes that lie wholly in some dimensions. No other axis may lie there in part."""
    places = list(places)
    dims = [x.layout[place] for place in places]
    if layouts.extent(dims, BATCH) > 1:
        raise NotUnderstoodError("it mixes the samples of a batch")
    # An axis of length 1 counts only where it is not merely attached to the channels.
    axes = {f.role for dim in dims for f in dim if f.role >= 0 and (f.length > 1 or not layouts.significant(dim))}
    if all(layouts.extent(dims, axis) == x.row.size[axis] for axis in axes):
        return x, axes
    x = rows.settled(x) if x.row.on_grid else rows.flatten(x)
    if layouts.positions(x.layout[place] for place in places) > 1:
        raise NotUnderstoodError("it works on parts of the map")
    return x, set()


def _spans_map(x: Tensor, axes: set[int]) -> bool:
    return bool(axes) and all(axis in axes or length == 1 for axis, length in enumerate(x.row.size))


def _reduce(rows: Rows, call: Call) -> Tensor:
    rank = len(call.x.layout)
    if call.op.startswith("Global"):
        given = [1, 2] if call.get("channels_last") else list(range(2, rank))
    else:
        given = [call.get("axis", 0)] if call.op.startswith("Arg") else call.numbers("axes", 1)
    if not given and call.get("noop_with_empty_axes"):
        return call.x
    places = {place_in(axis, rank) for axis in given or range(rank)}
    x, axes = _covered(rows, call.x, places)
    row, mode = x.row, "max" if "Max" in call.op else None
    if len(axes) == rows.dims or (_spans_map(x, axes) and not row.local):
        row = rows.add("globalpool", [row], mode=mode)
    elif axes:
        size = [1 if axis in axes else "keep" for axis in range(rows.dims)]
        row = rows.add("adaptivepool", [row], size=per_axis(size), mode=mode)
    left = {place: tuple(Factor(f.role, 1) for f in x.layout[place] if f.role in axes) for place in places}
    layout = layouts.replaced(x.layout, left)
    if (channels := layouts.extent(layout, CHANNEL)) != row.channels:
        row = rows.function("pointwise", row, frozenset([call.op]), channels=channels)
    x = replace(x, row=row, layout=layout, via=None)
    return x if call.get("keepdims", 1) else squeezed(x, places)


def _normalized(rows: Rows, call: Call, places: Iterable[int], groups: int | None = None) -> Tensor:
    places = list(places)
    x, axes = _covered(rows, call.x, places)
    scale, bias = call.const(1), call.const(2)
    within = layouts.extent([x.layout[place] for place in places], CHANNEL)
    keys: dict[str, Any] = {}
    if not axes:
        kind = "layernorm"
    elif not _spans_map(x, axes):
        raise NotUnderstoodError("its statistics span some axes of the map only")
    elif groups or (within > 1 and call.op == "InstanceNormalization"):
        kind, keys = "groupnorm", {"groups": groups or x.row.channels // within}
    else:
        kind, keys = ("layernorm", {"over": "space"}) if within > 1 else ("instancenorm", {})
    # A norm that learns nothing is exported with constant ones and zeros, as is the first half of a group norm.
    scale, bias = (weight if rows.learned(weight) else None for weight in (scale, bias))
    if kind == "groupnorm" and not groups and rows.parameters is None:
        scale = bias = None
    if bool(scale or bias) == (kind == "instancenorm"):
        keys["affine"] = bool(scale or bias)
    if scale or bias:
        keys |= {"scale": None if scale else False, "bias": None if bias else False}
    row = rows.add(kind, [x.row], **keys)
    give_weights(rows, row, scale, bias)
    return replace(x, row=row)


def _from_axis(call: Call, default: int) -> range:
    rank = len(call.x.layout)
    return range(place_in(call.get("axis", default), rank), rank)


def _batch_norm(rows: Rows, call: Call) -> Tensor:
    x, scale, bias = call.x, call.weight(1), call.weight(2)
    affine = rows.parameters is None or rows.learned(scale) or rows.learned(bias)
    row = rows.add("batchnorm", [x.row], affine=None if affine else False)
    give_weights(rows, row, scale, bias)
    return replace(x, row=row)


def _across(rows: Rows, call: Call) -> Tensor:
    """Each value against the others along a dimension."""
    flattens = call.op != "LpNormalization" and call.get("opset", call.opset) < 13
    places = _from_axis(call, 1 if flattens else -1)
    x, axes = _covered(rows, call.x, places if flattens else places[:1])
    if all(x.row.size[axis] == 1 for axis in axes):
        kind = {"Softmax": "softmax", "LogSoftmax": "logsoftmax"}.get(call.op, "pointwise")
        return replace(x, row=rows.function(kind, x.row, frozenset([call.op])))
    if x.row.local and not _spans_map(x, axes):
        raise NotUnderstoodError("it compares positions along some axes of the map only")
    return replace(x, row=rows.add("attention", [x.row]))


def _lrn(rows: Rows, call: Call) -> Tensor:
    if not layouts.only_channels(call.x.layout[1]):
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    return replace(call.x, row=rows.add("lrn", [call.x.row]))


HANDLERS = {
    **{f"Reduce{name}": _reduce for name in _REDUCTIONS},
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "ArgMax", "ArgMin"), _reduce),
    **dict.fromkeys(
        ("LayerNormalization", "RMSNormalization"), lambda rows, call: _normalized(rows, call, _from_axis(call, -1))
    ),
    "InstanceNormalization": lambda rows, call: _normalized(rows, call, range(2, len(call.x.layout))),
    "GroupNormalization": lambda rows, call: _normalized(
        rows, call, range(2, len(call.x.layout)), call.get("num_groups")
    ),
    "BatchNormalization": _batch_norm,
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"), _across),
    "LRN": _lrn,
}
