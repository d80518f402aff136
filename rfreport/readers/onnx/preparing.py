"""A model's graph as the reader wants it: functions inlined, fused ops taken apart, each node after what it reads."""

from heapq import heapify, heappop, heappush

import onnx

from rfreport.errors import InputError
from rfreport.readers.onnx.functions import inline_functions
from rfreport.readers.onnx.fused import taken_apart
from rfreport.readers.onnx.nodes import Opsets, names_read, replace_nodes, subgraphs


def prepare(model: onnx.ModelProto) -> None:
    opsets = Opsets(model.opset_import)
    if not opsets.standard:
        raise InputError("the model names no ONNX opset, so it may be cut short; export or copy it again")
    inline_functions(model)
    _tidy(model.graph, opsets)


def _tidy(graph: onnx.GraphProto, opsets: Opsets) -> None:
    nodes: list[onnx.NodeProto] = []
    changed = False
    for node in graph.node:
        for inner in subgraphs(node):
            _tidy(inner, opsets)
        parts = taken_apart(node, opsets.of(node)) if node.domain else []
        nodes += parts or [node]
        changed = changed or bool(parts)
    if not _is_in_order(nodes):
        nodes, changed = [nodes[place] for place in _in_order(nodes)], True
    if changed:
        replace_nodes(graph, nodes)


def _is_in_order(nodes: list[onnx.NodeProto]) -> bool:
    made_later: set[str] = set()
    for node in reversed(nodes):
        made_later.update(node.output[:])
        if any(made_later.intersection(names_read(node))):  # an empty name stands for no tensor
            return False
    return True


def _in_order(nodes: list[onnx.NodeProto]) -> list[int]:
    """The nodes' places, as listed but that each waits for those that it reads. Any in a cycle come last.

    The spec asks for this order. ONNX Runtime does not, and its float16 converter writes files without it.
    """
    makers = {name: place for place in reversed(range(len(nodes))) for name in nodes[place].output if name}
    awaited = [{makers[name] for name in names_read(node) if name in makers} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for place, sources in enumerate(awaited):
        for source in sources:
            readers[source].append(place)
    ready = [place for place, sources in enumerate(awaited) if not sources]
    heapify(ready)
    order = []
    while ready:
        order.append(place := heappop(ready))
        for reader in readers[place]:
            awaited[reader].remove(place)
            if not awaited[reader]:
                heappush(ready, reader)
    return order + [place for place, sources in enumerate(awaited) if sources]
