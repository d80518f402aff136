"""A node with its inputs looked up."""

from pathlib import Path
from typing import Any, NamedTuple

import onnx

from rfreport.readers.builder.values import AxisLength, Constant, NumberSource, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.masks import all_values
from rfreport.readers.onnx.nodes import Opsets
from rfreport.readers.onnx.operators import value_of
from rfreport.readers.onnx.values import LITERAL, Const, Value
from rfreport.readers.onnx.weights import learned_parts, sharing_name


class FileFacts(NamedTuple):
    """What the nodes of a file share, in one reading of it."""

    opsets: Opsets
    producer: str
    lengths: list[AxisLength]  # what each positive tag stands for, from 1
    path: Path | None = None

    @property
    def converted(self) -> bool:
        """Whether one of TensorFlow's converters wrote the file."""
        return self.producer.startswith(("tf2onnx", "keras2onnx", "tflite2onnx"))


class Call:
    def __init__(self, node: onnx.NodeProto, op: str, inputs: list[Value | None], file: FileFacts) -> None:
        self.node = node
        self.op = op
        self.inputs = inputs
        self.file = file
        self.tensors: list[Tensor] = []
        self.constants: list[Const] = []
        for value in inputs:
            if isinstance(value, Tensor):
                self.tensors.append(value)
            elif value is not None:
                self.constants.append(value)
        self._attributes = {attribute.name: attribute for attribute in node.attribute[:]}

    @property
    def opset(self) -> int:
        return self.file.opsets.of(self.node)

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self._attributes:
            return default
        return value_of(self._attributes[name])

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

    def number_sources(self, name: str, place: int) -> list[NumberSource]:
        sources: list[NumberSource] = []
        for tag in self.origins(name, place):
            if tag > 0:
                sources.append(self.file.lengths[tag - 1])
            else:
                sources.append("written" if tag == LITERAL else "computed")
        return sources

    def operands(self, learned: bool = True) -> list[Operand]:
        """All inputs, for the builder. Without `learned`, no constant among them counts as a weight."""
        operands = [self.constant(it) if isinstance(it, Const) else it for it in self.inputs if it]
        for operand in operands:
            if not learned and isinstance(operand, Constant):
                operand.weights = {}
        return operands

    def constant(self, value: Const, certain: bool = False) -> Constant:
        """For the builder. A file does not say what is learned, but a kernel or a bias is `certain` to be."""
        return self._constant(value, self.weights(value, certain))

    def kernel_and_bias(self, kernel: Const, bias: Const | None) -> tuple[Constant, Constant | None]:
        main = self.constant(kernel, certain=True)
        if bias is None:
            return main, None
        # A bias is shared only where its kernel is.
        return main, self._constant(bias, {f"{name}+{bias.source}": bias.count for name in main.weights})

    def _constant(self, value: Const, weights: dict[str, int]) -> Constant:
        names = value.source, *value.stored
        return Constant(value.shape, weights, lambda: value.data, names, lambda: all_values(value, self.file.path))

    def weights(self, value: Const, certain: bool = False) -> dict[str, int]:
        """The learned tensors behind a constant, each with its count."""
        learned = [value] if certain else learned_parts(value)
        return {sharing_name(it, self.node.output[0]): it.count for it in learned}


def place_in(axis: int, rank: int) -> int:
    """An `axis` attribute, counted from the front."""
    return range(rank)[axis]
