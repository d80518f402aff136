"""The heads of each side, and which old head each new one is."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import pandas as pd

from rfreport.diff.matching import Pairs, jump_key
from rfreport.diff.moves import Value
from rfreport.geometry.walk import heads_behind
from rfreport.network.graph import INPUT

Wiring = Mapping[str, tuple[str, ...]]  # each layer's sources, in network order


class HeadFigures(NamedTuple):
    """One head of one output at one input size."""

    output: str
    layer: str  # empty where a table does not show it
    figures: dict[str, Value]  # the head's, and the costs of the whole network


def unread(wiring: Wiring) -> list[str]:
    """The outputs of a network that names none."""
    read = {source for sources in wiring.values() for source in sources}
    return [name for name in wiring if name not in read]


def heads_of(outputs: Iterable[tuple[str, str]], table: pd.DataFrame, wiring: Wiring) -> list[tuple[str, str]]:
    """From each output's name and layer, to its name with each of its heads."""
    local = _local_layers(table, wiring)
    further_inputs = set(table.index[table["type"] == INPUT]) if "type" in table else set()
    order = {name: place for place, name in enumerate((INPUT, *wiring))}

    def sources(name: str) -> tuple[str, ...]:
        return () if name in further_inputs else wiring[name]

    found = [
        (output, head)
        for output, layer in outputs
        for head in sorted(heads_behind(layer, sources, local.__contains__), key=order.__getitem__)
    ]
    return list(dict.fromkeys(found))


def _local_layers(table: pd.DataFrame, wiring: Wiring) -> set[str]:
    """Without the column `local`, a layer that has no field may still have one unless it is known to be global."""
    if "local" in table:
        return {INPUT, *table.index[table["local"].eq(True)]}
    local = {INPUT}
    fields, contexts = (table[it].to_dict() if it in table else {} for it in ("rf", "global_context"))
    for name, sources in wiring.items():
        if fields.get(name) or (not contexts.get(name) and not local.isdisjoint(sources)):
            local.add(name)
    return local


def pair_heads(old: Sequence[HeadFigures], new: Sequence[HeadFigures], layers: Pairs) -> dict[int, int]:
    """The place in `old` of each head in `new` that is the same head.

    Heads are paired in rounds, by the surest sign first, and each round takes only those that are still free. The
    surest sign is the same layer at the same jump. Next comes the same layer at another jump, as after an edit of a
    stride. But where a detector gains or loses a level, its numbered names pass to other levels, so there the same jump
    counts for more than the same layer. Heads that share nothing are paired only where no other choice exists.
    """
    signs = [_signs(head, None) for head in old], [_signs(head, layers) for head in new]
    by_layer = [("output", "layer"), ("layer",)]
    by_jump = [("output", "jump", "channels"), ("output", "jump"), ("jump", "channels")]
    later = by_jump + by_layer if _levels_were_renumbered(old, new) else by_layer + by_jump
    paired: dict[int, int] = {}

    def pair_by(names: tuple[str, ...], old_places: Iterable[int], new_places: Iterable[int]) -> None:
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for place in sorted(set(old_places) - set(paired.values()), reverse=True):
            waiting[itemgetter(*names)(signs[0][place])].append(place)
        for place in sorted(set(new_places) - paired.keys()):
            if alike := waiting[itemgetter(*names)(signs[1][place])]:
                paired[place] = alike.pop()

    for names in (("output", "layer", "jump"), ("layer", "jump"), *later):
        pair_by(names, range(len(old)), range(len(new)))
    sole = _sole_heads(old), _sole_heads(new)
    pair_by(("output",), *sole)
    free = sole[0] - set(paired.values()), sole[1] - paired.keys()
    if len(free[0]) == len(free[1]) == 1:
        paired[free[1].pop()] = free[0].pop()
    return paired


def _signs(head: HeadFigures, old_names: Pairs | None) -> dict[str, Hashable]:
    """In the old side's names. What is unknown, or new, is a value that equals no other."""
    output: Hashable = head.output
    layer: Hashable = head.layer
    if old_names is not None:
        output, layer = old_names.get(head.output, head.output), old_names.get(head.layer, object())
    jump = jump_key(head.figures["jump"]) or object()
    return {"output": output, "layer": layer, "jump": jump, "channels": head.figures["channels"]}


def _levels_were_renumbered(old: Sequence[HeadFigures], new: Sequence[HeadFigures]) -> bool:
    """Whether the heads have numbers in their names, and one side has every jump of the other, and more."""
    before, after = ({jump_key(head.figures["jump"]) for head in side} for side in (old, new))
    numbered = all(any(map(str.isdigit, head.layer)) for head in (*old, *new))
    return numbered and len(old) != len(new) and (before < after or after < before)


def _sole_heads(heads: Sequence[HeadFigures]) -> set[int]:
    """The places of the heads whose output has no other."""
    counts = Counter(head.output for head in heads)
    return {place for place, head in enumerate(heads) if counts[head.output] == 1}
