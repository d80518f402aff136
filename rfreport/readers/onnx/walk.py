"""The nodes of a graph, one after the other, to the builder."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import zip_longest

import numpy as np
import onnx
from msgspec.structs import replace

from rfreport import limits
from rfreport.errors import InputError, Position
from rfreport.network.base import Size
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.unknowns import MOST_DIMS, opaque, unknown
from rfreport.readers.builder.values import Constant, Origin, Tensor
from rfreport.readers.model import NotUnderstoodError, too_many_layers
from rfreport.readers.onnx import (
    boxes,
    elementwise,
    products,
    reductions,
    resizing,
    sampling,
    scattering,
    signals,
    slicing,
    views,
    windows,
)
from rfreport.readers.onnx.calls import Call, FileFacts
from rfreport.readers.onnx.constants import MALFORMED, fixed_shape, fold, inferred
from rfreport.readers.onnx.costs import macs_of
from rfreport.readers.onnx.names import scope
from rfreport.readers.onnx.nodes import all_nodes, names_read, subgraphs
from rfreport.readers.onnx.operators import objection, plain
from rfreport.readers.onnx.values import COMPUTED, Const, Value

Handler = Callable[[Builder, Call], Value | Sequence[Value]]
HANDLERS: dict[str, Handler] = {
    op: handler
    for module in (windows, resizing, views, slicing, scattering, elementwise, reductions, products, signals, sampling)
    for op, handler in module.HANDLERS.items()
}
_AFTER_UNKNOWN = "it depends on the size of a layer that is not known"
_DROP_A_DIMENSION = {"Squeeze", "Identity", "Constant"}  # the branches by which PyTorch exports `squeeze`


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
            self._store(tensor.name, tuple(tensor.dims[:]), tensor.data_type, tensor)
        for sparse in graph.sparse_initializer:
            self._store(sparse.values.name, tuple(sparse.dims), sparse.values.data_type)
        for node in graph.node:
            call, reason = self._call(node)
            names = node.output[:]  # protobuf's own lists are slow to go through
            if call.op == "If" and (branch := _branch_taken(call)):
                yield from self.steps(branch)
                outputs: Sequence[Value] = [self._from_branch(call, output.name) for output in branch.output]
            else:
                if call.tensors:
                    self._enter(node)
                outputs = self._outputs(call, reason) if names else []
            self.values.update(zip(names, outputs))
            if len(self.builder.layers) > 5 * limits.LAYERS:
                raise too_many_layers()
            yield

    def _store(self, name: str, dims: Size, element_type: int, content: onnx.TensorProto | None = None) -> None:
        weight = Const.of_weight(name, dims, element_type, content)
        if name in self.values:  # the branches of different nodes may use one name for weights of their own
            weight.source = f"{name}@{len(self.builder.layers)}"
        self.values[name] = weight

    def _enter(self, node: onnx.NodeProto) -> None:
        self.builder.origin = Origin(node.op_type, str(node.name), scope(node, self._file.converted), self._where)

    def _call(self, node: onnx.NodeProto) -> tuple[Call, str | None]:
        """With the reason why it is unknown, if the table of ops does not account for it."""
        reason = objection(node, self._file.opsets.of(node))
        op, names = plain(node)
        if len(names) < len(node.input):
            coding = set(node.input) - {"", *names}
            if any(isinstance(self.value(name), Tensor) for name in coding):
                reason = "its scales are computed from the input"
        if reason is not None:
            op, names = "", list(node.input)
        if op in ("", "If"):  # what branches and bodies read from outside are inputs too
            names += [name for name in names_read(node)[len(node.input) :] if name in self.values]
        return Call(node, op, [self.value(name) if name else None for name in names], self._file), reason

    def _from_branch(self, call: Call, name: str) -> Value:
        """An output of an `If`. A branch that the size chose may not be the one taken at another size."""
        value, condition = self.value(name), call.weight(0)
        if not (condition.follows_size or condition.guessed):
            return value
        ops = {node.op_type for branch in subgraphs(call.node) for node in all_nodes(branch.node)}
        if "Squeeze" in ops and ops <= _DROP_A_DIMENSION:
            return value
        if isinstance(value, Const):
            value = copy(value)
            value.tags = None if value.data is None else np.full(value.shape, COMPUTED)
            value.from_size, value.guessed = True, value.guessed or condition.guessed
            return value
        self._enter(call.node)
        if condition.guessed:
            return unknown(self.builder, [value], value.shape, _AFTER_UNKNOWN)
        layer = self.builder.add("identity", [value.layer])
        layer.fixed_for_size = "choice of a branch"
        return replace(value, layer=layer)

    def value(self, name: str) -> Value:
        if name not in self.values:
            raise InputError(f"`{name}` is used before anything makes it, so the graph is not valid; export it again")
        return self.values[name]

    def _outputs(self, call: Call, reason: str | None) -> Sequence[Value]:
        if boxes.is_on_boxes(call):
            return boxes.on_boxes(self.builder, call)
        handler = _handler_of(call)
        if reason or (call.tensors and not handler):
            return self._unknown(call, reason or "", sized=not reason and _has_plain_size(call))
        try:
            if _reads_no_pixels(call):
                return fold(call)
            result = self._handled(call, handler or HANDLERS[call.op])
            outputs = [result] if isinstance(result, Value) else result
            if any(call.node.output[len(outputs) :]):
                outputs = [*outputs, *self._unknown(call, "only its first output is understood")[len(outputs) :]]
            for output in outputs:
                if isinstance(output, Tensor):
                    _check_output(call, output)
        except NotUnderstoodError as error:
            return self._unknown(call, str(error), sized=_has_plain_size(call))
        except InputError as error:
            return self._unknown(call, error.message, valid=False)
        except MALFORMED:
            return self._unknown(call, "its inputs or attributes are not as ONNX defines them", valid=False)
        return outputs

    def _handled(self, call: Call, handler: Handler) -> Value | Sequence[Value]:
        if not (call.get("channels_last") or call.node.op_type == "NhwcMaxPool"):
            return handler(self.builder, call)
        rank = call.x.rank
        x = movement.transpose(self.builder, call.x, [0, rank - 1, *range(1, rank - 1)])
        result = HANDLERS[call.op](self.builder, Call(call.node, call.op, [x, *call.inputs[1:]], call.file))
        y = result[0] if isinstance(result, Sequence) else result
        assert isinstance(y, Tensor)
        return movement.transpose(self.builder, y, [0, *range(2, rank), 1])

    def _unknown(self, call: Call, reason: str, valid: bool = True, sized: bool = False) -> list[Value]:
        """With `sized`, the shapes that ONNX's rules or the file give are trusted."""
        if not call.tensors:
            return [Const(None, onnx.TensorProto.FLOAT, name) for name in call.node.output]
        maps_first = sorted(call.tensors, key=lambda x: not x.layer.on_grid)  # the output is taken to be like the first
        outputs: list[Value] = []
        shapes = [shape for shape, _ in inferred(call)] if valid else []
        for name, shape in zip_longest(call.node.output, shapes):
            shape = shape or next((fixed_shape(it.type.tensor_type) for it in self._noted if it.name == name), None)
            if sized and shape is not None:
                others = [Constant(()) for it in call.constants if it.stored]  # which may be weights
                macs = 0 if outputs else macs_of(call, shape)
                outputs.append(opaque(self.builder, [*maps_first, *others], shape, macs, reason))
            else:
                outputs.append(unknown(self.builder, maps_first, shape, reason))
        return outputs


def _check_output(call: Call, output: Tensor) -> None:
    if len(output.layout) > MOST_DIMS:
        raise NotUnderstoodError(f"its output has over {MOST_DIMS} dimensions")
    for constant in call.constants:
        if constant.guessed and output.layer.size_known:
            raise NotUnderstoodError(_AFTER_UNKNOWN)


def _handler_of(call: Call) -> Handler | None:
    if call.op in sampling.BY_COMPUTED_INDICES and isinstance(call.input(1), Tensor):
        return sampling.BY_COMPUTED_INDICES[call.op]
    return HANDLERS.get(call.op)


def _has_plain_size(call: Call) -> bool:
    """Runtimes dispute some sizes of windows and resizings, and a setting may have been made for another size."""
    if any(it.guessed or it.dims is None for it in call.constants):
        return False
    if call.op in windows.HANDLERS:
        return len(call.tensors) > 1 and "SAME" not in call.get("auto_pad", "")
    return call.op not in (*resizing.HANDLERS, "Reshape", "Split")


def _reads_no_pixels(call: Call) -> bool:
    if call.op == "CastLike":
        return isinstance(call.input(0), Const)
    return not call.tensors and call.op not in views.SHAPE_READERS


def _branch_taken(call: Call) -> onnx.GraphProto | None:
    condition = call.input(0)
    if not isinstance(condition, Const) or condition.data is None:
        return None
    wanted = "then_branch" if condition.data.any() else "else_branch"
    return next((attribute.g for attribute in call.node.attribute if attribute.name == wanted), None)
