"""The nodes of a graph, one after the other, to the builder."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

import onnx

from rfreport import limits
from rfreport.errors import InputError, Position
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.unknowns import MOST_DIMS, unknown
from rfreport.readers.builder.values import Origin, Tensor
from rfreport.readers.model import NotUnderstoodError, too_many_layers
from rfreport.readers.onnx import elementwise, products, reductions, resizing, slicing, views, windows
from rfreport.readers.onnx.calls import Call, FileFacts, plain
from rfreport.readers.onnx.constants import MALFORMED, fixed_shape, fold, inferred
from rfreport.readers.onnx.names import scope
from rfreport.readers.onnx.values import Const, Value

HANDLERS: dict[str, Callable[[Builder, Call], Value | Sequence[Value]]] = {
    op: handler
    for module in (windows, resizing, views, slicing, elementwise, reductions, products)
    for op, handler in module.HANDLERS.items()
}
_WITH_BODIES = ("If", "Loop", "Scan", "SequenceMap")


class Walk:
    def __init__(
        self,
        builder: Builder,
        values: dict[str, Value],
        file: FileFacts,
        noted: Sequence[onnx.ValueInfoProto],
        where: Position | None,
    ) -> None:
        self.builder = builder
        self.values = values
        self._file = file
        self._where = where
        self._noted = noted  # shapes that the exporter wrote down

    def steps(self, graph: onnx.GraphProto) -> Iterator[None]:
        """Read the graph, pausing after each node."""
        for tensor in graph.initializer:
            self.values[tensor.name] = Const.of_weight(tensor.name, tuple(tensor.dims), tensor.data_type, tensor)
        for sparse in graph.sparse_initializer:
            name = sparse.values.name
            self.values[name] = Const.of_weight(name, tuple(sparse.dims), sparse.values.data_type)
        for node in graph.node:
            op, names = plain(node)
            if op in _WITH_BODIES:
                names += [name for name in _names_inside(node) if name in self.values]
            call = Call(node, op, [self.value(name) if name else None for name in names], self._file)
            if branch := _branch_taken(call):
                yield from self.steps(branch)
                outputs: Sequence[Value] = [self.value(output.name) for output in branch.output]
            else:
                if call.tensors:
                    self.builder.origin = Origin(
                        node.op_type, str(node.name), scope(node, self._file.converted), self._where
                    )
                outputs = self._outputs(call) if node.output else []
            self.values.update(zip(node.output, outputs))
            if len(self.builder.layers) > 5 * limits.LAYERS:
                raise too_many_layers()
            yield

    def value(self, name: str) -> Value:
        if name not in self.values:
            raise InputError(f"`{name}` is used before anything makes it, so the graph is not valid; export it again")
        return self.values[name]

    def _outputs(self, call: Call) -> Sequence[Value]:
        try:
            if not call.tensors and call.op not in views.SHAPE_READERS:
                return fold(call)
            if call.op not in HANDLERS:
                raise NotUnderstoodError
            result = HANDLERS[call.op](self.builder, call)
            outputs = [result] if isinstance(result, Const | Tensor) else result
            if len(outputs) < len(call.node.output) and any(call.node.output[len(outputs) :]):
                outputs = [*outputs, *self._unknown(call, "only its first output is understood")[len(outputs) :]]
            maps = [output for output in outputs if isinstance(output, Tensor)]
            if any(len(x.layout) > MOST_DIMS for x in maps):
                raise NotUnderstoodError(f"its output has over {MOST_DIMS} dimensions")
            if any(it.guessed for it in call.constants) and any(x.layer.size_known for x in maps):
                raise NotUnderstoodError("it depends on the size of a layer that is not known")
        except NotUnderstoodError as error:
            return self._unknown(call, str(error))
        except InputError as error:
            return self._unknown(call, error.message, valid=False)
        except MALFORMED:
            return self._unknown(call, "its inputs or attributes are not as ONNX defines them", valid=False)
        return outputs

    def _unknown(self, call: Call, reason: str, valid: bool = True) -> list[Value]:
        if not call.tensors:
            return [Const(None, onnx.TensorProto.FLOAT, name) for name in call.node.output]
        outputs: list[Value] = []
        shapes = [shape for shape, _ in inferred(call)] if valid else []
        for name, shape in zip_longest(call.node.output, shapes):
            shape = shape or next((fixed_shape(it.type.tensor_type) for it in self._noted if it.name == name), None)
            output = unknown(self.builder, call.tensors, shape, reason)
            if self._file.parameters is not None and not outputs:
                output.layer.weights = {k: n for value in call.constants for k, n in call.weights(value).items()}
            outputs.append(output)
        return outputs


def _branch_taken(call: Call) -> onnx.GraphProto | None:
    condition = call.input(0) if call.op == "If" else None
    if not isinstance(condition, Const) or condition.data is None:
        return None
    wanted = "then_branch" if condition.data.any() else "else_branch"
    return next((attribute.g for attribute in call.node.attribute if attribute.name == wanted), None)


def _names_inside(node: onnx.NodeProto) -> Iterator[str]:
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from inner.input
            yield from _names_inside(inner)
