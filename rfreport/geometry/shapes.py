"""Shapes and costs of every layer at one input size."""

from operator import attrgetter

from msgspec import Struct

from rfreport.geometry.context import BOUNDED, Paths, context_words, every_side, extended
from rfreport.geometry.steps import Edge, Step, apply
from rfreport.network.base import Shape, Size
from rfreport.network.graph import INPUT, Layer, Network
from rfreport.network.ops import Pointwise


class Node(Struct, frozen=True):
    """A layer at one input size."""

    layer: Layer
    step: Step
    local: bool  # has a local field, or may have one where its size is unknown
    paths: Paths | None  # from the input; None where they are not known
    blocked_by: str | None  # the layer, this or an earlier one, that left its size unknown
    local_axes: frozenset[int] = frozenset()  # those on which some branch keeps its place, as a strip does on one
    narrow_axes: frozenset[int] = frozenset()  # those on which some branch reads less than the whole input
    narrow: bool = False  # some local branch does not read the whole input

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def size(self) -> Size | None:
        return self.step.shape.size

    @property
    def channels(self) -> int | None:
        return self.step.shape.channels

    @property
    def global_context(self) -> bool | None:
        return None if self.paths is None else any(self.paths)

    @property
    def context(self) -> str | None:
        """Which context has no bound; empty if none."""
        return None if self.paths is None else context_words(self.paths, len(self.size or ()))


Nodes = dict[str, Node]  # in network order, starting with the input
_INPUT_LAYER = Layer(INPUT, INPUT, (), Pointwise())
_context_of = attrgetter("local", "paths", "local_axes", "narrow_axes", "narrow")


def run(network: Network, size: Size) -> Nodes:
    axes, step = frozenset(range(len(size))), Step(Shape(size, network.channels), (), 0, 0)
    nodes = {INPUT: Node(_INPUT_LAYER, step, True, BOUNDED, None, axes, axes, True)}
    for layer in network.layers:
        if len(layer.sources) == 1 and not layer.like:  # as most layers, for which this is twice as fast
            first = nodes[layer.sources[0]]
            needed, step, are_alike = [first], apply(layer.op, (first.step.shape,)), True
        else:
            first, *_ = needed = [nodes[name] for name in layer.needs]
            step = apply(layer.op, tuple([node.step.shape for node in needed]))
            are_alike = len(set(map(_context_of, needed))) == 1
        if step.keeps_context and are_alike:
            nodes[layer.name] = Node(
                layer, step, first.local, first.paths, None, first.local_axes, first.narrow_axes, first.narrow
            )
        elif step.edges:
            nodes[layer.name] = _sized(layer, step, needed)
        else:
            local = layer.op.local and any(nodes[name].local for name in layer.sources)
            blocker = layer.name if step.misfit else next(node.blocked_by for node in needed if node.blocked_by)
            nodes[layer.name] = Node(layer, step, local, None, blocker)
    return nodes


def _sized(layer: Layer, step: Step, sources: list[Node]) -> Node:
    edges = step.edges
    statistics = every_side(len(edges[0].maps)) if layer.op.global_statistics else 0
    local = narrow = False
    local_axes: frozenset[int] = frozenset()
    narrow_axes: frozenset[int] = frozenset()
    paths: Paths | None = frozenset()
    for source, edge in zip(sources, edges):
        local = local or (source.local and edge.local)
        narrow = narrow or is_narrow(source, edge)
        local_axes |= source.local_axes & edge.local_axes
        narrow_axes |= source.narrow_axes & edge.narrow_axes
        if paths is None or source.paths is None:
            paths = None
        elif not edge.detached:
            paths |= extended(source.paths, edge.opened | statistics)
    return Node(layer, step, local, paths, None, local_axes, narrow_axes, narrow)


def is_narrow(source: Node, edge: Edge) -> bool:
    """Whether a branch is local, and does not read the whole input."""
    return source.narrow and edge.local and not edge.narrow_axes.isdisjoint(source.narrow_axes)
