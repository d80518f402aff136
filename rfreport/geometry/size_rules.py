"""The input sizes at which a network runs, and those at which it is clean."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from rfreport import limits
from rfreport.geometry.lengths import Attempt, Chain, fixed_lengths, keeps_length
from rfreport.geometry.size_sets import ENDLESS, SizeSet
from rfreport.geometry.steps import apply
from rfreport.geometry.trace import Trace
from rfreport.network.base import Shape, Size
from rfreport.network.graph import INPUT, Layer
from rfreport.text import by_axis

_MOST_WORK = 2**19  # the period times the links of a chain


class AxisRules(NamedTuple):
    runs: SizeSet  # every layer fits, and every merge agrees
    clean: SizeSet  # it runs, and each strided window uses as much padding after as before


class SizeRules:
    """Axes are independent, so a size runs or is clean if each of its lengths does or is."""

    size_read = None  # only a model's code can read a size

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._pins: dict[str, Size] = {}
        self.note = ""  # a sentence on what, besides the windows, limits the sizes
        self.never = False  # whether a layer fails whatever the size
        self.retrace_reason = trace.one_size_only  # a clause: why each size must be traced anew
        self._normalised: list[str] = []  # the layers that need more than one position
        self._follow_channels()
        self._follow_lists()
        self._above_one = self._axes_above_one()

    @cached_property
    def chains(self) -> tuple[Chain, ...]:
        network = self.trace.network
        return tuple(Chain.of(network, axis, self._pins, self._above_one[axis]) for axis in range(network.dims))

    @cached_property
    def axes(self) -> tuple[AxisRules, ...]:
        """One for each axis; none where `unknown` gives a reason."""
        if self.retrace_reason:
            return ()
        if self.never:
            return (AxisRules(SizeSet(), SizeSet()),) * self.trace.network.dims
        found = tuple(rules for chain in self.chains if (rules := _search(chain)))
        return found if len(found) == len(self.chains) else ()

    @cached_property
    def same_size(self) -> tuple[SizeSet, ...]:
        """On each axis, the lengths that run and give every output the input's length; none if that is not known."""
        if not self.axes or self.never:
            return tuple(rules.runs for rules in self.axes)
        network = self.trace.network
        outputs = tuple(network.outputs.values())
        chains = [Chain.of(network, axis, self._pins, self._above_one[axis], outputs) for axis in range(network.dims)]
        found = tuple(rules.runs for chain in chains if (rules := _search(chain)))
        return found if len(found) == len(chains) else ()

    @property
    def unknown(self) -> str | None:
        """Why there are no rules, as a clause."""
        if self.axes:
            return None
        if self.retrace_reason:
            return self.retrace_reason
        if costly := [chain for chain in self.chains if _too_costly(chain)]:
            return f"the strides repeat only every {costly[0].period:,} samples, which is too many sizes to try"
        trace = self.trace
        if lost := next((node.name for node in trace.misfits if trace.is_unknown(node)), None):
            return f"{lost} is not understood"
        for layer in trace.network.layers:
            if not all(map(layer.op.length_rule, range(trace.network.dims))):
                return f"the sizes of {layer.name} follow no rule that is known"
        return "a layer is not understood at some sizes"

    def verdicts(self, length: int) -> list[tuple[bool | None, bool | None]]:
        """Whether a length runs and is clean, on each axis; it is tried where there are no rules."""
        if self.axes:
            return [(length in rules.runs, length in rules.clean) for rules in self.axes]
        return [chain.attempt(length)[:2] for chain in self.chains]

    def nearest(self, size: Size, clean: bool = False) -> list[Size]:
        """`size` itself if it runs (or is clean); else the nearest below and above, as far as there are any."""
        if any(self._above_one) and size != self.trace.size:
            # The rules may ask too much of one axis for a size of other proportions: see `_axes_above_one`.
            there = Trace(self.trace.network, size)
            if not there.misfits:
                return SizeRules(there).nearest(size, clean)
        sets = [rules.clean if clean else rules.runs for rules in self.axes]
        below, above = [], []
        for known, length in zip(sets, size):
            lower, higher = known.at_most(length), known.at_least(length)
            below.append(lower or higher or 0)
            above.append(higher or lower or 0)
        return [side for side in dict.fromkeys([tuple(below), tuple(above)]) if side and all(side)]

    def _follow_channels(self) -> None:
        """Find the faults that no size mends, and the weights that were made for one size of a flattened map."""
        network = self.trace.network
        shapes = {INPUT: Shape(None, network.channels)}
        flattened: dict[str, dict[str, None]] = {}  # for a layer, the maps whose size its channels follow
        for layer in network.layers:
            op, step = layer.op, apply(layer.op, tuple([shapes[name] for name in layer.needs]))
            shapes[layer.name] = step.shape
            if misfit := step.misfit or op.refusal(network.dims):
                self.never, self.note = True, f"At any size, {layer.name} {misfit.reason}."
                return
            if op.needs_two_positions(step.shape.channels):
                self._normalised.append(layer.name)
            maps = {name: None for source in layer.sources for name in flattened.get(source, ())} if flattened else {}
            if op.channel_use == "flattens":
                source = layer.sources[0]
                flattened[layer.name] = maps or ({source: None} if shapes[source].channels else {})
            elif not maps:
                continue
            elif op.in_channels or (op.merges and step.shape.channels):
                self._pin(layer, {name: shapes[name].channels or 1 for name in maps})
            elif len(maps) > 1 and op.merges and op.channel_use != "joins":
                self._retrace(f"{layer.name} needs flattened maps of equal length, which ties the axes")
            elif step.shape.channels is None:
                flattened[layer.name] = maps
            elif op.channel_use == "mixes" and not self.note:
                self._note_trained_size(layer, next(iter(maps)))

    def _follow_lists(self) -> None:
        """The length of a list ties the axes, so the rules hold only while no layer goes by it."""
        listed: set[str] = set()
        last_axis = self.trace.network.dims - 1
        for layer in self.trace.network.layers:
            if layer.type == "list":
                listed.add(layer.name)
            elif not listed.isdisjoint(layer.sources):
                op, rule = layer.op, layer.op.length_rule(last_axis)
                if not op.local and rule and rule.gain == 0:  # it takes any length
                    continue
                if not keeps_length(op, last_axis):
                    self._retrace(f"{layer.name} goes by the length of a list, which ties the axes")
                listed.add(layer.name)

    def _retrace(self, reason: str) -> None:
        self.retrace_reason = self.retrace_reason or reason

    def _axes_above_one(self) -> list[tuple[str, ...]]:
        """For each axis, the layers that must be longer than 1 on it.

        A norm that needs two positions can get them from any axis, which rules for single axes cannot say. So they ask
        it of every axis that can grow, but for those on which the traced size gets by with 1.
        """
        network, axes = self.trace.network, range(self.trace.network.dims)
        fixed = [fixed_lengths(network, axis) for axis in axes] if self._normalised else []
        above_one: list[list[str]] = [[] for _ in axes]
        for name in self._normalised:
            size = self.trace.nodes[name].size
            growing = [axis for axis in axes if name not in fixed[axis]]
            if size and any(size[axis] > 1 for axis in axes if axis not in growing):
                continue
            asked = [axis for axis in growing if not size or size[axis] > 1]
            for axis in asked or axes:
                above_one[axis].append(name)
            if len(growing) > 1 and name == self._normalised[-1] and not self.note:
                self.note = f"One axis may be shorter if another is not: {name} needs more than one position."
        return [tuple(names) for names in above_one]

    def _note_trained_size(self, layer: Layer, flattened: str) -> None:
        node = self.trace.nodes[flattened]
        if node.local and node.size:
            trained = f"Weights of {layer.name} that were trained at {self.trace.label}"
            self.note = f"{trained} need {node.name} to stay {by_axis(node.size)}."

    def _pin(self, layer: Layer, channels: dict[str, int]) -> None:
        nodes, dims = self.trace.nodes, self.trace.network.dims
        sizes = {name: nodes[name].size or () for name in channels}
        if not nodes[layer.name].size:
            # It fails here, so all that is known is the number of positions: take the map to be square.
            (name, count), *others = channels.items()
            wanted = layer.op.in_channels or 0
            side = round((wanted / count) ** (1 / dims))
            if others or not side or side**dims * count != wanted:
                self._retrace(f"the weights of {layer.name} were made for a map whose shape is not known")
                return
            sizes = {name: (side,) * dims}
        self._pins.update(sizes)
        name, size = next(iter(sizes.items()))
        if set(size) != {1}:
            self.note = f"The weights of {layer.name} need {name} to be {by_axis(size)}."


def _too_costly(chain: Chain) -> bool:
    return (chain.period or 0) * len(chain.links) > _MOST_WORK


@lru_cache(maxsize=64)
def _search(chain: Chain) -> AxisRules | None:
    """Each residue of the period alone, up to the longest input that is allowed."""
    period = chain.period
    if period is None or _too_costly(chain):
        return None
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
    """Lap 0, and each lap up to `last` whose attempt differs from the one before.

    Equal attempts at both ends of a stretch hold throughout it (see lengths.py), so only the other stretches are
    split. Changes come early, so a split falls no further than twice the lap that has been reached.
    """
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
