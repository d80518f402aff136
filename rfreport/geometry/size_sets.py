"""A set of input lengths as arithmetic progressions, and its rule in words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rfreport import limits
from rfreport.text import joined

ENDLESS = limits.LENGTH + 1  # the `stop` of a progression with no last term
_MOST_TERMS = 6  # in a rule that is still easy to read
_MOST_REGROUPED = 2**17


@dataclass(frozen=True)
class SizeSet:
    endless: tuple[range, ...] = ()  # all with one step
    finite: tuple[range, ...] = ()

    @classmethod
    def of(cls, pieces: Sequence[range]) -> "SizeSet":
        """The simplest form of progressions that share a step, and neither overlap nor continue each other."""
        tails = {piece.start % piece.step: piece for piece in pieces if piece.stop == ENDLESS}
        finite, endless = [piece for piece in pieces if piece.stop != ENDLESS], []
        if tails:
            period = pieces[0].step
            step = next(
                step
                for step in range(1, period + 1)
                if period % step == 0 and all((residue + step) % period in tails for residue in tails)
            )
            families = defaultdict(list)
            for residue, tail in tails.items():
                families[residue % step].append(tail.start)
            for starts in families.values():
                first = max(starts) - period + step
                endless.append(range(first, ENDLESS, step))
                finite += [range(start, first, period) for start in starts if start < first]
        if sum(map(len, finite)) <= _MOST_REGROUPED:
            finite = _progressions(sorted(length for piece in finite for length in piece))
        return cls(tuple(sorted(endless, key=lambda piece: piece.start)), tuple(finite))

    def __contains__(self, length: int) -> bool:
        return any(length in piece for piece in self._pieces)

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def at_most(self, length: int) -> int | None:
        heads = (range(piece.start, min(piece.stop, length + 1), piece.step) for piece in self._pieces)
        return max((head[-1] for head in heads if head), default=None)

    def at_least(self, length: int) -> int | None:
        tails = (piece[len(range(piece.start, length, piece.step)) :] for piece in self._pieces)
        return min((tail[0] for tail in tails if tail), default=None)

    def starting_at(self, least: int) -> "SizeSet":
        def rest(pieces: tuple[range, ...]) -> tuple[range, ...]:
            starts = (piece.start + len(range(piece.start, least, piece.step)) * piece.step for piece in pieces)
            tails = [range(start, piece.stop, piece.step) for start, piece in zip(starts, pieces)]
            return tuple(sorted(filter(None, tails), key=lambda piece: piece.start))

        return SizeSet(rest(self.endless), rest(self.finite))

    @property
    def text(self) -> str:
        """Such as `188 + 16n`, where n counts from 0; `33 or more`; `227 to 258`; `none`."""
        finite = _finite_text(self.finite)
        if not self.endless:
            return finite or "none"
        return _endless_text(self.endless) + (f"; also {finite}" if finite else "")

    @property
    def _pieces(self) -> tuple[range, ...]:
        return self.endless + self.finite


def spelled(lengths: Iterable[int]) -> str:
    """Rising lengths, as `32 to 1024 in steps of 16`."""
    return _finite_text(_progressions(lengths)) or "none"


def _progressions(lengths: Iterable[int], any_step: bool = True) -> list[range]:
    """Rising lengths, grouped greedily."""
    groups: list[range] = []
    for length in lengths:
        if groups and length == groups[-1][-1] + groups[-1].step:
            groups[-1] = range(groups[-1].start, length + 1, groups[-1].step)
        elif any_step and _evenly_spaced(groups[-2:], length):
            groups[-2:] = [range(groups[-2][0], length + 1, length - groups[-1][0])]
        else:
            groups.append(range(length, length + 1))
    return groups


def _evenly_spaced(groups: list[range], length: int) -> bool:
    """Whether these are two lone lengths, and `length` is the third of a progression."""
    if [len(group) for group in groups] != [1, 1]:
        return False
    first, second = groups[0].start, groups[1].start
    return second - first == length - second


def _terms(pieces: Iterable[range]) -> list[str]:
    terms: list[str] = []
    for piece in pieces:
        steps = f" in steps of {piece.step}" * (piece.step > 1)
        terms += map(str, piece) if len(piece) < 3 else [f"{piece[0]} to {piece[-1]}{steps}"]
    return terms


def _finite_text(pieces: Sequence[range]) -> str:
    terms = _terms(pieces)
    if len(terms) <= _MOST_TERMS:
        return joined(terms, "or")
    first, last = min(piece[0] for piece in pieces), max(piece[-1] for piece in pieces)
    return f"{sum(map(len, pieces))} of the sizes from {first} to {last}"


def _endless_text(pieces: Sequence[range]) -> str:
    first, step = pieces[0].start, pieces[0].step
    if step == 1:
        return "any size" if first == 1 else f"{first} or more"
    if len(pieces) == 1:
        if first == step:
            return f"{step}n"
        return f"{step}n + {first}" if first < step else f"{first} + {step}n"
    terms = _terms(_progressions((piece.start for piece in pieces), any_step=False))
    if len(terms) <= _MOST_TERMS:
        return f"({joined(terms, 'or')}) + {step}n"
    return f"{len(pieces)} of every {step} sizes, the smallest {first}"
