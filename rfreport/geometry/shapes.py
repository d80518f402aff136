"""Shapes and costs of every layer at one input size."""

from msgspec import Struct

from rfreport.geometry.steps import Step, apply
from rfreport.network.base import Shape, Size
from rfreport.network.graph import INPUT, Layer, Network
from rfreport.network.ops import Pointwise


class Node(Struct, frozen=True):
    """A layer at one input size."""

    layer: Layer
    step: Step
    local: bool  # has a local field, or may have one where its size is unknown
    global_context: bool | None
    blocked_by: str | None  # the layer, this or an earlier one, that left its size unknown
    local_axes: frozenset[int] = frozenset()  # those on which some branch keeps its place, as a strip does on one

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def size(self) -> Size | None:
        return self.step.shape.size

    @property
    def channels(self) -> int | None:
        return self.step.shape.channels


Nodes = dict[str, Node]  # in network order, starting with the input
_INPUT_LAYER = Layer(INPUT, INPUT, (), Pointwise())


def run(network: Network, size: Size) -> Nodes:
    every_axis = frozenset(range(len(size)))
    nodes = {INPUT: Node(_INPUT_LAYER, Step(Shape(size, network.channels), (), 0, 0), True, False, None, every_axis)}
    for layer in network.layers:
        needed = [nodes[name] for name in layer.needs]
        step = apply(layer.op, tuple([node.step.shape for node in needed]))
        if step.edges:
            local, context = False, layer.op.global_statistics
            for source, edge in zip(needed, step.edges):
                local = local or (source.local and edge.local)
                context = context or any(map(any, edge.unbounded)) or bool(source.global_context)
            axes = every_axis
            if not local:
                kept = [source.local_axes & edge.local_axes for source, edge in zip(needed, step.edges)]
                axes = frozenset().union(*kept)
            nodes[layer.name] = Node(layer, step, local, context, None, axes)
        else:
            local = layer.op.local and any(nodes[name].local for name in layer.sources)
            blocker = layer.name if step.misfit else next(node.blocked_by for node in needed if node.blocked_by)
            nodes[layer.name] = Node(layer, step, local, None, blocker)
    return nodes
