"""The nodes of a graph, one after the other, to rows."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from math import prod

import onnx

from rfreport import limits
from rfreport.errors import InputError
from rfreport.network.base import Size
from rfreport.readers.model import NotUnderstoodError, too_many_layers
from rfreport.readers.onnx import elementwise, layouts, products, reductions, resizing, slicing, views, windows
from rfreport.readers.onnx.calls import Call, plain
from rfreport.readers.onnx.constants import MALFORMED, fixed_shape, fold, inferred
from rfreport.readers.onnx.layouts import Factor, Layout
from rfreport.readers.onnx.rows import Rows
from rfreport.readers.onnx.values import Const, Tensor, Value

HANDLERS: dict[str, Callable[[Rows, Call], Value | Sequence[Value]]] = {
    op: handler
    for module in (windows, resizing, views, slicing, elementwise, reductions, products)
    for op, handler in module.HANDLERS.items()
}
_WITH_BODIES = ("If", "Loop", "Scan", "SequenceMap")
_MOST_DIMS = 16


class Walk:
    def __init__(self, rows: Rows, values: dict[str, Value], opset: int, noted: Sequence[onnx.ValueInfoProto]) -> None:
        self.rows = rows
        self.values = values
        self._opset = opset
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
            call = Call(node, op, [self.value(name) if name else None for name in names], self._opset)
            if branch := _branch_taken(call):
                yield from self.steps(branch)
                outputs: Sequence[Value] = [self.value(output.name) for output in branch.output]
            else:
                self.rows.node = node
                outputs = self._outputs(call) if node.output else []
            self.values.update(zip(node.output, outputs))
            if len(self.rows.rows) > 5 * limits.LAYERS:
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
            result = HANDLERS[call.op](self.rows, call)
            outputs = [result] if isinstance(result, Const | Tensor) else result
            if len(outputs) < len(call.node.output) and any(call.node.output[len(outputs) :]):
                outputs = [*outputs, *self._unknown(call, "only its first output is understood")[len(outputs) :]]
            maps = [output for output in outputs if isinstance(output, Tensor)]
            if any(len(x.layout) > _MOST_DIMS for x in maps):
                raise NotUnderstoodError(f"its output has over {_MOST_DIMS} dimensions")
            if any(it.guessed for it in call.constants) and any(x.row.size_known for x in maps):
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
        first, outputs = call.tensors[0], list[Value]()
        shapes = [shape for shape, _ in inferred(call)] if valid else []
        for name, shape in zip_longest(call.node.output, shapes):
            shape = shape or next((fixed_shape(it.type.tensor_type) for it in self._noted if it.name == name), None)
            usable = shape is not None and len(shape) <= _MOST_DIMS and 0 < prod(shape) <= limits.MAP_CHANNELS
            layout = self._guess(first, shape) if usable and shape is not None else first.layout
            output = self.rows.unknown([x.row for x in call.tensors], layout, reason)
            output.row.size_known &= usable
            if self.rows.parameters is not None and not outputs:
                output.row.weights = {k: n for value in call.constants for k, n in self.rows.learned(value).items()}
            outputs.append(output)
        return outputs

    def _guess(self, x: Tensor, shape: Size) -> Layout:
        """The likely layout of an unknown op's output: that of its input."""
        rows, dims = self.rows, []
        for dim, old, new in zip(x.layout, x.shape, shape):
            axis = layouts.whole_axis(dim, x.row.size)
            if old == new or axis is not None:
                dims.append(dim if old == new or axis is None else (Factor(axis, new),))
            elif layouts.only_channels(dim):
                dims.append(layouts.channel_dim(new))
        if len(dims) == len(shape) == len(x.layout) and not x.row.scrambled:
            return tuple(dims)
        if len(shape) == rows.dims + 2:
            return layouts.channels_first(shape[0], shape[1], shape[2:])
        return layouts.vector(shape, rows.batch)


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
