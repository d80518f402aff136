"""Which old layer each new layer is: by name, else by what it declares and where it stands."""

from collections import defaultdict
from collections.abc import Hashable

from rfreport.diff.declared import Graph
from rfreport.network.graph import INPUT

Pairs = dict[str, str]  # new name to old name; the input is always there


def match(old: Graph, new: Graph) -> Pairs:
    by_name = _complete(old, new, {name: name for name in (INPUT, *new) if name == INPUT or name in old})
    if len(old) == len(new) or not (edits := _edits(old, new, by_name)):
        return by_name
    # Names that count layers (conv1, conv2, ...) pass to other layers when one is inserted or removed.
    fixed = {name: name for name in (INPUT, *new) if name == INPUT or (name in old and not name[-1].isdigit())}
    by_place = _complete(old, new, fixed)
    return by_place if len(by_place) >= len(by_name) and _edits(old, new, by_place) < edits else by_name


def _edits(old: Graph, new: Graph, pairs: Pairs) -> int:
    """How many pairs differ in what they declare, or read other layers that both sides have."""
    kept = set(pairs.values())
    return sum(
        layer.keys != old[pairs[name]].keys
        or any(pairs.get(now, was) != was and was in kept for was, now in zip(old[pairs[name]].sources, layer.sources))
        for name, layer in new.items()
        if name in pairs
    )


def _complete(old: Graph, new: Graph, pairs: Pairs) -> Pairs:
    """Add the renames to the layers that are paired already."""
    taken = set(pairs.values())
    if len(taken) > min(len(old), len(new)):
        return pairs
    opposite = _aligned(old, new, taken)
    twins: dict[Hashable, list[str]] = defaultdict(list)
    for name in reversed(old):
        twins[old[name].keys, old[name].sources].append(name)
    nearest = {INPUT: INPUT}  # for a new layer: the old name of the latest paired layer on its first path
    passed: dict[str, str] = {}  # a short cut up such a path in the old network

    def old_nearest(name: str) -> str:
        path = []
        while name not in taken:
            path.append(name)
            name = passed.get(name) or old[name].sources[0]
        passed.update(dict.fromkeys(path, name))
        return name

    for name, layer in new.items():
        if name not in pairs:
            read = tuple(nearest[source] for source in layer.sources)
            other = opposite.get(name)
            if other in taken or (other and set(read).isdisjoint(map(old_nearest, old[other].sources))):
                other = None
            if other is None or old[other].keys != layer.keys:
                # Parallel branches may be listed in another order.
                alike = twins[layer.keys, tuple(pairs.get(source) for source in layer.sources)]
                while alike and alike[-1] in taken:
                    alike.pop()
                other = alike[-1] if alike else other
            if other and old[other].type == layer.type:
                pairs[name] = other
                taken.add(other)
        nearest[name] = pairs.get(name) or nearest[layer.sources[0]]
    return pairs


def _aligned(old: Graph, new: Graph, fixed: set[str]) -> Pairs:
    """The layers that stand opposite each other when the two lists are aligned with the fewest edits."""
    from rapidfuzz.distance import Levenshtein

    codes: dict[Hashable, int] = {}
    opposite: Pairs = {}

    def align(before: list[str], after: list[str], by_type: bool) -> None:
        def coded(graph: Graph, layers: list[str]) -> list[int]:
            tokens = (it if it in fixed else (graph[it].type if by_type else graph[it].keys,) for it in layers)
            return [codes.setdefault(token, len(codes)) for token in tokens]

        start = 0, 0
        blocks = Levenshtein.editops(coded(old, before), coded(new, after)).as_matching_blocks()
        for block in blocks:
            end = block.a, block.b
            if not by_type and start[0] < end[0] and start[1] < end[1]:
                align(before[start[0] : end[0]], after[start[1] : end[1]], by_type=True)
            start = block.a + block.size, block.b + block.size
            opposite.update(zip(after[end[1] : start[1]], before[end[0] : start[0]]))

    align(list(old), list(new), by_type=False)
    return opposite
