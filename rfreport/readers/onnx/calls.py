"""A node with its inputs looked up. Quantised and fused ops become the plain ops that they compute."""

from typing import Any

import onnx

from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.values import LITERAL, Const, Tensor, Value

OWN_DOMAIN = "rfreport"  # for what PyTorch has and ONNX lacks
_DOMAINS = ("", "ai.onnx", "com.microsoft", OWN_DOMAIN)
_FIRST, _PAIR = slice(1), slice(0, 4, 3)
# The plain op, and which inputs are not scales or zero points.
_PLAIN: dict[str, tuple[str, slice | tuple[int, ...]]] = {
    "QuantizeLinear": ("Identity", _FIRST),
    "DequantizeLinear": ("Identity", _FIRST),
    "CastLike": ("Identity", _FIRST),
    "QLinearConv": ("Conv", (0, 3, 8)),
    "ConvInteger": ("Conv", slice(2)),
    "FusedConv": ("Conv", slice(None)),
    "QLinearMatMul": ("MatMul", _PAIR),
    "MatMulInteger": ("MatMul", slice(2)),
    "QGemm": ("Gemm", (0, 3, 6)),
    "FusedGemm": ("Gemm", slice(None)),
    "QLinearAdd": ("Add", _PAIR),
    "QLinearMul": ("Mul", _PAIR),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    **{f"QLinear{op}": (op, _FIRST) for op in ("AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu", "Softmax")},
}


def plain(node: onnx.NodeProto) -> tuple[str, list[str]]:
    """A node's op and the names of its inputs."""
    op, names = node.op_type, node.input[:]
    if node.domain not in _DOMAINS:
        return f"{node.domain}::{op}", names
    if op not in _PLAIN:
        return op, names
    op, kept = _PLAIN[op]
    return op, names[kept] if isinstance(kept, slice) else [names[place] for place in kept if place < len(names)]


class Call:
    def __init__(self, node: onnx.NodeProto, op: str, inputs: list[Value | None], opset: int) -> None:
        self.node = node
        self.op = op
        self.inputs = inputs
        self.opset = opset
        self.tensors = [value for value in inputs if isinstance(value, Tensor)]
        self.constants = [value for value in inputs if isinstance(value, Const)]
        self._attributes = {attribute.name: attribute for attribute in node.attribute}

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._attributes:
            return default
        value = onnx.helper.get_attribute_value(self._attributes[name])
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def input(self, place: int) -> Value | None:
        return self.inputs[place] if place < len(self.inputs) else None

    @property
    def x(self) -> Tensor:
        """The first input, of an op whose others are settings or weights."""
        if len(self.tensors) != 1 or self.tensors[0] is not self.inputs[0]:
            raise NotUnderstoodError("its weights or settings are computed from the input")
        return self.tensors[0]

    def const(self, place: int) -> Const | None:
        value = self.input(place)
        if isinstance(value, Tensor):
            raise NotUnderstoodError("its weights or settings are computed from the input")
        return value

    def weight(self, place: int) -> Const:
        if (value := self.const(place)) is None:
            raise NotUnderstoodError("one of its inputs is missing")
        return value

    def numbers(self, name: str, place: int) -> list[Any]:
        """A setting that older opsets give as an attribute, and newer ones as an input; empty if it is absent."""
        value = self.const(place)
        return value.numbers() if value else list(self.get(name, ()))

    def origins(self, name: str, place: int) -> list[int]:
        value = self.const(place)
        return value.origins() if value else [LITERAL] * len(self.get(name, ()))


def place_in(axis: int, rank: int) -> int:
    """An `axis` attribute, counted from the front."""
    return range(rank)[axis]
