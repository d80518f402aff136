"""Looking at the nodes of a graph, and at the graphs inside them."""

from collections.abc import Iterator, Sequence

import onnx

from rfreport.readers.onnx.operators import STANDARD_DOMAINS

_OPSET_NOTE = "inlined from opset "
_WITH_BODIES = ("If", "Loop", "Scan", "SequenceMap")


class Opsets:
    """The version of each domain that a model or a function uses."""

    def __init__(self, imports: Sequence[onnx.OperatorSetIdProto]) -> None:
        self._versions = {"" if it.domain in STANDARD_DOMAINS else it.domain: it.version for it in imports}
        self.standard = self._versions.get("", 0)

    def of(self, node: onnx.NodeProto) -> int:
        if (note := str(node.doc_string)).startswith(_OPSET_NOTE):
            return int(note.removeprefix(_OPSET_NOTE))
        return self.standard if node.domain in STANDARD_DOMAINS else self._versions.get(node.domain, 1)

    def note_on(self, node: onnx.NodeProto) -> None:
        """Let a node keep its version when it moves to a graph with other opsets."""
        node.doc_string = f"{_OPSET_NOTE}{self.of(node)}"


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    if node.op_type not in _WITH_BODIES and not node.domain:
        return []
    return [attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH]


def all_nodes(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """With those of the branches and loop bodies, each before the node that holds it."""
    for node in nodes:
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)
        yield node


def names_read(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and all that its branches or its body read, which may lie outside them."""
    names = node.input[:]
    for graph in subgraphs(node):
        names += [output.name for output in graph.output]
        names += [name for inner in graph.node for name in names_read(inner)]
    return names


def replace_nodes(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto]) -> None:
    kept = onnx.GraphProto(node=nodes)  # a copy, since `nodes` may be the graph's own
    del graph.node[:]
    graph.node.extend(kept.node)
