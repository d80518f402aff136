"""The ops that ONNX Runtime's optimiser fuses, taken apart again, so that a file keeps its layers."""

from collections.abc import Callable
from typing import Any

import onnx
from onnx import helper

from rfreport.readers.onnx.operators import MICROSOFT, STANDARD, objection, value_of


class _Parts:
    """The standard nodes that one fused node stands for."""

    def __init__(self, fused: onnx.NodeProto) -> None:
        self.fused = fused
        self.nodes: list[onnx.NodeProto] = []
        self.attributes = {attribute.name: value_of(attribute) for attribute in fused.attribute}

    def inputs(self, count: int) -> list[str]:
        """Empty names stand for those that are left out."""
        return [*self.fused.input, *[""] * count][:count]

    def add(self, op: str, *inputs: str, main: bool = False, **attributes: Any) -> str:
        """Append a node and give its output. The `main` one has the fused node's name, and its attributes."""
        name = self.fused.name if main or not self.fused.name else f"{self.fused.name}_{op.lower()}"
        output = f"{self.fused.output[0]} (part {len(self.nodes)})"
        node = helper.make_node(op, inputs, [output], name, **attributes)
        node.metadata_props.extend(self.fused.metadata_props)
        if main:
            node.attribute.extend(it for it in self.fused.attribute if it.name in STANDARD[op].accepted)
        self.nodes.append(node)
        return output

    def plus(self, x: str, other: str) -> str:
        return self.add("Add", x, other) if other else x

    def activated(self, x: str) -> str:
        op, bounds = self.attributes.get("activation"), self.attributes.get("activation_params")
        if op == "Clip" and isinstance(bounds, list):
            return self.add("Clip", x, **dict(zip(("min", "max"), bounds)))
        return self.add(str(op), x) if op else x

    def give(self, x: str, output: str) -> None:
        self.nodes.append(helper.make_node("Identity", [x], [output]))


def _conv(parts: _Parts) -> str:
    x, kernel, bias, summand = parts.inputs(4)
    return parts.activated(parts.plus(parts.add("Conv", x, kernel, bias, main=True), summand))


def _gemm(parts: _Parts) -> str:
    return parts.activated(parts.add("Gemm", *parts.inputs(3), main=True))


def _gelu(parts: _Parts) -> str:
    return parts.add("Gelu", parts.plus(*parts.inputs(2)), main=True)


def _skip_norm(parts: _Parts) -> str:
    if parts.fused.op_type == "SkipLayerNormalization":
        x, skip, gain, shift, bias = parts.inputs(5)
    else:
        (x, skip, gain, bias), shift = parts.inputs(4), ""
    total = parts.plus(parts.plus(x, bias), skip)
    normalised = parts.add("LayerNormalization", total, gain, shift, main=True)
    parts.nodes[-1].output.extend(parts.fused.output[1:3])  # its statistics
    for output in parts.fused.output[3:4]:
        parts.give(total, output)
    return normalised


FUSIONS: dict[str, Callable[[_Parts], str]] = {
    "FusedConv": _conv,
    "FusedGemm": _gemm,
    "BiasGelu": _gelu,
    "FastGelu": _gelu,
    "SkipLayerNormalization": _skip_norm,
    "SkipSimplifiedLayerNormalization": _skip_norm,
}


def taken_apart(node: onnx.NodeProto, opset: int) -> list[onnx.NodeProto]:
    """The nodes that a fused one stands for; none for any other. `opset` is the version of the node's domain."""
    if node.domain != MICROSOFT or node.op_type not in FUSIONS or not node.output or objection(node, opset) is not None:
        return []
    parts = _Parts(node)
    parts.give(FUSIONS[node.op_type](parts), node.output[0])
    return parts.nodes
