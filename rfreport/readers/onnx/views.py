"""Ops that only move values between dimensions, repeat them, or read their shape."""

from math import prod

import numpy as np
import onnx

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import folding, movement
from rfreport.readers.builder.values import AxisLength, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.constants import literal
from rfreport.readers.onnx.evaluation import flattened_shape, reshape_target
from rfreport.readers.onnx.values import COMPUTED, LITERAL, Const, Value


def _flatten(builder: Builder, call: Call) -> Tensor:
    return movement.reshape(builder, call.x, flattened_shape(call, call.x.shape))


def _squeeze(builder: Builder, call: Call) -> Tensor:
    places = call.numbers("axes", 1) or [place for place, length in enumerate(call.x.shape) if length == 1]
    return movement.squeeze(builder, call.x, places)


def _expand(builder: Builder, call: Call) -> Tensor:
    return movement.expand(builder, call.x, tuple(call.numbers("shape", 1)), call.number_sources("shape", 1))


def _col2im(builder: Builder, call: Call) -> Tensor:
    size, kernel = call.numbers("image_shape", 1), call.numbers("block_shape", 2)
    ones, pads = [1] * len(size), call.get("pads", [0] * 2 * len(size))
    sides = list(zip(pads[: len(size)], pads[len(size) :]))
    return folding.fold_columns(
        builder, call.x, size, kernel, call.get("strides", ones), call.get("dilations", ones), sides
    )


def _shape(_builder: Builder, call: Call) -> Const:
    value, name = call.inputs[0], call.node.output[0]
    if value is None or (isinstance(value, Const) and value.dims is None):
        return Const(None, onnx.TensorProto.INT64, name)
    tags = [LITERAL] * len(value.shape)
    if isinstance(value, Tensor):
        for place, dim in enumerate(value.layout):
            if (axis := layouts.whole_axis(dim, value.layer.size)) is not None:
                call.file.lengths.append(AxisLength(value.layer, axis))
                tags[place] = len(call.file.lengths)
            elif not layouts.only_channels(dim) or value.layer.flattened:
                tags[place] = COMPUTED
    part = slice(call.get("start"), call.get("end"))
    lengths, origins = (prod(value.shape), COMPUTED) if call.op == "Size" else (value.shape[part], tags[part])
    result = literal(np.array(lengths, np.int64), name, np.array(origins, int))
    result.from_size = isinstance(value, Tensor) and value.layer.follows_input_size and COMPUTED in np.ravel(origins)
    result.guessed = value.guessed if isinstance(value, Const) else not value.layer.size_known
    return result


def _noise(_builder: Builder, call: Call) -> Const:
    return Const(call.x.shape, onnx.TensorProto.FLOAT, call.node.output[0], guessed=not call.x.layer.size_known)


def _dropout(_builder: Builder, call: Call) -> list[Value]:
    x = _first(call)
    masks = [
        Const(x.shape, onnx.TensorProto.BOOL, name, guessed=not x.layer.size_known) for name in call.node.output[1:]
    ]
    return [x, *masks]


def _first(call: Call) -> Tensor:
    """The input of an op whose others cannot move a value."""
    if not isinstance(x := call.input(0), Tensor):
        raise NotUnderstoodError("its settings are computed from the input")
    return x


def _dynamic_quantize(_builder: Builder, call: Call) -> list[Value]:
    return [call.x, *(Const((), onnx.TensorProto.FLOAT, name, quantiser_scale=True) for name in call.node.output[1:])]


SHAPE_READERS = ("Shape", "Size")
HANDLERS = {
    **dict.fromkeys(("Identity", "Cast", "QuantizeLinear", "DequantizeLinear"), lambda _, call: call.x),
    "CastLike": lambda _, call: _first(call),
    "Dropout": _dropout,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "Reshape": lambda builder, call: movement.reshape(builder, call.x, reshape_target(call, call.x.shape)),
    "Flatten": _flatten,
    "Col2Im": _col2im,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda builder, call: movement.unsqueeze(builder, call.x, call.numbers("axes", 1)),
    "Transpose": lambda builder, call: movement.transpose(builder, call.x, call.get("perm", range(call.x.rank)[::-1])),
    "Expand": _expand,
    "Tile": lambda builder, call: movement.tile(builder, call.x, call.numbers("repeats", 1)),
    **dict.fromkeys(("RandomNormalLike", "RandomUniformLike"), _noise),
    **dict.fromkeys(SHAPE_READERS, _shape),
}
