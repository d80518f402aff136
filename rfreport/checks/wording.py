"""Phrases that findings share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from rfreport.geometry.samples import Samples
from rfreport.network.graph import SAMPLE_LINES
from rfreport.text import by_axis, compact, joined

T = TypeVar("T")
_MOST_NAMED = 3


def grouped(items: Iterable[T], cause: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[cause(item)].append(item)
    return list(groups.values())


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """`a, b and c`; `a, b, c and 9 more`."""
    if len(words) > _MOST_NAMED + 1:
        words = [*words[:_MOST_NAMED], f"{len(words) - _MOST_NAMED} more"]
    return joined(words, conjunction)


def likewise(names: Sequence[str]) -> str:
    """A sentence to append about further layers with the same cause."""
    return f" Likewise {listed(names)}." if names else ""


def spelled(sizes: Sequence[Sequence[int]]) -> list[str]:
    """One figure for each size if all are square; else every axis of each."""
    return [*map(compact if all(len(set(size)) == 1 for size in sizes) else by_axis, sizes)]


def lines(on_axes: Sequence[Samples]) -> str:
    """`rows and columns 219 to 223`; `row 0, and 16 columns from 1 to 31`."""
    phrases = []
    for group in grouped(zip(on_axes, SAMPLE_LINES[len(on_axes)]), lambda pair: pair[0]):
        samples = group[0][0]
        nouns = listed([noun + "s" * (samples.size > 1) for _, noun in group])
        middle = Samples.shifted(samples.first, samples.bits ^ (1 << samples.bits.bit_length()) - 1)
        if samples.size and samples.gapless:
            phrases.append(f"{nouns} {_stretch(samples.first, samples.last)}")
        elif samples.size and middle.gapless:
            around = _stretch(samples.first, middle.first - 1), _stretch(middle.last + 1, samples.last)
            phrases.append(f"{nouns} {listed(around)}")
        elif samples.size:
            phrases.append(f"{samples.size} {nouns} from {samples.first} to {samples.last}")
    return ", and ".join(phrases)


def _stretch(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"
