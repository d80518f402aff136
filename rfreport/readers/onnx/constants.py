"""Nodes that read no pixels: the arithmetic behind pads, slices and targets, and the reshaping of weights."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rfreport import limits
from rfreport.network.base import Size
from rfreport.readers.builder.values import Array, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.values import COMPUTED, ROUNDED_UP, Const
from rfreport.readers.onnx.wire import LARGEST_KEPT

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)  # what a node off the spec raises
_FEW = 16  # inputs this small cannot broadcast to anything large
_SIZED_BY_VALUES = ("ConstantOfShape", "Expand", "Range", "Tile")


def reshape_target(call: Call, shape: Size) -> Size:
    target = call.numbers("shape", 1)
    if not call.get("allowzero"):
        target = [length or shape[place] for place, length in enumerate(target)]
    return tuple(prod(shape) // -prod(target) if length == -1 else int(length) for length in target)


def slices(call: Call, rank: int) -> dict[int, slice]:
    starts, ends = call.numbers("starts", 1), call.numbers("ends", 2)
    axes, steps = call.numbers("axes", 3) or range(len(starts)), call.numbers("steps", 4) or [1] * len(starts)
    return {place_in(axis, rank): slice(*bounds) for axis, *bounds in zip(axes, starts, ends, steps, strict=True)}


def _sliced(call: Call, array: Array) -> Array:
    chosen = slices(call, array.ndim)
    return array[tuple(chosen.get(place, slice(None)) for place in range(array.ndim))]


def _divide(_call: Call, left: Array, right: Array) -> Any:
    return left / right if left.dtype.kind == "f" else np.sign(left * right) * (abs(left) // abs(right))


def _clip(call: Call, array: Array, *_bounds: Array) -> Any:
    low, high = (bound.data if (bound := call.const(place)) else None for place in (1, 2))
    return np.clip(array, call.get("min", low), call.get("max", high))


def _filled(call: Call, shape: Array) -> Array:
    value = call.get("value")
    return np.full(shape, np.float32(0) if value is None else _stored(value, "").numbers()[0])


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda call, array, *_: function(
        array, axis=tuple(call.numbers("axes", 1)) or None, keepdims=bool(call.get("keepdims", 1))
    )


def _elementwise(function: np.ufunc) -> Callable[..., Any]:
    return lambda _, *arrays: function(arrays[0]) if function.nin == 1 else reduce(function, arrays)


# These move the elements of their first input (all inputs, in Concat), so the elements' tags can go the same way.
_MOVES: dict[str, Callable[..., Any]] = {
    "Identity": lambda _, array: array,
    "Reshape": lambda call, array: array.reshape(reshape_target(call, array.shape)),
    "Squeeze": lambda call, array: array.squeeze(tuple(call.numbers("axes", 1)) or None),
    "Unsqueeze": lambda call, array: np.expand_dims(array, tuple(call.numbers("axes", 1))),
    "Transpose": lambda call, array: array.transpose(call.get("perm")),
    "Slice": _sliced,
    "Gather": lambda call, array: np.take(array, call.weight(1).data, call.get("axis", 0)),
    "Expand": lambda call, array: np.broadcast_to(array, np.broadcast_shapes(array.shape, call.numbers("shape", 1))),
    "Tile": lambda call, array: np.tile(array, call.numbers("repeats", 1)),
    "Concat": lambda call, *arrays: np.concatenate(arrays, call.get("axis")),
}
_UFUNCS = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Pow": np.power, "Mod": np.mod, "Neg": np.negative,
    "Abs": np.abs, "Sqrt": np.sqrt, "Reciprocal": np.reciprocal, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint,
    "Max": np.maximum, "Min": np.minimum, "Equal": np.equal, "Less": np.less, "Greater": np.greater,
    "LessOrEqual": np.less_equal, "GreaterOrEqual": np.greater_equal, "Not": np.logical_not, "And": np.logical_and,
    "Or": np.logical_or, "Xor": np.logical_xor,
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{op: _elementwise(function) for op, function in _UFUNCS.items()},
    "Div": _divide,
    "Clip": _clip,
    "Cast": lambda call, array: array.astype(helper.tensor_dtype_to_np_dtype(call.get("to"))),
    "Where": lambda _, *arrays: np.where(*arrays),
    "Range": lambda _, *bounds: np.arange(*(bound.item() for bound in bounds)),
    "ConstantOfShape": _filled,
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
}


def literal(array: Any, name: str, tags: Array | None = None) -> Const:
    array = np.asarray(array)
    return Const(array.shape, helper.np_dtype_to_tensor_dtype(array.dtype), name, array, tags)


def _stored(tensor: onnx.TensorProto, name: str) -> Const:
    return Const(tuple(tensor.dims), tensor.data_type, name, tensor)


def fold(call: Call) -> list[Const]:
    """The outputs of a node whose inputs are all constants: their values if those are few, else their shapes."""
    names = call.node.output
    if call.op == "Identity":
        return call.constants
    try:
        outputs = _evaluated(call, names[0])
    except (NotUnderstoodError, *MALFORMED):
        outputs = []
    outputs = outputs or [Const(shape, kind, name) for name, (shape, kind) in zip(names, inferred(call))]
    for output in outputs:
        output.guessed = any(value.guessed for value in call.constants)
    if not any(value.quantiser_scale for value in call.constants) and (first := next(iter(call.constants), None)):
        stored = {name: weight for value in call.constants for name, weight in value.stored.items()}
        for output in outputs:
            output.stored = stored
            if first.stored and first.dims and output.dims and first.count == output.count:
                output.source = first.source
    return outputs


def _evaluated(call: Call, name: str) -> list[Const]:
    if call.op == "Constant":
        value = call.get(call.node.attribute[0].name)
        return [_stored(value, name) if isinstance(value, onnx.TensorProto) else literal(value, name)]
    arrays = [value.data for value in call.constants if value.data is not None]
    if len(arrays) < len(call.constants):
        return []
    if call.op == "Split":
        axis, lengths = call.get("axis", 0), call.numbers("split", 1)
        parts = np.split(arrays[0], np.cumsum(lengths)[:-1] if lengths else len(call.node.output), axis)
        return [literal(part, name, np.full(part.shape, COMPUTED)) for part in parts]
    if call.op in _SIZED_BY_VALUES or any(array.size > _FEW for array in arrays):
        shape = inferred(call)[0][0]
        if shape is None or prod(shape) > LARGEST_KEPT:
            return []
    tags = [np.zeros(array.shape, int) if it.tags is None else it.tags for it, array in zip(call.constants, arrays)]
    with np.errstate(all="ignore"):
        if move := _MOVES.get(call.op):
            moved = len(arrays) if call.op == "Concat" else 1
            return [literal(move(call, *arrays[:moved]), name, np.asarray(move(call, *tags[:moved])))]
        result = np.asarray(_ARITHMETIC[call.op](call, *arrays))
    if call.op in ("Cast", "ConstantOfShape", "Where"):
        kept = tags[0] if call.op == "Cast" else np.where(arrays[0], *tags[1:]) if call.op == "Where" else None
        return [literal(result, name, kept)]
    rounded = call.op == "Ceil" or any((tag == ROUNDED_UP).any() for tag in tags)
    return [literal(result, name, np.full(result.shape, ROUNDED_UP if rounded else COMPUTED))]


def inferred(call: Call) -> list[tuple[Size | None, int]]:
    """The shape and element type of each output, by ONNX's own rules, as far as they go."""
    node, types, data = call.node, {}, {}
    # Those rules are C++ that trusts its input, and some count up to a length.
    settings = [number for attribute in node.attribute for number in (attribute.i, *attribute.ints)]
    lengths = [n for x in call.tensors for n in x.shape] + [n for it in call.constants for n in it.dims or ()]
    if any(abs(n) > limits.WINDOW for n in settings) or not all(0 <= n <= limits.LENGTH for n in lengths):
        return [(None, onnx.TensorProto.FLOAT)] * len(node.output)
    for name, value in zip(node.input, call.inputs):
        if isinstance(value, Tensor):
            types[name] = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, value.shape)
        elif value:
            types[name] = helper.make_tensor_type_proto(value.element_type, value.dims)
            if value.dims is not None and value.count <= _FEW and value.data is not None:
                data[name] = numpy_helper.from_array(value.data)
    try:
        schema = onnx.defs.get_schema(node.op_type, call.opset, node.domain)
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    except (onnx.defs.SchemaError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError, *MALFORMED):
        found = {}
    outputs = [found.get(name, onnx.TypeProto()).tensor_type for name in node.output]
    return [(fixed_shape(output), output.elem_type or onnx.TensorProto.FLOAT) for output in outputs]


def fixed_shape(tensor: onnx.TypeProto.Tensor) -> Size | None:
    dims: Sequence[onnx.TensorShapeProto.Dimension] = tensor.shape.dim
    known = tensor.HasField("shape") and all(dim.HasField("dim_value") and dim.dim_value >= 0 for dim in dims)
    return tuple(dim.dim_value for dim in dims) if known else None
