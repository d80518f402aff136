"""Activations, arithmetic with constants, and merges."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx import layouts
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.layouts import CHANNEL, Dim, Layout
from rfreport.readers.onnx.rows import Rows
from rfreport.readers.onnx.values import Const, Row, Tensor
from rfreport.readers.onnx.views import expanded

_NAMED = {
    "Relu": "relu", "LeakyRelu": "leaky_relu", "Elu": "elu", "Selu": "selu", "Celu": "celu", "Gelu": "gelu",
    "FastGelu": "gelu", "QuickGelu": "gelu", "Swish": "silu", "Mish": "mish", "Sigmoid": "sigmoid", "Tanh": "tanh",
    "HardSwish": "hardswish", "HardSigmoid": "hardsigmoid", "Softplus": "softplus", "Softsign": "softsign",
    "Clip": "hardtanh",
}  # fmt: skip
_UNNAMED = (
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Ceil", "Cos", "Cosh", "Erf", "Erfc", "Exp",
    "Floor", "IsInf", "IsNaN", "Log", "Neg", "Not", "Reciprocal", "Round", "Shrink", "Sign", "Sin", "Sinh", "Sqrt",
    "Tan", "ThresholdedRelu",
)  # fmt: skip
_LINEAR = ("Add", "Sub", "Mul", "Div", "Sum", "Mean")
_OTHER_MERGES = (
    "Pow", "Max", "Min", "Mod", "Where", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or",
    "Xor",
)  # fmt: skip
# What exporters spell out: the ops that must be among those between a layer and its product with itself.
_SPELLED_OUT = {
    "layernorm": {"ReduceMean", "Sqrt"},
    "gelu": {"Erf"},
    "mish": {"Softplus", "Tanh"},
    "silu": {"Sigmoid"},
    "hardswish": {"HardSigmoid"},
}
_NORMS = ("layernorm", "groupnorm", "instancenorm")
_SCORE_STEPS = 12
_BIAS_WORDS = ("bias", "pos", "table")


def _activation(rows: Rows, call: Call) -> Tensor:
    x, kind = call.x, _NAMED.get(call.op, "activation")
    if call.op == "Clip":
        limits = [bound.data for bound in call.constants] or [call.get("min"), call.get("max")]
        kind = "relu6" if limits == [0, 6] else kind
    return replace(x, row=rows.function(kind, x.row, frozenset([call.op])))


def _prelu(rows: Rows, call: Call) -> Tensor:
    x, slopes = call.x, call.weight(1)
    row = rows.add("prelu", [x.row], slopes="per_channel" if slopes.count > 1 else None)
    row.weights = rows.learned(slopes, certain=True)
    return replace(x, row=row)


def _arithmetic(rows: Rows, call: Call) -> Tensor:
    x = call.tensors[0] if len(call.tensors) == 1 else merged(rows, call.tensors, call.op)
    if len(call.tensors) == 1 and call.op not in _LINEAR:
        x = replace(x, row=rows.function("activation", x.row, frozenset([call.op])))
    for constant in call.constants:
        x = with_constant(rows, x, constant, call.op)
    return x


def with_constant(rows: Rows, x: Tensor, constant: Const, op: str) -> Tensor:
    """A fixed constant changes no figure, so it gets no row; a learned one joins the layer before it if it can."""
    if constant.shape:
        x = expanded(rows, x, constant.shape)
    spans = [dim for dim, length in zip(x.layout[::-1], constant.shape[::-1]) if length > 1]
    row, by_position = x.row, layouts.positions(spans) > 1
    scores = scores_behind(row) if spans else []
    if scores and scores[-1].kind == "attention" and _may_mask(rows, constant, by_position):
        raise NotUnderstoodError("it may mask attention, so that a position does not see all others")
    # In a file, what is subtracted, divided by or applied to the input itself is a statistic.
    statistic = rows.parameters is None and (op not in ("Add", "Mul") or not row.index)
    weights = {} if statistic else rows.learned(constant)
    if not weights:
        return x
    per_channel = not by_position and constant.count == row.channels
    if per_channel and op == "Add" and row.keys.get("bias") is False:
        del row.keys["bias"]
    elif per_channel and op == "Add" and row.kind == "scale" and not row.keys:
        row.keys["bias"] = True
    elif per_channel and op == "Mul" and row.kind in _NORMS and not row.weights:
        row.keys.pop("affine", None)
        row.keys |= {"bias": False} | ({"affine": True} if row.kind == "instancenorm" else {})
        row.function_of = ()
    else:
        row = rows.add("scale" if per_channel and op == "Mul" else "pointwise", [row])
        row.bound = "table of weights" if by_position and row.sized else ""
    row.weights |= weights
    return replace(x, row=row)


def _may_mask(rows: Rows, constant: Const, by_position: bool) -> bool:
    if constant.data is not None and not constant.uniform:
        return by_position and bool(constant.data.dtype == np.bool_ or constant.data.min() <= -50 or _binary(constant))
    if rows.parameters is not None:
        return by_position and not constant.uniform and not rows.learned(constant)
    return by_position and not constant.uniform and not any(w in name for name in constant.stored for w in _BIAS_WORDS)


def _binary(constant: Const) -> bool:
    return set(constant.numbers()) == {0, 1}


def scores_behind(row: Row) -> list[Row]:
    """The rows back to the product of queries and keys, if a row holds attention's weights."""
    steps = [row]
    while "Scores" not in row.ops:
        if len(steps) > _SCORE_STEPS or not (row.function_of or row.kind in ("pointwise", "scale")):
            return []
        steps.append(row := row.sources[0])
    return steps


def merged(rows: Rows, parts: list[Tensor], op: str) -> Tensor:
    parts, layout = aligned(rows, parts)
    channels, sources = layouts.extent(layout, CHANNEL), [x.row for x in parts]
    row = _fused(rows, sources, op, channels)
    if row is None:
        if _broadcasts(parts):  # over some of the channels, which a merge cannot say
            sources = [source if source.channels == 1 else rows.rechannelled(source, channels) for source in sources]
        row = rows.add("mul" if op in ("Mul", "Div") else "add", sources)
        row.size = tuple(layouts.extent(layout, axis) for axis in range(rows.dims))
        row.channels = channels
    return Tensor(row, layout, tiled=any(x.tiled for x in parts))


def _broadcasts(parts: list[Tensor]) -> bool:
    return all(len(set(lengths) - {1}) <= 1 for lengths in zip(*(x.shape for x in parts)))


def _fused(rows: Rows, sources: list[Row], op: str, channels: int) -> Row | None:
    """One row for a merge of functions of a single layer, such as `x * sigmoid(x)`."""
    lines = [(source, *source.function_of) for source in sources]
    common = next((row for row in lines[0] if all(row in line for line in lines[1:])), None)
    if common is None or common.channels != channels:
        return None
    between = [row for line in lines for row in line[: line.index(common)]]
    ops = frozenset([op]).union(*(row.ops for row in between))
    kind = "pointwise" if any(row.kind in ("pointwise", "softmax", "layernorm") for row in between) else "activation"
    keys: dict[str, Any] = {}
    if op in ("Mul", "Div"):
        kind = next((name for name, needed in _SPELLED_OUT.items() if needed <= ops), kind)
    if kind == "layernorm":
        keys["affine"] = False
        common = common.sources[0] if common.ops == {"ReduceMean", "Sub"} else common
    return rows.function(kind, common, ops, **keys)


def aligned(rows: Rows, parts: list[Tensor], joined: int | None = None) -> tuple[list[Tensor], Layout]:
    """Tensors whose dimensions mean the same, apart from the `joined` one, and the layout that they broadcast to."""
    rank = max(len(x.layout) for x in parts)
    parts = [
        x if len(x.layout) == rank else replace(x, layout=((),) * (rank - len(x.layout)) + x.layout) for x in parts
    ]
    layout = _common_layout(parts, joined)
    if layout is None:
        parts = [rows.settled(x) for x in parts]
        layout = _common_layout(parts, joined)
    if layout is None:
        lead = max(parts, key=lambda x: (x.row.on_grid, np.prod(x.shape, dtype=float), x.row.positions))
        parts = [x if x is lead or x.row.on_grid else _recast_like(rows, x, lead, joined) for x in parts]
        layout = _common_layout(parts, joined)
    if layout is None or (any(x.row.scrambled for x in parts) and any(x.row.on_grid for x in parts)):
        raise NotUnderstoodError("it merges values from different positions")
    return parts, layout


def _recast_like(rows: Rows, x: Tensor, lead: Tensor, joined: int | None) -> Tensor:
    dims = zip(x.shape, lead.shape, lead.layout)
    layout = tuple(
        dim if own == length and place != joined else layouts.channel_dim(own)
        for place, (own, length, dim) in enumerate(dims)
    )
    return rows.recast(x, layout)


def _common_layout(parts: list[Tensor], joined: int | None) -> Layout | None:
    first = parts[0]
    if all(x.layout == first.layout for x in parts):
        return first.layout
    lead = max(parts, key=lambda x: (x.row.local, x.row.positions))
    layout: list[Dim] = []
    for place, dims in enumerate(zip(*(x.layout for x in parts))):
        long = {factors for dim in dims if (factors := layouts.significant(dim))}
        # Whole axes or channels of unequal lengths are let through: that is for the merge to report.
        alike = all(len(dim) == 1 for dim in long) and len({(dim[0].role, dim[0].step) for dim in long}) == 1
        if len(long) > 1 and not alike and place != joined:
            return None
        longest = max(long, default=())
        layout.append(lead.layout[place] if layouts.significant(lead.layout[place]) == longest else longest)
    for axis, length in enumerate(map(max, zip(*(x.row.size for x in parts)))):
        if layouts.extent(layout, axis) != length:
            return None
        if length > 1:
            layout = [tuple(it for it in dim if it.role != axis or it.length > 1) for dim in layout]
    if joined is not None and len({tuple(n == 1 for n in x.row.size) for x in parts}) > 1:
        return None
    return tuple(layout)


HANDLERS = {
    **dict.fromkeys((*_NAMED, *_UNNAMED), _activation),
    **dict.fromkeys((*_LINEAR, *_OTHER_MERGES), _arithmetic),
    "PRelu": _prelu,
}
