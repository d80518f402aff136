"""The input sizes at which a network runs, and those at which it is clean."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from rfreport import limits
from rfreport.geometry.lengths import Attempt, Chain
from rfreport.geometry.size_sets import ENDLESS, SizeSet
from rfreport.geometry.steps import apply
from rfreport.geometry.trace import Trace
from rfreport.network.base import Shape, Size
from rfreport.network.graph import INPUT, Layer
from rfreport.network.ops import Global, Merge
from rfreport.network.resizing import Resize
from rfreport.text import by_axis

_MOST_WORK = 2**19  # the period times the links of a chain


class AxisRules(NamedTuple):
    runs: SizeSet  # every layer fits, and every merge agrees
    clean: SizeSet  # it runs, and each strided window uses as much padding after as before


class SizeRules:
    """Axes are independent, so a size runs or is clean if each of its lengths does or is."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._pins: dict[str, Size] = {}
        self.note = ""  # a sentence on what, besides the windows, limits the sizes
        self.never = False  # whether the channels disagree, whatever the size
        self.bound = trace.one_size_only  # a clause: why each size must be traced anew
        self._follow_channels()

    @cached_property
    def chains(self) -> tuple[Chain, ...]:
        network = self._trace.network
        return tuple(Chain.of(network, axis, self._pins) for axis in range(network.dims))

    @cached_property
    def axes(self) -> tuple[AxisRules, ...]:
        """One for each axis; none where `unknown` gives a reason."""
        if self.bound:
            return ()
        if self.never:
            return (AxisRules(SizeSet(), SizeSet()),) * self._trace.network.dims
        found = tuple(rules for chain in self.chains if (rules := _search(chain)))
        return found if len(found) == len(self.chains) else ()

    @property
    def unknown(self) -> str | None:
        """Why there are no rules, as a clause."""
        if self.axes:
            return None
        if self.bound:
            return self.bound
        if costly := [chain for chain in self.chains if _too_costly(chain)]:
            return f"the strides repeat only every {costly[0].period:,} samples, which is too many sizes to try"
        lost = next((node.name for node in self._trace.misfits if self._trace.is_unknown(node)), None)
        return f"{lost} is not understood" if lost else "a layer is not understood at some sizes"

    def verdicts(self, length: int) -> list[tuple[bool | None, bool | None]]:
        """Whether a length runs and is clean, on each axis; it is tried where there are no rules."""
        if self.axes:
            return [(length in rules.runs, length in rules.clean) for rules in self.axes]
        return [chain.attempt(length)[:2] for chain in self.chains]

    def nearest(self, size: Size, clean: bool = False) -> list[Size]:
        """`size` itself if it runs (or is clean); else the nearest below and above, as far as there are any."""
        sets = [rules.clean if clean else rules.runs for rules in self.axes]
        below = [known.at_most(length) for known, length in zip(sets, size)]
        above = [known.at_least(length) for known, length in zip(sets, size)]
        sides = (tuple(first or second or 0 for first, second in zip(*way)) for way in ((below, above), (above, below)))
        return [side for side in dict.fromkeys(sides) if side and all(side)]

    def _follow_channels(self) -> None:
        """Find the faults that no size mends, and the weights that were made for one size of a flattened map."""
        network = self._trace.network
        shapes = {INPUT: Shape(None, network.channels)}
        flattened: dict[str, dict[str, None]] = {}  # for a layer, the maps whose size its channels follow
        for layer in network.layers:
            op, step = layer.op, apply(layer.op, tuple([shapes[name] for name in layer.needs]))
            shapes[layer.name] = step.shape
            if step.misfit:
                self.never, self.note = True, f"At any size, {layer.name} {step.misfit.reason}."
                return
            if isinstance(op, Resize) and op.arithmetic != "exact" and any(float(it) != it for it in op.scale or ()):
                self.bound = self.bound or f"PyTorch rounds the scale of {layer.name} in floating point"
            maps = {name: None for source in layer.sources for name in flattened.get(source, ())} if flattened else {}
            if isinstance(op, Global) and op.flattens:
                flattened[layer.name] = maps or ({layer.sources[0]: None} if shapes[layer.sources[0]].channels else {})
            elif maps and (getattr(op, "in_channels", None) or (isinstance(op, Merge) and step.shape.channels)):
                self._pin(layer, {name: shapes[name].channels or 1 for name in maps})
            elif len(maps) > 1 and isinstance(op, Merge) and not op.concatenates:
                self.bound = self.bound or f"{layer.name} needs flattened maps of equal length, which ties the axes"
            elif maps and step.shape.channels is None:
                flattened[layer.name] = maps
            elif maps and op.mixes_channels() and not self.note:
                self._note_trained_size(layer, next(iter(maps)))

    def _note_trained_size(self, layer: Layer, flattened: str) -> None:
        node = self._trace.nodes[flattened]
        if node.local and node.size:
            trained = f"Weights of {layer.name} that were trained at {self._trace.label}"
            self.note = f"{trained} need {node.name} to stay {by_axis(node.size)}."

    def _pin(self, layer: Layer, channels: dict[str, int]) -> None:
        nodes, dims = self._trace.nodes, self._trace.network.dims
        sizes = {name: nodes[name].size or () for name in channels}
        if not nodes[layer.name].size:
            # It fails here, so all that is known is the number of positions: take the map to be square.
            (name, count), *others = channels.items()
            wanted = getattr(layer.op, "in_channels", 0)
            side = round((wanted / count) ** (1 / dims))
            if others or not side or side**dims * count != wanted:
                self.bound = self.bound or f"the weights of {layer.name} were made for a map whose shape is not known"
                return
            sizes = {name: (side,) * dims}
        self._pins.update(sizes)
        name, size = next(iter(sizes.items()))
        if set(size) != {1}:
            self.note = f"The weights of {layer.name} need {name} to be {by_axis(size)}."


def _too_costly(chain: Chain) -> bool:
    return chain.period * len(chain.links) > _MOST_WORK


@lru_cache(maxsize=64)
def _search(chain: Chain) -> AxisRules | None:
    """Each residue of the period alone, up to the longest input that is allowed."""
    if _too_costly(chain):
        return None
    period = chain.period
    runs: list[range] = []
    clean: list[range] = []
    for first in range(1, period + 1):
        lengths = range(first, limits.LENGTH + 1, period)
        changes = [*_changes(cache(lambda lap, lengths=lengths: chain.attempt(lengths[lap])), len(lengths) - 1)]
        if any(attempt.runs is None for _, attempt in changes):
            return None
        runs += _stretches([(lengths[lap], bool(attempt.runs)) for lap, attempt in changes], period)
        clean += _stretches([(lengths[lap], bool(attempt.clean)) for lap, attempt in changes], period)
    return AxisRules(SizeSet.of(runs), SizeSet.of(clean))


def _changes(attempt: Callable[[int], Attempt], last: int) -> Iterator[tuple[int, Attempt]]:
    """Lap 0, and each lap up to `last` whose attempt differs from the one before. Changes come early, so gallop."""
    yield 0, attempt(0)
    low, highs = 0, [last]
    while highs:
        high = highs[-1]
        if attempt(low) != attempt(high):
            if high > low + 1:
                highs.append(min((low + high) // 2, 2 * low + 1))
                continue
            yield high, attempt(high)
        low = highs.pop()


def _stretches(changes: list[tuple[int, bool]], period: int) -> list[range]:
    flips = [next(group) for _, group in groupby(changes, lambda change: change[1])]
    stops = [*(length for length, _ in flips[1:]), ENDLESS]
    return [range(start, stop, period) for (start, holds), stop in zip(flips, stops) if holds]
