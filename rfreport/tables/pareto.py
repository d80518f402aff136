"""Which candidates give the most field for their cost."""

from collections.abc import Sequence
from operator import ge

Offer = tuple[int, tuple[int, ...]]  # a cost, and the field on each axis


def unbeaten(offers: Sequence[Offer]) -> list[bool]:
    """For each: whether no other has at most its cost and at least its field on every axis, with something better.

    From the cheapest on, and the widest first among equals, whatever beats an offer comes before it. So it is enough
    to hold each against the earlier fields, less those that another of them covers.
    """
    front: set[Offer] = set()
    widest: list[tuple[int, ...]] = []
    for cost, field in sorted(set(offers), key=lambda offer: (offer[0], -sum(offer[1]))):
        if not any(all(map(ge, other, field)) for other in widest):
            front.add((cost, field))
            widest = [other for other in widest if not all(map(ge, field, other))] + [field]
    return [offer in front for offer in offers]


def on_front(pairs: Sequence[tuple[int, int]]) -> list[bool]:
    """The same for a cost and one figure of the field."""
    return unbeaten([(cost, (field,)) for cost, field in pairs])
