"""The largest input size that runs within a budget of memory, in the proportions of a given size.

Sizes are ordered by their longest axis, and memory grows roughly as a power of that length. The size rules only propose
sizes: each is traced, which for a module runs its code, and at a large size that can take seconds. So the search starts
where that power meets the budget, takes doubling steps until it has passed the answer, and then halves the interval.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from math import gcd, isqrt, log

from rfreport import limits
from rfreport.errors import InputError
from rfreport.geometry.confirmed_sizes import size_rules
from rfreport.geometry.memory import memory_of
from rfreport.geometry.size_sets import SizeSet
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.graph import Network

_SIMPLE_RATIO = 4  # proportions such as 3:4 are kept exactly; others, as nearly as the sizes that run allow
_ROUND_STEPS = (1, 2, 4, 8, 16, 32, 64, 128, 224, 256)
_MOST_PROPOSED, _MOST_TRIED = 4096, 16
_ESTIMATES = 4
_MOST_GROWTH = 8  # from one estimate to the next, in case the power was taken too low


def largest_within(trace: Trace, network_at: Callable[[Size], Network], figure: str, budget: int) -> Trace | None:
    """None if no size that runs is small enough."""
    known = [rules.runs for rules in trace.cached(size_rules).axes]

    @cache
    def running(size: Size) -> Trace | None:
        try:
            other = Trace(network_at(size), size)
        except InputError:  # as from a file that holds at one size only
            return None
        return other if all(map(other.is_unknown, other.misfits)) else None

    def at_most(longest: int) -> Trace | None:
        by_rules = islice(_by_rules(trace.size, known, longest), _MOST_TRIED)
        return next(filter(None, map(running, by_rules if known else _round_sizes(trace.size, longest))), None)

    best, low, high = None, 0, limits.LENGTH + 1
    longest, step = _estimate(max(trace.size), at_most, figure, budget), 1
    while high - low > 1:
        found = at_most(longest)
        if found and _needed(found, figure) > budget:
            high, longest = longest, longest - step
        else:
            low, longest = longest, longest + step
            if found and (best is None or found.size > best.size):
                best = found
        step *= 2
        if not low < longest < high:
            longest = (low + high) // 2
    return best


def _estimate(longest: int, at_most: Callable[[int], Trace | None], figure: str, budget: int) -> int:
    """The length at which the budget is about used up, by the power that fits the last two sizes."""
    last: tuple[int, int] | None = None
    for _ in range(_ESTIMATES):
        found = at_most(longest)
        if not found or not (needed := _needed(found, figure)):
            break
        length = max(found.size)
        if last is None:
            growth = 2 if needed <= budget else 0.5
        elif (needed - last[1]) * (length - last[0]) > 0:
            power = max(log(needed / last[1]) / log(length / last[0]), 1)
            growth = min((budget / needed) ** (1 / power), _MOST_GROWTH)
        else:
            break
        last, longest = (length, needed), min(max(round(length * growth), 1), limits.LENGTH)
    return longest


def _needed(trace: Trace, figure: str) -> int:
    memory = memory_of(trace, figure)
    if memory.total is None:
        raise InputError(f"`{figure}` is unknown, so no size can be given: {memory.why_unknown}")
    return memory.total


def _scaled(size: Size, longest: int) -> Size:
    return tuple(max(length * longest // max(size), 1) for length in size)


def _by_rules(size: Size, known: list[SizeSet], longest: int) -> Iterator[Size]:
    """Largest first."""
    ratio = tuple(length // gcd(*size) for length in size)
    is_exact = max(ratio) <= _SIMPLE_RATIO and all(length in runs for length, runs in zip(size, known))
    for _ in range(_MOST_PROPOSED):
        wanted = tuple(longest // max(ratio) * part for part in ratio) if is_exact else _scaled(size, longest)
        allowed = tuple(runs.at_most(length) or 0 for length, runs in zip(wanted, known))
        if not all(allowed):
            return
        if is_exact and allowed != wanted:
            longest = min(length // part for length, part in zip(allowed, ratio)) * max(ratio)
        else:
            yield allowed
            longest = max(allowed) - 1


def _round_sizes(size: Size, longest: int) -> Iterator[Size]:
    """Where there are no rules: multiples of what models usually ask for, or of what divides the given size.

    Largest first, and the given size is among them.
    """
    common = gcd(*size)
    divisors = [step for step in range(1, isqrt(common) + 1) if common % step == 0]
    steps = {*_ROUND_STEPS, *divisors, *(common // step for step in divisors)}
    sizes = {tuple(length - length % step for length in _scaled(size, longest)) for step in steps} | {size}
    return iter(sorted((other for other in sizes if all(other) and max(other) <= longest), reverse=True))
