"""Of the sizes that the rules allow, those that someone would use."""

from collections.abc import Iterable

from rfreport.geometry.confirmed_sizes import AnyRules
from rfreport.geometry.shapes import Node, run
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size

_SMALL = 256  # up to this length, a larger input is within anyone's reach


def is_near(size: Size, other: Size) -> bool:
    """Under half the present size, or over twice, would be another task and not a fix."""
    return all(old <= 2 * new and new <= max(2 * old, _SMALL) for old, new in zip(size, other))


def nearest_clean(rules: AnyRules, size: Size) -> list[Size]:
    near = [other for other in rules.nearest(size, clean=True) if is_near(size, other)]
    return _not_collapsed(rules, size, near)


def nearest_running(rules: AnyRules, size: Size) -> list[Size]:
    """However far, since a network may take one size only."""
    return _not_collapsed(rules, size, rules.nearest(size))


def collapses(trace: Trace, size: Size, readers: Iterable[Node]) -> bool:
    """Whether a map that one of `readers` takes has shrunk to 1 at `size`. It then fits in a way that nobody means."""
    names = {name for node in readers for name in node.layer.needs}
    if not names:
        return False
    there = run(trace.network, size)
    lengths = (pair for name in names for pair in zip(trace.nodes[name].size or (), there[name].size or ()))
    return any(now > 1 and then == 1 for now, then in lengths)


def _not_collapsed(rules: AnyRules, size: Size, others: list[Size]) -> list[Size]:
    if others in ([], [size]):
        return others
    trace = rules.trace if rules.trace.size == size else Trace(rules.trace.network, size)
    merges = [node for node in trace.misfits if node.layer.op.merges]
    return [other for other in others if not collapses(trace, other, merges)]
