"""A model that takes the sample rate as an input, and has a branch for each rate."""

from typing import NamedTuple

import numpy as np
import onnx

from rfreport.readers.onnx.constants import literal
from rfreport.readers.onnx.image import Uses
from rfreport.readers.onnx.inputs import Declared
from rfreport.readers.onnx.nodes import all_nodes
from rfreport.readers.onnx.values import Const

_LOWEST_RATE = 1000  # a smaller number is a count or a mode


class RateInput(NamedTuple):
    declared: Declared
    compared_with: list[int]

    def at(self, rate: float) -> Const:
        element_type = onnx.helper.tensor_dtype_to_np_dtype(self.declared.element_type)
        return literal(np.full(self.declared.lengths(), rate, element_type), self.declared.name)


def rate_input(graph: onnx.GraphProto, others: list[Declared]) -> RateInput | None:
    """An input of one number that is compared with a rate, for an `If` to branch on."""
    numbers = [it for it in others if it.fixed_shape is not None and set(it.fixed_shape) <= {1}]
    if not numbers:
        return None
    uses = Uses(graph)
    for declared in numbers:
        tests = [node for node, _ in uses.readers(declared.name) if node.op_type == "Equal"]
        tests = [node for node in tests if any(it.op_type == "If" for it, _ in uses.readers(node.output[0]))]
        rates = {number for node in tests for name in node.input if (number := _stored_number(graph, name))}
        if rates and min(rates) >= _LOWEST_RATE:
            return RateInput(declared, sorted(rates))
    return None


def _stored_number(graph: onnx.GraphProto, name: str) -> int | None:
    tensors = [tensor for tensor in graph.initializer if tensor.name == name]
    for node in all_nodes(graph.node):
        if node.op_type == "Constant" and name in node.output:
            if node.attribute[0].name == "value_int":
                return int(node.attribute[0].i)
            tensors.append(node.attribute[0].t)
    values = Const(tuple(tensors[0].dims), tensors[0].data_type, name, tensors[0]).data if tensors else None
    return int(values.item()) if values is not None and values.size == 1 else None
