"""Looking at the nodes of a graph, and at the graphs inside them."""

from collections.abc import Iterator, Sequence

import onnx

from rfreport.readers.onnx.operators import STANDARD_DOMAINS

_OPSET_NOTE = "rfreport.opset"


class Opsets:
    """The version of each domain that a model or a function uses."""

    def __init__(self, imports: Sequence[onnx.OperatorSetIdProto]) -> None:
        self._versions = {"" if it.domain in STANDARD_DOMAINS else it.domain: it.version for it in imports}
        self.standard = self._versions.get("", 0)

    def of(self, node: onnx.NodeProto) -> int:
        for note in node.metadata_props:
            if note.key == _OPSET_NOTE:
                return int(note.value)
        return self.standard if node.domain in STANDARD_DOMAINS else self._versions.get(node.domain, 1)

    def note_on(self, node: onnx.NodeProto) -> None:
        """Let a node keep its version when it moves to a graph with other opsets."""
        node.metadata_props.add(key=_OPSET_NOTE, value=str(self.of(node)))


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH)


def all_nodes(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """With those of the branches and loop bodies, each before the node that holds it."""
    for node in nodes:
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)
        yield node


def names_read(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and all that its branches or its body read, which may lie outside them."""
    names = list(node.input)
    for graph in subgraphs(node):
        names += [output.name for output in graph.output]
        names += [name for inner in graph.node for name in names_read(inner)]
    return names


def replace_nodes(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto]) -> None:
    kept = onnx.GraphProto(node=nodes)  # a copy, since `nodes` may be the graph's own
    del graph.node[:]
    graph.node.extend(kept.node)
