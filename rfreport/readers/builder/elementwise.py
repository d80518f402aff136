"""Activations, arithmetic with constants, and merges.

Functions go by their names in lower case, as numpy and PyTorch have them: `relu`, `erf`, `add`, `sub`, `mul`, `div`,
`pow`, `where`. A name that is not known here is simply some function of single values.
"""

from collections.abc import Sequence
from typing import Any, get_args

from msgspec.structs import replace

from rfreport.config.layers import Activation
from rfreport.readers.builder import layouts
from rfreport.readers.builder.attention import masks
from rfreport.readers.builder.broadcasting import line_up
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.detection import anchors
from rfreport.readers.builder.layouts import CHANNEL, Layout
from rfreport.readers.builder.moving.movement import expand
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor, varying_dims

_LAYER_TYPES = frozenset(get_args(Activation))
_OPERATIONS = {"sub": "subtract", "div": "divide", "pow": "power", "max": "max", "min": "min"}  # a merge's label
_LINEAR = ("add", "sub", "mul", "div")
# Layers that models spell out, and the functions that must be among those between a layer and its product with itself.
_SPELLED_OUT = [
    ("layernorm", {"mean", "sqrt"}),
    ("layernorm", {"mean", "rsqrt"}),
    ("gelu", {"erf"}),
    ("mish", {"softplus", "tanh"}),
    ("silu", {"sigmoid"}),
    ("hardswish", {"hardsigmoid"}),
]
_NORMS = ("layernorm", "groupnorm", "instancenorm")


def activation(builder: Builder, x: Tensor, function: str) -> Tensor:
    """Any function of single values."""
    kind = function if function in _LAYER_TYPES else "activation"
    return replace(x, layer=builder.add_function(kind, x.layer, frozenset([function])))


def prelu(builder: Builder, x: Tensor, slopes: Constant) -> Tensor:
    layer = builder.add("prelu", [x.layer], slopes="per_channel" if slopes.count > 1 else None)
    layer.weights = dict(slopes.weights)
    return replace(x, layer=layer)


def combine(builder: Builder, function: str, operands: Sequence[Operand]) -> Tensor:
    """A function of several operands, which are broadcast. Plain numbers may be left out."""
    tensors = [it for it in operands if isinstance(it, Tensor)]
    x = tensors[0]
    if len(tensors) > 1:
        x = _merged(builder, tensors, function)
    elif function not in _LINEAR:
        x = activation(builder, x, function)
    for operand in operands:
        if isinstance(operand, Constant):
            x = _with_constant(builder, x, operand, function)
            if function == "mul" and operand.count > 1:
                builder.tapers[x.layer] = operand
    return x


def _with_constant(builder: Builder, x: Tensor, constant: Constant, function: str) -> Tensor:
    """A fixed constant changes no figure, so it gets no layer; a learned one joins the layer before it if it can."""
    if constant.shape:
        x = expand(builder, x, constant.shape)
    if masks.may_be_masked(x, constant):
        x = masks.with_constant(builder, x, constant, function)
        constant = constant if builder.knows_weights or not x.layer.holds_scores else masks.as_learned(x, constant)
    spans = varying_dims(x, constant)
    layer, by_position = x.layer, layouts.positions(spans) > 1
    is_anchors = by_position and not builder.knows_weights and anchors.is_list(layer)
    if not constant.weights or is_anchors:
        return x
    per_channel = not by_position and constant.count == layer.channels
    shifts, scales = per_channel and function == "add", per_channel and function == "mul"
    # A dense layer on some of the channels has one bias for all its groups.
    in_groups = function == "add" and not by_position and constant.count * layer.keys.get("bins", 0) == layer.channels
    if (shifts or in_groups) and layer.keys.get("bias") is False:
        del layer.keys["bias"]
    elif shifts and layer.kind == "scale" and not layer.keys:
        layer.keys["bias"] = True
    elif scales and layer.kind in _NORMS and not layer.weights:
        layer.keys.pop("affine", None)
        layer.keys["bias"] = False
        if layer.kind == "instancenorm":
            layer.keys["affine"] = True
        layer.function_of = ()
    else:
        layer = builder.add("scale" if scales else "pointwise", [layer])
        if by_position:
            layer.fix_for_size("table of weights")
    layer.weights |= constant.weights
    return replace(x, layer=layer)


def _merged(builder: Builder, parts: list[Tensor], function: str) -> Tensor:
    parts, layout = line_up(builder, parts)
    layer = _fused(builder, [x.layer for x in parts], function, layouts.extent(layout, CHANNEL))
    if layer:
        return Tensor(layer, layout, in_windows=any(x.in_windows for x in parts))
    kind = "mul" if function in ("mul", "div") else "add"
    return add_merge(builder, kind, parts, layout, operation=_OPERATIONS.get(function))


def add_merge(builder: Builder, kind: str, parts: list[Tensor], layout: Layout, **keys: Any) -> Tensor:
    """An `add` or a `mul` of tensors that are lined up to `layout`."""
    channels, sources, broadcasts = layouts.extent(layout, CHANNEL), [], _broadcasts(parts)
    for x in parts:
        # A merge cannot say that it broadcasts over some of the channels only.
        in_part = broadcasts and layouts.extent(x.layout, CHANNEL) not in (1, channels)
        sources.append(builder.with_channels(x.layer, channels) if in_part else x.layer)
    layer = builder.add(kind, sources, **keys)
    layer.channels = channels
    if not layer.size_known:
        layer.size = builder.size_in(layout)
    return Tensor(layer, layout, in_windows=any(x.in_windows for x in parts))


def _broadcasts(parts: list[Tensor]) -> bool:
    return all(len(set(lengths) - {1}) <= 1 for lengths in zip(*(x.shape for x in parts)))


def _fused(builder: Builder, sources: list[DraftLayer], function: str, channels: int) -> DraftLayer | None:
    """One layer for a merge of functions of a single layer, such as `x * sigmoid(x)`."""
    lines = [(source, *source.function_of) for source in sources]
    common = next((layer for layer in lines[0] if all(layer in line for line in lines[1:])), None)
    if common is None or common.channels != channels:
        return None
    between = [layer for line in lines for layer in line[: line.index(common)]]
    functions = frozenset([function]).union(*(layer.functions for layer in between))
    mixes_channels = any(layer.kind in ("pointwise", "softmax", "layernorm") for layer in between)
    kind = "pointwise" if mixes_channels else "activation"
    if function in ("mul", "div"):
        kind = next((name for name, needed in _SPELLED_OUT if needed <= functions), kind)
    keys: dict[str, Any] = {}
    if kind == "layernorm":
        keys["affine"] = False
        if common.functions == {"mean", "sub"}:  # its first half
            common = common.sources[0]
    return builder.add_function(kind, common, functions, **keys)
