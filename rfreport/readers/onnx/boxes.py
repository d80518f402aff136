"""Nodes that choose boxes or crop to them, and all nodes that read their results."""

from itertools import zip_longest

from rfreport.network.base import Size
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.detection import boxes
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.constants import inferred
from rfreport.readers.onnx.costs import macs_of, may_cost
from rfreport.readers.onnx.operators import STANDARD_DOMAINS
from rfreport.readers.onnx.values import Const
from rfreport.readers.onnx.views import SHAPE_READERS

_CHOOSE = ("NonMaxSuppression", "NonZero", "Compress", "Unique")
_CROP = ("RoiAlign", "MaxRoiPool")
_SCATTER = ("ScatterND", "ScatterElements")


def is_on_boxes(call: Call) -> bool:
    if not call.tensors:
        return False
    op = call.node.op_type if call.node.domain in STANDARD_DOMAINS else ""
    if op in _CHOOSE or op in _CROP:
        return True
    if not boxes.are_boxes(call.tensors):
        return False
    target = call.input(0)
    if op in _SCATTER and isinstance(target, Tensor) and target.layer.local:  # a write keeps the map's size
        return False
    return not (op in SHAPE_READERS and _has_shape(call.tensors[0]))


def on_boxes(builder: Builder, call: Call) -> list[Tensor]:
    """Shapes are known only while the number of boxes is, as when a top-k or an input gives them."""
    shapes = _shapes(call)
    count = shapes[0][0] if shapes and shapes[0] else None
    macs = macs_of(call, shapes[0] if shapes else None)
    operands: list[Operand] = [*call.tensors, *_weights(call)]
    box_macs = macs // count if macs and count else macs
    crops = call.node.op_type in _CROP
    x = boxes.on_boxes(
        builder, operands, box_macs, count and -(-count // builder.batch), shapes[0] if shapes else None, crops
    )
    return [boxes.with_shape(x, shape) for _, shape in zip_longest(call.node.output, shapes)]


def _has_shape(x: Tensor) -> bool:
    return x.layer.kind != "boxes" or bool(x.layout)


def _shapes(call: Call) -> list[Size | None]:
    op = call.node.op_type
    if op in _CHOOSE or not all(map(_has_shape, call.tensors)) or any(it.dims is None for it in call.constants):
        return []
    if op not in _CROP:
        return [shape for shape, _ in inferred(call)]
    x, regions = call.inputs[:2]
    size = call.get("pooled_shape") or (call.get("output_height", 1), call.get("output_width", 1))
    return [(regions.shape[0], x.shape[1], *size)] if x and regions else []


def _weights(call: Call) -> list[Constant]:
    """Kernels, biases and the gains of norms. Other constants here are anchors and the like."""
    stored = [it for it in call.inputs[:3] if isinstance(it, Const) and it.stored and it.dims]
    if may_cost(call.node) or "Normalization" in call.op or call.op == "PRelu":
        return [call.constant(it, certain=True) for it in stored]
    is_bias = call.op == "Add" and call.tensors[0].layer.keys.get("op") == "MatMul"
    return [call.constant(it) for it in stored if is_bias]
