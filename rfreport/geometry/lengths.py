"""A network reduced to what decides its lengths on one axis, so that many input sizes are cheap to try.

Each op states a `LengthRule`, and together these give the chain a period: when the input is one period longer, every
length in the network is longer by a whole number that does not depend on the input. So over the inputs n, n + period,
n + 2 period and so on, each length is a linear function of the number of periods, and each window meets its source's
end in the same way. The exception is a length of 1, which may be broadcast, or be what a framework rounds up to.

Along such a series an outcome can change only where a line crosses a threshold or another line, and lines cross once.
An `Attempt` records the side of each crossing that matters: how many lengths are 1, the first link that fails, and the
order of that link's lengths. Hence the invariant on which the search in size_rules.py rests: **if two inputs a whole
number of periods apart have equal attempts, so has every such input between them.** Inputs that are too short for some
layer all share one attempt, since lengths never fall as the input grows.
"""

from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from math import gcd, lcm
from typing import NamedTuple

from rfreport import limits
from rfreport.network.axes import AxisMap, Margins, Slide
from rfreport.network.base import SAME_LENGTH, MisfitCode, MisfitError, Op, Size
from rfreport.network.graph import INPUT, Network
from rfreport.network.ops import Global, Merge, Pointwise

_UNKNOWN = 0  # as a length


class Link(NamedTuple):
    """An op that changes a length or can fail. Length 0 is the input's, and link i gives length i + 1."""

    op: Op
    reads: tuple[int, ...]
    margins: Margins = (0, 0)
    shortest: int = 1  # the least output length that runs
    filler: tuple[Op, int] | None = None  # the op before it and the length that this gets, where that sets the margins


class Attempt(NamedTuple):
    """What becomes of one input length."""

    runs: bool | None  # None: a layer is not understood
    clean: bool | None
    cause: tuple[int, ...] = ()


_TOO_SHORT = Attempt(False, False)


@lru_cache(maxsize=4096)
def geometry_of(op: Op) -> Op:
    """Layers and networks that differ only in channels and weights are then alike."""
    return op.geometry()


def padding_used(window: Slide, margins: Margins) -> Margins:
    """Before and after; negative where the window leaves samples unread."""
    return window.before + margins[0], window.overhang + margins[1]


def is_uneven(through: AxisMap, margins: Margins) -> bool:
    window = through.slide
    if window is None or window.stride == 1:
        return False
    before, after = padding_used(window, margins)
    return before != after


class Chain(NamedTuple):
    axis: int
    links: tuple[Link, ...]

    @classmethod
    def of(
        cls,
        network: Network,
        axis: int,
        pins: Mapping[str, Size],
        above_one: tuple[str, ...] = (),
        as_input: tuple[str, ...] = (),
    ) -> "Chain":
        """`pins` names the layers whose size is fixed by weights further on.

        Those in `above_one` must be longer than 1, and those in `as_input` as long as the input.
        """
        slots, margins = {INPUT: 0}, {INPUT: (0, 0)}
        links: dict[Link, int] = {}
        fillers: dict[str, tuple[Op, int]] = {}

        def slot(link: Link) -> int:
            return links.setdefault(link, len(links) + 1)

        for layer in network.layers:
            op, reads = geometry_of(layer.op), tuple([slots[name] for name in layer.needs])
            if op.merges:
                reads = tuple(dict.fromkeys(reads))
            margins[layer.name] = op.added_padding(axis)
            if op.fills_up:
                fillers[layer.name] = op, reads[0]
            if len(reads) == 1 and keeps_length(op, axis):
                slots[layer.name] = reads[0]
            else:
                source = layer.sources[0]
                slots[layer.name] = slot(Link(op, reads, margins[source], filler=fillers.get(source)))
        for name, size in pins.items():
            wanted = slot(Link(Global(size=size), (0,)))
            slot(Link(Merge(concatenates=True), (slots[name], wanted)))
        for name in above_one:
            slot(Link(Pointwise(), (slots[name],), shortest=2))
        for name in as_input:
            if slots[name]:
                slot(Link(Merge(concatenates=True), (slots[name], 0)))
        return cls(axis, tuple(links))

    @property
    def period(self) -> int | None:
        """A growth of the input under which every op's sources grow by whole periods; None if an op has no rule."""
        period, slopes = 1, [Fraction(1)]  # what each length gains for each input sample
        for link in self.links:
            rule = link.op.length_rule(self.axis)
            if rule is None:
                return None
            read = [slopes[slot] for slot in link.reads]
            # Whichever source sets the output's length, its slope is a multiple of this one.
            common = Fraction(gcd(*(slope.numerator for slope in read)), lcm(*(slope.denominator for slope in read)))
            period = lcm(period, (common / rule.period).denominator)
            slopes.append(common * rule.gain / rule.period)
        return period

    def attempt(self, length: int) -> Attempt:
        lengths, clean, axis = [length], True, self.axis
        for op, reads, margins, shortest, filler in self.links:
            given = (lengths[reads[0]],) if len(reads) == 1 else tuple([lengths[slot] for slot in reads])
            if _UNKNOWN in given:
                lengths.append(_UNKNOWN)
                continue
            added = filler[0].fit(axis, (lengths[filler[1]],))[0].overreach if filler else margins
            result, uneven = _fit(op, axis, given, added)
            if result == "unknown-layer":
                lengths.append(_UNKNOWN)
            elif isinstance(result, str):
                return self._failure(op, given, lengths)
            elif result < shortest:
                return _TOO_SHORT
            else:
                lengths.append(result)
                clean = clean and not uneven
        cause = (lengths.count(1),)
        if _UNKNOWN in lengths:
            return Attempt(None, None if clean else False, cause)
        return Attempt(True, clean, cause)

    def _failure(self, op: Op, given: tuple[int, ...], lengths: list[int]) -> Attempt:
        rule, too_long = op.length_rule(self.axis), False
        if rule and rule.longest:
            too_long = max(given) > rule.longest
        elif rule and len(given) == 1:
            far = given[0] % rule.period + rule.period * limits.MAP_LENGTH
            if isinstance(_fit(op, self.axis, (far,))[0], int):
                return _TOO_SHORT
        order = map(sorted(given).index, given)
        return Attempt(False, False, (lengths.count(1), len(lengths), too_long, *order))


@lru_cache(maxsize=65536)
def _fit(op: Op, axis: int, lengths: tuple[int, ...], margins: Margins = (0, 0)) -> tuple[int | MisfitCode, bool]:
    """The output length, or why there is none; and whether the op pads unevenly."""
    if not op.understood and op.length_rule(axis) is None:
        return "unknown-layer", False
    try:
        through = op.fit(axis, lengths)[0]
    except MisfitError as misfit:
        return misfit.code, False
    return through.length, is_uneven(through, margins)


@lru_cache(maxsize=4096)
def keeps_length(op: Op, axis: int) -> bool:
    """By its rule, an op that keeps a length of 1 keeps every longer one."""
    return op.length_rule(axis) == SAME_LENGTH and _fit(op, axis, (1,))[0] == 1


def fixed_lengths(network: Network, axis: int) -> set[str]:
    """The layers whose length is the same for every input."""
    fixed: set[str] = set()
    for layer in network.layers:
        rule = layer.op.length_rule(axis)
        if (rule and rule.gain == 0) or fixed.issuperset([layer.like] if layer.like else layer.sources):
            fixed.add(layer.name)
    return fixed
