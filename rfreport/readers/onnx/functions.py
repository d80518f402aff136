"""A model's own functions, inlined.

`onnx.inliner` will not do: it drops an attribute's default, which may be a stride, and passes over a function whose
opsets are not the model's.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

import onnx

from rfreport import limits
from rfreport.errors import InputError
from rfreport.readers.onnx.nodes import Opsets, all_nodes, replace_nodes, subgraphs

_MOST_NODES = 10 * limits.LAYERS
_Key = tuple[str, str, str]  # domain, name and overload


def inline_functions(model: onnx.ModelProto) -> None:
    functions = {(it.domain, it.name, it.overload): it for it in model.functions}
    _check_size(model.graph, functions)
    if functions:
        replace_nodes(model.graph, list(_Inliner(functions, model.opset_import).inlined(model.graph.node)))
        del model.functions[:]


def _called(node: onnx.NodeProto) -> _Key:
    return node.domain, node.op_type, node.overload


def _check_size(graph: onnx.GraphProto, functions: Mapping[_Key, onnx.FunctionProto]) -> None:
    """Functions that call each other multiply, so the nodes are counted before any is made."""
    sizes = dict.fromkeys(functions, 0)

    def size_of(nodes: Sequence[onnx.NodeProto]) -> int:
        return sum(1 + sizes.get(_called(node), 0) for node in all_nodes(nodes)) if sizes else len(nodes)

    settled = False
    for _ in range(limits.NESTING):
        deeper = {key: size_of(function.node) for key, function in functions.items()}
        if settled := deeper == sizes:
            break
        sizes = deeper
    if size_of(graph.node) > _MOST_NODES:
        raise InputError(f"the graph has over {_MOST_NODES:,} nodes, which is the limit")
    if not settled:
        raise InputError(f"the model's functions call themselves, or nest over {limits.NESTING} deep, the limit")


class _Inliner:
    def __init__(self, functions: Mapping[_Key, onnx.FunctionProto], imports: Sequence[onnx.OperatorSetIdProto]):
        self._functions = functions
        self._imports = imports
        self._calls = count(1)

    def inlined(self, nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
        for node in nodes:
            if function := self._functions.get(_called(node)):
                yield from self.inlined(self._body(function, node))
                continue
            for graph in subgraphs(node):
                replace_nodes(graph, list(self.inlined(graph.node)))
            yield node

    def _body(self, function: onnx.FunctionProto, call: onnx.NodeProto) -> list[onnx.NodeProto]:
        """A copy of a function's nodes, with the call's inputs and attributes, and names of their own."""
        suffix = f"__{next(self._calls)}"
        given = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
        names = dict.fromkeys(["", *function.input], "") | dict(zip(function.input, call.input))
        body = onnx.GraphProto(node=function.node)
        for node in body.node:
            if node.op_type == "Constant" and not any(attribute.ref_attr_name for attribute in node.attribute):
                # Every call has the same weights.
                names |= {name: f"{name} of {':'.join(_called(call))}" for name in node.output}

        def renamed(name: str) -> str:
            return names.get(name, name + suffix)

        opsets = Opsets([*self._imports, *function.opset_import])
        for node in all_nodes(body.node):
            node.name = node.name and node.name + suffix
            node.input[:], node.output[:] = map(renamed, node.input[:]), map(renamed, node.output[:])
            for graph in subgraphs(node):
                for info in (*graph.input, *graph.output):
                    info.name = renamed(info.name)
                for tensor in graph.initializer:
                    tensor.name = renamed(tensor.name)
            opsets.note_on(node)
        for node in list(all_nodes(body.node)):
            _fill_in(node, given)
        results = zip(function.output, call.output)
        ends = [onnx.helper.make_node("Identity", [renamed(inner)], [outer]) for inner, outer in results if outer]
        return [*body.node, *ends]


def _fill_in(node: onnx.NodeProto, given: Mapping[str, onnx.AttributeProto]) -> None:
    """Replace each attribute that refers to one of the function's; if that has no value, it is left out."""
    for place in reversed(range(len(node.attribute))):
        attribute = node.attribute[place]
        if attribute.ref_attr_name in given:
            name = attribute.name
            attribute.CopyFrom(given[attribute.ref_attr_name])
            attribute.name = name
        elif attribute.ref_attr_name:
            del node.attribute[place]
