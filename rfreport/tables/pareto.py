"""Which candidates give the most field for their cost."""

from collections.abc import Sequence


def on_front(pairs: Sequence[tuple[int, int]]) -> list[bool]:
    """For each (cost, field): whether no other has at most its cost and at least its field, with one of them better.

    From the cheapest on, and the widest first among equals, a pair is beaten exactly when an earlier one that differs
    from it is at least as wide.
    """
    front: set[tuple[int, int]] = set()
    widest = None
    for cost, field in sorted(set(pairs), key=lambda pair: (pair[0], -pair[1])):
        if widest is None or field > widest:
            front.add((cost, field))
            widest = field
    return [pair in front for pair in pairs]
