"""What a footprint's pixels do not say: whether they are only a bound, and which layers bring context or windows."""

from collections.abc import Hashable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from rfreport.geometry.fields import upper_bounds
from rfreport.geometry.shapes import Node, Nodes
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import Follow, followed
from rfreport.network.attention import Blocks
from rfreport.network.graph import INPUT

_PICKS = "takes only some channels, and they read different parts of the input"


class Doubt(NamedTuple):
    layer: str
    reason: str  # in words that continue the layer's name


class WindowedLayer(NamedTuple):
    layer: str
    maps: tuple[Blocks | None, ...]  # None for an axis that is not cut into windows


class Caveats(NamedTuple):
    doubt: Doubt | None = None  # the first layer that makes the footprint an upper bound
    context_doubt: Doubt | None = None  # the same on any branch, even one that reads the whole input
    openers: int = 0  # the layers that bring context with no bound: a bit for each, by its place in the network
    windows: WindowedLayer | None = None  # the last layer that attends within windows


def caveats_on(trace: Trace, layer: str, origin: str = INPUT) -> Caveats:
    """Those of a layer's footprints on an input, or on an earlier layer."""
    return trace.cached(_of_every_layer, origin).get(layer, Caveats())


def _of_every_layer(trace: Trace, origin: str) -> dict[str, Caveats]:
    nodes = trace.nodes
    picks_channels = any(node.layer.op.channel_use in ("picks", None) for node in trace.layers)
    bounded = upper_bounds(nodes, _wirings(nodes)) if picks_channels else set()
    found = {origin: Caveats()}
    for place, (name, node) in enumerate(nodes.items()):
        sources = [
            source for source, edge in followed(nodes, node, Follow.VALUES) if source in found and not edge.detached
        ]
        if not sources:
            continue
        doubt, windows, opens = _own_doubt(node, name in bounded), _own_windows(node), _opens(nodes, node)
        if len(node.step.edges) == 1 and not (doubt or windows or opens):  # as most layers
            found[name] = found[sources[0]]
            continue
        direct = [found[source] for source, _ in followed(nodes, node, Follow.FOOTPRINT) if source in found]
        earlier_windows = [it.windows for it in direct if it.windows]
        found[name] = Caveats(
            doubt=next((it.doubt for it in direct if it.doubt), doubt),
            context_doubt=next(filter(None, (found[source].context_doubt for source in sources)), doubt),
            openers=reduce(or_, (found[source].openers for source in sources), opens << place),
            windows=windows or max(earlier_windows, key=lambda it: trace.order[it.layer], default=None),
        )
    return found


def opener_names(trace: Trace, own: Caveats) -> Iterator[str]:
    """In network order."""
    bits = own.openers
    while bits:
        yield trace.layers[(bits & -bits).bit_length() - 2].name
        bits &= bits - 1


def _wirings(nodes: Nodes) -> dict[str, int]:
    """A number for each layer. Layers with the same one read the same pixels, which equal fields do not promise."""
    numbers: dict[Hashable, int] = {}
    wirings: dict[str, int] = {}
    for name, node in nodes.items():
        branches = {
            wirings[source] if edge.identity else numbers.setdefault((wirings[source], edge), len(numbers))
            for source, edge in followed(nodes, node, Follow.FOOTPRINT)
        }
        wirings[name] = (
            min(branches) if len(branches) == 1 else numbers.setdefault(frozenset(branches) or name, len(numbers))
        )
    return wirings


def _own_doubt(node: Node, is_bounded: bool) -> Doubt | None:
    op = node.layer.op
    if op.doubt:
        return Doubt(node.name, op.doubt)
    return Doubt(node.name, _PICKS) if is_bounded and op.channel_use in ("picks", None) else None


def _opens(nodes: Nodes, node: Node) -> bool:
    """Whether it reads on to the end of an axis. Handing out a value that is pooled already does not count."""
    return node.layer.op.global_statistics or any(
        edge.opened and any(any(edge.maps[axis].unbounded) for axis in nodes[source].narrow_axes)
        for source, edge in zip(node.layer.sources, node.step.edges)
    )


def _own_windows(node: Node) -> WindowedLayer | None:
    maps = node.step.edges[-1].maps
    if Blocks not in map(type, maps):
        return None
    return WindowedLayer(node.name, tuple(through if isinstance(through, Blocks) else None for through in maps))
