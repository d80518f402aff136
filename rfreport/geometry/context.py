"""Context with no bound: the sides on which a layer reads to the end of the input, however large that is.

One path to a layer is an `OpenSides`: a bit for each axis and side. A layer holds a set of them, since a row and a
column side by side are a cross, but one after the other they are the whole input. One that reads no input has none.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from rfreport.network.axes import Sides
from rfreport.network.graph import AXES

OpenSides = int  # two bits for each axis: behind, then ahead
Paths = frozenset[OpenSides]
BOUNDED: Paths = frozenset([0])


def open_sides(sides: Sequence[Sides]) -> OpenSides:
    return sum((behind | ahead << 1) << 2 * axis for axis, (behind, ahead) in enumerate(sides))


def every_side(dims: int) -> OpenSides:
    return (1 << 2 * dims) - 1


@lru_cache(maxsize=1024)
def extended(paths: Paths, opened: OpenSides) -> Paths:
    return frozenset(path | opened for path in paths)


def sides_on(paths: Iterable[OpenSides], axis: int) -> Sides:
    own = [path >> 2 * axis for path in paths]
    return any(bits & 1 for bits in own), any(bits & 2 for bits in own)


@lru_cache(maxsize=1024)
def context_words(paths: Paths, dims: int) -> str:
    """`whole`; or each axis with no bound, as `h`, or `h:behind` on one side. On the last axis alone, just the side."""
    if any(one | other == every_side(dims) and _differ_on_one_axis(one, other) for one in paths for other in paths):
        return "whole"
    words = []
    for axis, letter in enumerate(AXES[dims]):
        behind, ahead = sides_on(paths, axis)
        side = "behind" if behind else "ahead"
        if behind and ahead:
            words.append(letter)
        elif behind or ahead:
            words.append(side if letter == "w" and not words else f"{letter}:{side}")
    return " ".join(words)


def _differ_on_one_axis(one: OpenSides, other: OpenSides) -> bool:
    """Two such paths, as the two directions of an LSTM, together read all that either axis reaches."""
    return sum(bool((one ^ other) >> 2 * axis & 3) for axis in range(3)) <= 1
