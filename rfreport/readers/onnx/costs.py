"""The multiply-adds of a node, from its shapes alone: for nodes that become no ordinary layer."""

from math import prod

import onnx

from rfreport.network.base import Size
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.nodes import all_nodes
from rfreport.readers.onnx.operators import STANDARD_DOMAINS, plain

_PRODUCT_WORDS = ("Conv", "MatMul", "Gemm", "Einsum", "Attention", "LSTM", "GRU", "RNN")


def may_cost(node: onnx.NodeProto) -> bool:
    """Whether a node, or one in its branches or body, may convolve or multiply matrices."""
    for inner in all_nodes([node]):
        op = plain(inner)[0] or inner.op_type
        is_standard = inner.domain in STANDARD_DOMAINS and onnx.defs.has(op)
        if any(word in op for word in _PRODUCT_WORDS) or not (is_standard or plain(inner)[0]):
            return True
    return False


def macs_of(call: Call, result: Size | None) -> int | None:
    """For the whole batch. None where it may cost something, and how much is not known."""
    if not may_cost(call.node):
        return 0
    left, right = call.input(0), call.input(1)
    if result is None or left is None or right is None or call.node.domain not in STANDARD_DOMAINS:
        return None
    if call.op in ("Conv", "ConvTranspose"):
        return prod(result if call.op == "Conv" else left.shape) * prod(right.shape[1:])
    if call.op in ("MatMul", "Gemm"):
        return prod(result) * left.shape[0 if call.get("transA") else -1]
    return None
