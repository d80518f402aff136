"""The walks through a traced network: one forward, one backward, and the rule for which branches they follow."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TypeVar

from rfreport.geometry.shapes import Node, Nodes, is_narrow
from rfreport.geometry.steps import Edge
from rfreport.network.graph import INPUT

T = TypeVar("T")


class Follow(Enum):
    """The question that a walk asks, which decides the branches that it follows.

    But for `VALUES`, a branch that reads the whole input is left out wherever the layer has another.
    """

    FIELD = auto()  # branches that are local on every axis. A further input counts as the part of `input` under it
    SPANS = auto()  # the same, and branches that are local on some axes only, such as a broadcast strip
    FOOTPRINT = auto()  # branches that are narrow on some axis; all, for a layer that has none. Each input is an end
    VALUES = auto()  # all branches. Each input is an end


def followed(nodes: Nodes, node: Node, follow: Follow) -> list[tuple[str, Edge]]:
    """The sources of a layer that a walk goes to or comes from. A layer with no size has none."""
    if node.layer.type == INPUT and follow in (Follow.FOOTPRINT, Follow.VALUES):
        return []
    if node.narrow and len(node.step.edges) == 1:  # as most layers: its one branch is narrow, so every walk takes it
        return [(node.layer.sources[0], node.step.edges[0])]
    branches = zip(node.layer.sources, node.step.edges)
    if follow is Follow.VALUES or (follow is Follow.FOOTPRINT and not node.narrow_axes):
        return list(branches)
    if follow is Follow.FIELD and node.narrow:
        return [(source, edge) for source, edge in branches if is_narrow(nodes[source], edge)]
    if follow is Follow.FIELD:
        return [(source, edge) for source, edge in branches if edge.local and nodes[source].local]
    if follow is Follow.FOOTPRINT or node.narrow:
        return [(name, edge) for name, edge in branches if not edge.narrow_axes.isdisjoint(nodes[name].narrow_axes)]
    return [(source, edge) for source, edge in branches if not edge.local_axes.isdisjoint(nodes[source].local_axes)]


def forward(
    nodes: Nodes,
    origin: str,
    start: T,
    through: Callable[[T, Node, Edge], T],
    unite: Callable[[list[T], Node], T],
    follow: Follow,
) -> Iterator[tuple[Node, T]]:
    """Carry a value from `origin` to each later layer that it reaches, in network order.

    `through` takes a value along one edge, and `unite` joins those that arrive at a layer by several. A value is held
    only until its last reader has it.
    """
    last_reader = {source: name for name, node in nodes.items() for source in node.layer.sources}
    values = {origin: start}
    for name, node in nodes.items():
        arrived = []
        for source, edge in followed(nodes, node, follow):
            if source in values:
                arrived.append(values[source] if edge.identity else through(values[source], node, edge))
        if arrived:
            value = values[name] = arrived[0] if len(arrived) == 1 else unite(arrived, node)
            yield node, value
        for source in node.layer.sources:
            if last_reader[source] == name:
                values.pop(source, None)


def backward(
    nodes: Nodes,
    starts: dict[str, T],
    through: Callable[[T, Node, Edge], T],
    unite: Callable[[list[T], Node], T],
    follow: Follow,
    leaving: Callable[[T, Node, str], T] | None = None,
) -> Iterator[tuple[Node, T]]:
    """Carry values from some layers to each layer that they read, latest first, starting with their own.

    `through` takes a layer's value to one of its sources, and `unite` joins those that several readers send.
    `through` is not asked about an identity; `leaving` may change what a layer sends to a source by any edge.
    """
    arriving = {name: [start] for name, start in starts.items()}
    for name, node in reversed(nodes.items()):
        if name not in arriving:
            continue
        arrived = arriving.pop(name)
        value = arrived[0] if len(arrived) == 1 else unite(arrived, node)
        yield node, value
        for source, edge in followed(nodes, node, follow):
            sent = leaving(value, node, source) if leaving else value
            arriving.setdefault(source, []).append(sent if edge.identity else through(sent, node, edge))


def heads_behind(layer: str, sources: Callable[[str], tuple[str, ...]], is_local: Callable[[str], bool]) -> set[str]:
    """Walk back from an output through the layers with no local field. Every local layer met is a head."""
    heads, seen, waiting = set(), {layer}, [layer]
    while waiting:
        name = waiting.pop()
        if is_local(name):
            heads.add(name)
        else:
            waiting += [source for source in sources(name) if source not in seen]
            seen.update(sources(name))
    return heads or {layer}  # it reads nothing but inputs that are off the grid


def ancestors(nodes: Nodes, name: str) -> list[Node]:
    """A layer and all that it is computed from, sized or not, latest first."""
    wanted, found = {name}, []
    for node in reversed(nodes.values()):
        if node.layer.name in wanted:
            wanted.update(node.layer.sources)
            found.append(node)
    return found
