"""The values that ops compute from small constants, in the element types that a runtime uses.

Sizes are worked out this way, so a value must be the runtime's to the last bit. Where the spec leaves the result open,
an evaluator raises `ArithmeticError`, and the values stay unknown.
"""

from collections.abc import Callable
from functools import reduce
from math import ceil, prod
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from rfreport.network.base import Size
from rfreport.readers.builder.values import Array
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.values import Const
from rfreport.readers.onnx.wire import LARGEST_KEPT

Evaluator = Callable[..., Any]  # takes the call, and then the values of its inputs
_LARGEST_DEQUANTISED = 4096  # a larger tensor is a kernel, whose values never matter
_LARGEST_WHOLE = (2**31 - 1, 2**63 - 1)


def reshape_target(call: Call, shape: Size) -> Size:
    target = call.numbers("shape", 1)
    if not call.get("allowzero"):
        target = [length or shape[place] for place, length in enumerate(target)]
    return tuple(prod(shape) // -prod(target) if length == -1 else int(length) for length in target)


def slices(call: Call, shape: Size) -> dict[int, slice]:
    starts, ends = call.numbers("starts", 1), call.numbers("ends", 2)
    axes, steps = call.numbers("axes", 3) or range(len(starts)), call.numbers("steps", 4) or [1] * len(starts)
    chosen = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        place = place_in(axis, len(shape))
        if step < 0 and end in _LARGEST_WHOLE:
            raise NotUnderstoodError("it takes nothing by ONNX's spec, and runs to the start in ONNX Runtime")
        if step < 0:
            start = max(start, -shape[place])  # Python would take nothing
        chosen[place] = slice(start, end, step)
    return chosen


def split_lengths(call: Call, length: int) -> list[int]:
    """With none given, the parts are equal but for the last, which may be shorter."""
    if given := call.numbers("split", 1):
        return given
    parts = len(call.node.output)
    if call.get("num_outputs", parts) != parts:
        raise NotUnderstoodError("its `num_outputs` is not the number of its outputs")
    usual = -(length // -parts)
    return [usual] * (parts - 1) + [length - usual * (parts - 1)]


def flattened_shape(call: Call, shape: Size) -> Size:
    axis = call.get("axis", 1)
    return prod(shape[:axis]), prod(shape[axis:])


def concat_axis(call: Call) -> Any:
    return call.get("axis", 1 if call.opset < 4 else None)


def _sliced(call: Call, array: Array) -> Array:
    chosen = slices(call, array.shape)
    return array[tuple(chosen.get(place, slice(None)) for place in range(array.ndim))]


def _tiled(call: Call, array: Array) -> Array:
    repeats = call.numbers("repeats", 1)
    if len(repeats) != array.ndim:
        raise ArithmeticError
    return np.tile(array, repeats)


def _concatenated(call: Call, *arrays: Array) -> Array:
    return np.concatenate(arrays, concat_axis(call))


def _divide(_call: Call, left: Array, right: Array) -> Any:
    if left.dtype.kind == "f":
        return left / right
    if not right.all():
        raise ArithmeticError
    return (left - np.fmod(left, right)) // right  # toward zero


def _remainder(call: Call, left: Array, right: Array) -> Any:
    if not right.all():
        raise ArithmeticError
    return np.fmod(left, right) if call.get("fmod") else np.mod(left, right)


def _power(_call: Call, base: Array, exponent: Array) -> Any:
    """The result has the type of the base, whatever that of the exponent."""
    return cast(np.power(base.astype(float), exponent.astype(float)), base.dtype)


def cast(array: Any, dtype: np.dtype[Any]) -> Array:
    array = np.asarray(array)
    if dtype.type.__module__ != "numpy" or dtype.kind not in "biuf":  # narrow floats have rules of their own
        raise ArithmeticError
    if array.dtype.kind == "f" and dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        if not all(bounds.min - 1 < value < bounds.max + 1 for value in array.ravel().tolist()):
            raise ArithmeticError
    result: Array = array.astype(dtype)
    return result


def _clip(call: Call, array: Array, *_bounds: Array) -> Any:
    for name, place, limit in (("min", 1, np.maximum), ("max", 2, np.minimum)):
        bound = call.const(place)
        value = bound.data if bound else call.get(name)
        if value is not None:
            array = limit(array, np.asarray(value, array.dtype))
    return array


def _filled(call: Call, shape: Array) -> Array:
    value = call.get("value")
    if value is None:
        return np.zeros(shape, np.float32)
    if value.data_location:
        raise ArithmeticError
    return np.full(shape, numpy_helper.to_array(value).reshape(()))


def _range(_call: Call, start: Array, limit: Array, delta: Array) -> Array:
    if start.dtype.kind == "f" and start.dtype.itemsize < 4:
        raise ArithmeticError
    count = max(ceil((limit - start).item() / delta.item()), 0)
    if count > LARGEST_KEPT:
        raise ArithmeticError
    values: Array = start.reshape(()) + np.arange(count, dtype=start.dtype) * delta.reshape(())
    # The spec multiplies, and ONNX Runtime adds step by step.
    if (values[:-1] + delta.reshape(()) != values[1:]).any():
        raise ArithmeticError
    return values


def _reduction(function: np.ufunc) -> Evaluator:
    def evaluate(call: Call, array: Array, *_axes: Array) -> Any:
        axes = tuple(call.numbers("axes", 1))
        if not axes and call.get("noop_with_empty_axes"):
            return array
        return function.reduce(array, axes or None, array.dtype, keepdims=bool(call.get("keepdims", 1)))

    return evaluate


def _elementwise(function: np.ufunc) -> Evaluator:
    if function.nin == 1:
        return lambda _, array: function(array)
    return lambda _, *arrays: reduce(function, arrays)


def _dequantize(call: Call, array: Array, step: Array, offset: Array | None = None) -> Array:
    if call.get("block_size") or step.ndim > 1 or array.size > _LARGEST_DEQUANTISED:
        raise ArithmeticError
    along = [1] * array.ndim
    if step.size > 1:
        along[call.get("axis", 1)] = -1
    values = array.astype(np.float32) - (0 if offset is None else offset.astype(np.float32).reshape(along))
    return cast(values * step.reshape(along), step.dtype)


def _cast_like(call: Call, array: Array) -> Array:
    like = call.inputs[1]
    kind = like.element_type if isinstance(like, Const) else TensorProto.FLOAT  # a map is taken to hold floats
    return cast(array, helper.tensor_dtype_to_np_dtype(kind))


# These move the elements of their first input (all inputs, in Concat), so the elements' tags can go the same way.
MOVES: dict[str, Evaluator] = {
    "Reshape": lambda call, array: array.reshape(reshape_target(call, array.shape)),
    "Flatten": lambda call, array: array.reshape(flattened_shape(call, array.shape)),
    "Squeeze": lambda call, array: array.squeeze(tuple(call.numbers("axes", 1)) or None),
    "Unsqueeze": lambda call, array: np.expand_dims(array, tuple(call.numbers("axes", 1))),
    "Transpose": lambda call, array: array.transpose(call.get("perm")),
    "Slice": _sliced,
    "Gather": lambda call, array: np.take(array, call.weight(1).data, call.get("axis", 0)),
    "Expand": lambda call, array: np.broadcast_to(array, np.broadcast_shapes(array.shape, call.numbers("shape", 1))),
    "Tile": _tiled,
    "Concat": _concatenated,
}
# These give the values of their first input in another type.
CONVERSIONS: dict[str, Evaluator] = {
    "Cast": lambda call, array: cast(array, helper.tensor_dtype_to_np_dtype(call.get("to"))),
    "CastLike": _cast_like,
    "DequantizeLinear": _dequantize,
}
_UFUNCS = {
    "Add": np.add, "Sum": np.add, "Sub": np.subtract, "Mul": np.multiply, "Neg": np.negative, "Abs": np.abs,
    "Sign": np.sign, "Sqrt": np.sqrt, "Reciprocal": np.reciprocal, "Floor": np.floor, "Ceil": np.ceil, "Round": np.rint,
    "Max": np.maximum, "Min": np.minimum, "Equal": np.equal, "Less": np.less, "Greater": np.greater,
    "LessOrEqual": np.less_equal, "GreaterOrEqual": np.greater_equal, "Not": np.logical_not, "And": np.logical_and,
    "Or": np.logical_or, "Xor": np.logical_xor,
}  # fmt: skip
ARITHMETIC: dict[str, Evaluator] = {
    **{op: _elementwise(function) for op, function in _UFUNCS.items()},
    "Div": _divide,
    "Mod": _remainder,
    "Pow": _power,
    "Clip": _clip,
    "Where": lambda _, *arrays: np.where(*arrays),
    "Range": _range,
    "ConstantOfShape": _filled,
    "ReduceProd": _reduction(np.multiply),
    "ReduceSum": _reduction(np.add),
    "ReduceMax": _reduction(np.maximum),
    "ReduceMin": _reduction(np.minimum),
}
