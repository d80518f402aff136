"""Which old layer each new layer is: by name, else by what it declares and where it stands.

Some pairs are fixed first, by name. The two lists of layers are then aligned like two texts, with the fewest
insertions, removals and replacements, and a fixed layer can only stand opposite itself. Two free layers that stand
opposite each other are a rename if they have the same type, and read the same paired layer, directly or through layers
that only one side has. Pairs are made in network order, so what a layer reads is always settled before it is.

A name with a number may pass to another layer when one is inserted or removed. So where the counts of layers differ,
the alignment is tried again with such names free, and the reading that needs the fewest edits wins.

Any two long lists have layers that align by chance. Renames therefore stand only between related networks: those in
which half of the windows keep their name, or their keys and their place; or three quarters their channels and jump.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import pandas as pd

from rfreport.diff.declarations import Declarations
from rfreport.diff.moves import Value
from rfreport.geometry.head_pairs import jump_key
from rfreport.network.graph import INPUT

Pairs = dict[str, str]  # new name to old name; the input is always there
_ByLayer = tuple[Mapping[str, Hashable], Mapping[str, Hashable]]  # something of each old layer, and of each new one
_FEW_WINDOWS = 3


class Matching(NamedTuple):
    pairs: Pairs
    related: bool


def match(old: Declarations, new: Declarations, old_table: pd.DataFrame, new_table: pd.DataFrame) -> Matching:
    jumps = _jumps(old, old_table), _jumps(new, new_table)
    same_names = {INPUT: INPUT} | {name: name for name in new if name in old}
    pairs = _complete(old, new, dict(same_names))
    if len(old) != len(new):
        pairs = _after_renumbering(old, new, pairs, jumps)
    channels = _figure(old_table, "channels"), _figure(new_table, "channels")
    if _are_related(old, new, pairs, jumps, channels):
        return Matching(pairs, related=True)
    return Matching(same_names, related=False)


def _jumps(layers: Declarations, table: pd.DataFrame) -> dict[str, Hashable]:
    """A layer that has none, such as a `flatten`, goes with the first that it reads."""
    own = _figure(table, "jump")
    jumps: dict[str, Hashable] = {}
    for name, layer in layers.items():
        jumps[name] = jump_key(own[name]) or jumps.get(layer.sources[0])
    return jumps


def _figure(table: pd.DataFrame, figure: str) -> dict[str, Value]:
    if figure not in table:
        return dict.fromkeys(table.index)
    return dict(zip(table.index, table[figure]))


def _after_renumbering(old: Declarations, new: Declarations, by_name: Pairs, jumps: _ByLayer) -> Pairs:
    """A better reading than `by_name`, if names have passed to other layers."""

    def moved_jumps(pairs: Pairs) -> int:
        return sum(jumps[0][pairs[name]] != jumps[1][name] for name in new if name in pairs)

    def fixing(keeps_name: Callable[[str], bool]) -> Pairs:
        return {INPUT: INPUT} | {name: name for name in new if name in old and keeps_name(name)}

    def is_in_place(name: str) -> bool:
        numbered = any(map(str.isdigit, name))
        return not numbered or (old[name].keys == new[name].keys and jumps[0][name] == jumps[1][name])

    best, edits = by_name, _edits(old, new, by_name)
    if edits:  # names that count layers: conv1, conv2
        by_place = _complete(old, new, fixing(lambda name: not name[-1].isdigit()))
        if len(by_place) >= len(best) and _edits(old, new, by_place) < edits:
            best, edits = by_place, _edits(old, new, by_place)
    if cost := edits + moved_jumps(best):  # names that count blocks or levels: model.18.conv, head.2
        for fixed in (fixing(is_in_place), fixing(lambda name: not any(map(str.isdigit, name)))):
            by_level = _complete(old, new, fixed, jumps)
            taken = set(by_level.values())
            # A layer that joins the levels has no one jump, so it may align with nothing.
            by_level |= {name: name for name in new if name in old and name not in by_level and name not in taken}
            own_edits = _edits(old, new, by_level)
            if len(by_level) >= len(best) and own_edits <= edits and own_edits + moved_jumps(by_level) < cost:
                best, edits, cost = by_level, own_edits, own_edits + moved_jumps(by_level)
    return best


def _edits(old: Declarations, new: Declarations, pairs: Pairs) -> int:
    """How many pairs differ in what they declare, or read other layers that both sides have."""
    kept = set(pairs.values())
    return sum(
        layer.keys != old[pairs[name]].keys
        or any(pairs.get(now, was) != was and was in kept for was, now in zip(old[pairs[name]].sources, layer.sources))
        for name, layer in new.items()
        if name in pairs
    )


def _are_related(old: Declarations, new: Declarations, pairs: Pairs, jumps: _ByLayer, channels: _ByLayer) -> bool:
    """Only windows count, since two exports of one network differ in their norms and activations."""
    old_previous, new_previous = _previous_windows(old), _previous_windows(new)
    if not old_previous or not new_previous:
        return 2 * (len(pairs) - 1) >= max(len(old), len(new))

    def is_kept(now: str) -> bool:
        was = pairs.get(now, "")
        if was not in old_previous:
            return False
        if was == now:
            return old[was].type == new[now].type
        return old[was].keys == new[now].keys and pairs.get(new_previous[now]) == old_previous[was]

    # Two formats declare one layer differently, but agree on its figures.
    old_figures, new_figures = (
        Counter((layers[name].type, jumps[side][name], channels[side][name]) for name in windows)
        for side, layers, windows in ((0, old, old_previous), (1, new, new_previous))
    )
    fewer, more = sorted((len(old_previous), len(new_previous)))
    if 4 * (old_figures & new_figures).total() >= 3 * more:
        return True
    kept = sum(map(is_kept, new_previous))
    # Beside a few windows, one edit or insertion is already a large share, and chance explains little.
    return (2 * kept >= fewer and 4 * kept >= more) or (more <= _FEW_WINDOWS and len(pairs) > 1)


def _previous_windows(layers: Declarations) -> dict[str, str]:
    """For each layer with a window, the last one before it on its first path."""
    last, found = {INPUT: INPUT}, {}
    for name, layer in layers.items():
        last[name] = last[layer.sources[0]]
        if "kernel" in layer.written:
            found[name], last[name] = last[name], name
    return found


def _complete(old: Declarations, new: Declarations, pairs: Pairs, jumps: _ByLayer | None = None) -> Pairs:
    """Add the renames to the layers that are paired already. With `jumps`, only layers at one jump align."""
    taken = set(pairs.values())
    if len(taken) > min(len(old), len(new)):
        return pairs
    opposite = _aligned(old, new, taken, jumps or ({}, {}))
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

    def is_free_twin(one: str, other: str) -> bool:
        """Whether a new layer that is not yet paired declares and reads the same as another."""
        if one not in new or one in pairs:
            return False
        return (new[one].keys, new[one].sources) == (new[other].keys, new[other].sources)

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
            if other and other != name and is_free_twin(other, name):
                other = None  # the twin of that name has the better claim
            if other and old[other].type == layer.type:
                pairs[name] = other
                taken.add(other)
        nearest[name] = pairs.get(name) or nearest[layer.sources[0]]
    return pairs


def _aligned(old: Declarations, new: Declarations, fixed: set[str], jumps: _ByLayer) -> Pairs:
    """The layers that stand opposite each other when the two lists are aligned with the fewest edits."""
    from rapidfuzz.distance import Levenshtein

    codes: dict[Hashable, int] = {}
    opposite: Pairs = {}

    def coded(side: int, names: list[str], by_type: bool) -> list[int]:
        """A number for each layer, which is the same for layers that may stand opposite each other."""
        numbers = []
        for name in names:
            layer = (old, new)[side][name]
            token = name if name in fixed else (layer.type if by_type else layer.keys, jumps[side].get(name))
            numbers.append(codes.setdefault(token, len(codes)))
        return numbers

    def align(before: list[str], after: list[str], by_type: bool) -> None:
        start = 0, 0
        blocks = Levenshtein.editops(coded(0, before, by_type), coded(1, after, by_type)).as_matching_blocks()
        for block in blocks:
            end = block.a, block.b
            if not by_type and start[0] < end[0] and start[1] < end[1]:
                align(before[start[0] : end[0]], after[start[1] : end[1]], by_type=True)
            start = block.a + block.size, block.b + block.size
            opposite.update(zip(after[end[1] : start[1]], before[end[0] : start[0]]))

    align(list(old), list(new), by_type=False)
    return opposite
