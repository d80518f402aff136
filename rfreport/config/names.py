"""Finding layers by name, block or glob."""

import re
from bisect import bisect_left, insort
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

from rfreport.text import printable

_WILDCARD = re.compile(r"[*?[]")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The name itself if there is one, else the names that the glob matches."""
    pattern = printable(pattern)
    return [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]


class NameIndex:
    """Names in network order. A search looks only at those that start as it does, so thousands of them stay quick."""

    def __init__(self, names: Iterable[str]) -> None:
        self._places: dict[str, tuple[int, ...]] = {name: (place,) for place, name in enumerate(names)}
        self._alphabetical = sorted(self._places)
        self._insertions = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self.in_order(self._places))

    def in_order(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self._places.__getitem__)

    def matching(self, pattern: str) -> list[str]:
        pattern = printable(pattern)
        if pattern in self._places:
            return [pattern]
        return matching(pattern, self._starting_with(_WILDCARD.split(pattern)[0]))

    def inside(self, block: str) -> list[str]:
        return self._starting_with(f"{block}.")

    def insert(self, names: Iterable[str], after: str) -> None:
        """Right after that name, and so before all that was inserted there earlier. At the front if it is unknown."""
        self._insertions += 1
        for place, name in enumerate(names):
            self._places[name] = (*self._places.get(after, ()), -self._insertions, place)
            insort(self._alphabetical, name)

    def remove(self, name: str) -> None:
        del self._places[name], self._alphabetical[bisect_left(self._alphabetical, name)]

    def _starting_with(self, start: str) -> list[str]:
        first = end = bisect_left(self._alphabetical, start)
        while end < len(self._alphabetical) and self._alphabetical[end].startswith(start):
            end += 1
        return self.in_order(self._alphabetical[first:end])
