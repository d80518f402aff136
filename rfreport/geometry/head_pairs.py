"""Which head of one revision of a network each head of another is. A diff and a limit on growth both go by this."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple


class HeadSigns(NamedTuple):
    """What a head is known by."""

    output: str
    layer: str
    jump: Hashable  # from `jump_key`
    channels: int | None


def jump_key(jump: Sequence[float | None] | None) -> Hashable:
    """A jump, to the digits that survive a CSV and a spreadsheet; None if it is not known."""
    if jump is None or set(jump) == {None}:
        return None
    return tuple([axis and round(axis, 6) for axis in jump])


def pair_heads(old: Sequence[HeadSigns], new: Sequence[HeadSigns], old_names: Mapping[str, str]) -> dict[int, int]:
    """The place in `old` of each head in `new` that is the same head. `old_names` has each layer that stayed.

    Heads are paired in rounds, by the surest sign first, and each round takes only those that are still free. The
    surest sign is the same layer at the same jump. Next comes the same layer at another jump, as after an edit of a
    stride. But where a detector gains or loses a level, its numbered names pass to other levels, so there the same jump
    counts for more than the same layer. Heads that share nothing are paired only where no other choice exists.
    """
    signs = [_signs(head, None) for head in old], [_signs(head, old_names) for head in new]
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


def _signs(head: HeadSigns, old_names: Mapping[str, str] | None) -> dict[str, Hashable]:
    """In the old side's names. What is unknown, or new, is a value that equals no other."""
    output: Hashable = head.output
    layer: Hashable = head.layer
    if old_names is not None:
        output, layer = old_names.get(head.output, head.output), old_names.get(head.layer, object())
    jump = head.jump or object()
    return {"output": output, "layer": layer, "jump": jump, "channels": head.channels}


def _levels_were_renumbered(old: Sequence[HeadSigns], new: Sequence[HeadSigns]) -> bool:
    """Whether one side has every jump of the other, and more, among the numbered heads of all outputs or of one."""
    sides: list[dict[str | None, list[Hashable]]] = []
    for heads in (old, new):
        jumps: dict[str | None, list[Hashable]] = defaultdict(list)
        for head in heads:
            if any(map(str.isdigit, head.layer)):
                jumps[None].append(head.jump)
                jumps[head.output].append(head.jump)
        sides.append(jumps)
    for group in sides[0].keys() & sides[1].keys():
        fewer, more = sorted((side[group] for side in sides), key=len)
        if len(fewer) < len(more) and set(fewer) < set(more):
            return True
    return False


def _sole_heads(heads: Sequence[HeadSigns]) -> set[int]:
    """The places of the heads whose output has no other."""
    counts = Counter(head.output for head in heads)
    return {place for place, head in enumerate(heads) if counts[head.output] == 1}
