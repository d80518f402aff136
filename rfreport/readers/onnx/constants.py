"""Nodes that read no pixels: the arithmetic behind pads, slices and targets, and the reshaping of weights."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rfreport import limits
from rfreport.network.base import Size
from rfreport.readers.builder.values import Array, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.evaluation import ARITHMETIC, CONVERSIONS, MOVES, split_lengths
from rfreport.readers.onnx.values import COMPUTED, LITERAL, ROUNDED_UP, Const
from rfreport.readers.onnx.weights import is_module_path
from rfreport.readers.onnx.wire import LARGEST_KEPT

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)  # what a node off the spec raises
_FEW = 16  # inputs this small cannot broadcast to anything large
_SIZED_BY_VALUES = ("ConstantOfShape", "Expand", "Tile")
_RECODINGS = ("QuantizeLinear", *CONVERSIONS)


def literal(array: Any, name: str, tags: Array | None = None) -> Const:
    array = np.asarray(array)
    return Const(array.shape, helper.np_dtype_to_tensor_dtype(array.dtype), name, array, tags)


def fold(call: Call) -> list[Const]:
    """The outputs of a node whose inputs are all constants: their values if those are few, else their shapes."""
    names = call.node.output
    if call.op == "Constant":
        return [_stored_in_node(call, names[0])]
    if call.op == "Identity":
        return [_renamed(call, call.weight(0), names[0])]
    try:
        with np.errstate(all="ignore"):
            outputs = _evaluated(call, names[0])
    except (NotUnderstoodError, *MALFORMED):
        outputs = []
    if call.op in _RECODINGS:
        return [_recoded(call, outputs, names[0])]
    if call.node.op_type != call.op:  # a quantised form, whose values are codes
        outputs = [Const(it.dims, it.element_type, it.source) for it in outputs]
    outputs = outputs or [Const(shape, kind, name) for name, (shape, kind) in zip(names, inferred(call))]
    for output, name in zip(outputs, names):
        _keep_recipe(call, output, name)
        _inherit(output, call.constants)
        if output.content is None and output.dims is not None:
            output.columns = _columns(call, len(output.dims))
        elif output.dims is not None and output.count == 1:
            output.multiple = _multiple(call)
    return outputs


def _keep_recipe(call: Call, output: Const, name: str) -> None:
    if output.content is None:
        output.recipe = call.node, call.opset, [it if isinstance(it, Const) else None for it in call.inputs], name


def _inherit(output: Const, inputs: list[Const]) -> None:
    output.guessed = any(value.guessed for value in inputs)
    output.from_size = output.from_size or any(value.from_size for value in inputs)
    output.quantiser_scale = any(value.quantiser_scale for value in inputs)
    if inputs and not output.quantiser_scale:
        first = inputs[0]
        output.stored = {name: weight for value in inputs for name, weight in value.stored.items()}
        if first.stored and first.dims and output.dims and first.count == output.count:
            output.source = first.source


def _columns(call: Call, rank: int) -> tuple[Array, ...]:
    """Follow a table of indices that is made by expanding a range for each dimension, and joining those."""
    if call.op == "Expand" and (values := call.constants[0].data) is not None and values.ndim <= rank:
        return (values.reshape((1,) * (rank - values.ndim) + values.shape),)
    if call.op not in ("Unsqueeze", "Concat"):
        return ()
    parts = call.constants if call.op == "Concat" else call.constants[:1]
    columns = [it.columns if it.data is None else (it.data,) for it in parts]
    if any(len(it) != 1 for it in columns):
        return ()
    if call.op == "Unsqueeze":
        at_end = call.numbers("axes", 1) in ([-1], [rank - 1])
        return (columns[0][0][..., None],) if at_end else ()
    side_by_side = call.get("axis") in (-1, rank - 1) and all(it.shape[-1:] == (1,) for it in parts)
    return tuple(column for (column,) in columns) if side_by_side else ()


def _multiple(call: Call) -> tuple[int, int] | None:
    """Follow a map's length that is multiplied by a whole number."""
    if call.op in ("Unsqueeze", "Squeeze", "Reshape"):
        return call.constants[0].multiple
    if call.op != "Mul":
        return None
    for length, factor in (call.constants, call.constants[::-1]):
        if length.follows_size and not factor.follows_size and isinstance(number := factor.numbers()[0], int):
            return (tag, number) if (tag := length.origins()[0]) > 0 else None
    return None


def _stored_in_node(call: Call, name: str) -> Const:
    (attribute,) = call.node.attribute
    value = call.get(attribute.name)
    if isinstance(value, onnx.SparseTensorProto):
        stored = Const.of_weight(name, tuple(value.dims), value.values.data_type)
    elif isinstance(value, onnx.TensorProto):
        stored = Const.of_weight(name, tuple(value.dims), value.data_type, value)
    elif attribute.name.startswith("value_float"):
        stored = Const.of_weight(name, np.shape(value), onnx.TensorProto.FLOAT, np.array(value, np.float32))
    else:
        stored = literal(np.array(value, np.int64), name)
    # Paddle keeps its weights in such nodes, and PyTorch only the numbers in a model's code.
    if call.file.producer == "pytorch" and not is_module_path(name):
        stored.stored = {}
    return stored


def _renamed(call: Call, value: Const, name: str) -> Const:
    """PyTorch stores equal parameters once, and gives each of the others its name by an `Identity`."""
    if call.file.producer == "pytorch" and value.stored and value.dims is not None and is_module_path(name):
        return Const.of_weight(name, value.dims, value.element_type, value.content)
    return value


def _recoded(call: Call, evaluated: list[Const], name: str) -> Const:
    """The first input in another type: it is the same weight, and a quantiser's settings are no part of it."""
    first = call.weight(0)
    output = evaluated[0] if evaluated else Const(first.dims, call.get("to", onnx.TensorProto.FLOAT), name)
    _inherit(output, [first])
    _keep_recipe(call, output, name)
    stored_as_codes = call.op == "DequantizeLinear" and first.stored.get(first.source, first) is first
    if stored_as_codes and not output.quantiser_scale:
        output.source, output.stored = first.source, {first.source: output}
    return output


def _evaluated(call: Call, name: str) -> list[Const]:
    inputs = call.constants[:1] if call.op == "CastLike" else call.constants
    arrays = [value.data for value in inputs if value.data is not None]
    if len(arrays) < len(inputs) or (call.op in ARITHMETIC and call.get("axis") is not None):
        return []
    if call.op not in CONVERSIONS and (call.op in _SIZED_BY_VALUES or any(array.size > _FEW for array in arrays)):
        shape = inferred(call)[0][0]
        if shape is None or prod(shape) > LARGEST_KEPT:
            return []
    tags = [np.zeros(array.shape, int) if it.tags is None else it.tags for it, array in zip(inputs, arrays)]
    if call.op in CONVERSIONS:
        return [literal(CONVERSIONS[call.op](call, *arrays), name, tags[0])]
    if call.op == "Split":
        axis = call.get("axis", 0)
        parts = np.split(arrays[0], np.cumsum(split_lengths(call, arrays[0].shape[axis]))[:-1], axis)
        return [_computed(part, output, inputs) for part, output in zip(parts, call.node.output)]
    if move := MOVES.get(call.op):
        moved = len(arrays) if call.op == "Concat" else 1
        result = literal(move(call, *arrays[:moved]), name, np.asarray(move(call, *tags[:moved])))
        return [_chosen_by(result, inputs[1:]) if call.op in ("Gather", "Slice") else result]
    values = np.asarray(ARITHMETIC[call.op](call, *arrays))
    if values.dtype == np.float16:  # ONNX Runtime may compute these in 32 bits
        wide = [array.astype(np.float32) if array.dtype == np.float16 else array for array in arrays]
        if (values != ARITHMETIC[call.op](call, *wide)).any():
            return []
    if call.op == "ConstantOfShape":
        return [literal(values, name)]
    if call.op == "Where":
        return [_chosen_by(literal(values, name, np.where(arrays[0], *tags[1:])), inputs[:1])]
    rounded_up = call.op == "Ceil" or any((tag == ROUNDED_UP).any() for tag in tags)
    return [_computed(values, name, inputs, ROUNDED_UP if rounded_up else COMPUTED)]


def _computed(values: Array, name: str, inputs: list[Const], tag: int = COMPUTED) -> Const:
    result = literal(values, name, np.full(values.shape, tag))
    result.from_size = any(value.follows_size for value in inputs)
    return result


def _chosen_by(result: Const, settings: list[Const]) -> Const:
    """A number that is written in the file still belongs to one size, if the size picked it."""
    if result.tags is not None and any(value.follows_size for value in settings):
        result.tags = np.where(result.tags == LITERAL, COMPUTED, result.tags)
        result.from_size = True
    return result


def inferred(call: Call) -> list[tuple[Size | None, int]]:
    """The shape and element type of each output, by ONNX's own rules, as far as they go."""
    node, types, data = call.node, {}, {}
    if call.op == "ScatterND" and isinstance(target := call.input(0), Const):
        return [(target.dims, target.element_type)]  # the rules refuse the 32-bit indices that PyTorch writes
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
