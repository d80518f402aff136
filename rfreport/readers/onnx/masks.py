"""The values of a constant that may mask attention. Large ones are read and worked out only when that is asked."""

from pathlib import Path

import numpy as np
import onnx

from rfreport.readers.builder.values import Array
from rfreport.readers.onnx.values import Const
from rfreport.readers.onnx.wire import left_out

_LARGEST = 2**26
_LEARNED_OPS = ("MatMul", "Gemm", "Conv")  # no mask comes through these
# Their time goes with the size of their output.
_CHEAP_OPS = frozenset({
    "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Concat", "Expand", "Tile", "Pad",
    "Gather", "GatherND", "GatherElements", "ScatterND", "Trilu", "Range", "ConstantOfShape", "Cast", "CastLike",
    "Add", "Sub", "Mul", "Div", "Mod", "Pow", "Neg", "Abs", "Min", "Max", "Clip", "Floor", "Where", "Equal", "Less",
    "LessOrEqual", "Greater", "GreaterOrEqual", "Not", "And", "Or", "Xor", "Relu", "Sigmoid", "Tanh", "Exp", "Log",
    "Sqrt", "CumSum", "ReduceSum", "ReduceMax", "ReduceMin", "Resize", "TopK",
})  # fmt: skip


def all_values(value: Const, path: Path | None) -> Array | None:
    """None if they cannot be had. What a learned layer makes of constants is given as 1."""
    if value.data is not None:
        return value.data
    if value.dims is None or not 0 <= value.count <= _LARGEST:
        return None
    if value.loaded is None:
        try:
            value.loaded = _loaded(value, path)
        except Exception:  # ONNX's loader and its runtime raise errors of any type
            return None
    return value.loaded


def _loaded(value: Const, path: Path | None) -> Array | None:
    if isinstance(value.content, onnx.TensorProto):
        return onnx.numpy_helper.to_array(left_out(value.content, path), str(path.parent)) if path else None
    if value.recipe is None:
        return None
    node, opset, inputs, output = value.recipe
    if node.op_type in _LEARNED_OPS:
        return np.ones(value.shape, np.float32)
    if node.op_type not in _CHEAP_OPS:
        return None
    feeds = {name: all_values(it, path) for name, it in zip(node.input, inputs) if it}
    if any(values is None for values in feeds.values()):
        return None
    from onnx.reference import ReferenceEvaluator

    with np.errstate(all="ignore"):
        (values,) = ReferenceEvaluator(node, opsets={"": opset}).run([output], feeds)
    return np.asarray(values)
