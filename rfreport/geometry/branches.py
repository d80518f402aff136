"""The layers between a merge and the point where its branches part."""

from heapq import heappop, heappush
from typing import NamedTuple

from rfreport.geometry.shapes import Node, Nodes


class Branches(NamedTuple):
    own: list[tuple[Node, frozenset[str]]]  # in network order, each with the ends that it leads to: some, not all
    forks: list[str]  # the last layers that lead to all


def branches(nodes: Nodes, order: dict[str, int], ends: list[str]) -> Branches:
    """Walk back from `ends` only as far as they differ, so that the cost follows the block and not the network."""
    every = frozenset(ends)
    leads_to = {end: frozenset([end]) for end in every}
    waiting = sorted((-order[end], end) for end in every)
    own, parted = [], set(every)
    while parted:
        _, name = heappop(waiting)
        parted.discard(name)
        if leads_to[name] != every:
            own.append((nodes[name], leads_to[name]))
        for source in nodes[name].layer.sources:
            if source not in leads_to:
                heappush(waiting, (-order[source], source))
            leads_to[source] = leads_to.get(source, frozenset()) | leads_to[name]
            (parted.discard if leads_to[source] == every else parted.add)(source)
    read = dict.fromkeys([*ends, *(source for node, _ in own for source in node.layer.sources)])
    return Branches(own[::-1], [name for name in read if leads_to[name] == every])
