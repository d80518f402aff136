"""The sizes at which a model's own code runs.

A module's layers at one size prove nothing about another: its code may check the size, or build other layers there. So
the rules that follow from the layers only propose sizes. Each size that is named has been tried on the code, and a rule
is kept only if the code agrees with it at a spread of sizes.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from msgspec.structs import replace

from rfreport import limits
from rfreport.geometry.preparation import resized_input
from rfreport.geometry.size_rules import AxisRules, SizeRules
from rfreport.geometry.size_sets import SizeSet
from rfreport.geometry.trace import Trace
from rfreport.network.base import Size
from rfreport.network.graph import ModelCode
from rfreport.network.ops import Global
from rfreport.text import by_axis

_ROUND_STEPS = (2, 4, 8, 16, 32, 64, 128, 256, 224, 1024)  # the multiples that models usually ask for
_MOST_STEPS = 48  # in one direction, one length after the other
_MOST_LEAST = 72  # enough for five strides of 2 before a norm


def size_rules(trace: Trace) -> "AnyRules":
    """Use it as `trace.cached(size_rules)`."""
    code = trace.network.code
    return ConfirmedRules(trace, code) if code else SizeRules(trace)


class ConfirmedRules:
    """Answers as `SizeRules` does."""

    def __init__(self, trace: Trace, code: ModelCode) -> None:
        self.trace = trace
        self._code = code
        self._size = trace.size

    @cached_property
    def axes(self) -> tuple[AxisRules, ...]:
        return () if self._exception else self._from_least

    @cached_property
    def same_size(self) -> tuple[SizeSet, ...]:
        """Code that reads a size may resize its output at some sizes only, so it has no such rule."""
        if self.retrace_reason or not (self._proposed and self._complete) or self._complete.one_size_only:
            return ()
        least = [rules.runs.at_least(1) or 1 for rules in self.axes]
        return tuple(known.starting_at(length) for known, length in zip(self._proposed.same_size, least))

    @property
    def unknown(self) -> str | None:
        if self.axes:
            return None
        if not self._proposed:
            return (
                "none of the sizes that were tried runs" if self._fails else "the model's code was not read to its end"
            )
        if self._exception:
            verb = "runs" if self._code.runs_at(self._exception) else "does not run"
            return f"the model's code {verb} at {by_axis(self._exception)}, against the rule of its layers"
        return self._proposed.unknown

    @property
    def note(self) -> str:
        return self._proposed.note if self._proposed else ""

    @property
    def size_read(self) -> str | None:
        code = self._complete.network.code if self._complete else None
        return (code or self._code).size_read

    @property
    def retrace_reason(self) -> str | None:
        if not self.axes:
            return self.unknown
        return self.size_read and f"the model's code reads a size at {self.size_read}"

    def verdicts(self, length: int) -> list[tuple[bool | None, bool | None]]:
        """For use where there is no `retrace_reason`."""
        return [(length in rules.runs, length in rules.clean) for rules in self.axes]

    def nearest(self, size: Size, clean: bool = False) -> list[Size]:
        if clean:
            proposed = self._proposed.nearest(size, clean=True) if self._proposed else []
            return [other for other in proposed if self._code.runs_at(other)]
        if self._code.runs_at(size):
            return [size]
        if self._running is None:
            return []
        below, above = (self._toward(size, self._running, direction) for direction in (-1, 1))
        return sorted({below, above})

    @property
    def _fails(self) -> bool:
        return self._code.runs_at(self._size) is False

    @cached_property
    def _running(self) -> Size | None:
        """Some size that runs: this one if it can be."""
        if not self._fails:
            return self._size if self._code.runs_at(self._size) else None
        return next((size for size in self._guesses() if self._code.runs_at(size)), None)

    @cached_property
    def _complete(self) -> Trace | None:
        """The network at a size where all its layers were read."""
        if self._running is None:
            return None
        if self._running == self._size:
            return self.trace
        return Trace(self._code.network_at(self._running), self._running)

    @cached_property
    def _proposed(self) -> SizeRules | None:
        if not self._complete:
            return None
        network, found = self._complete.network, resized_input(self._complete)
        if not (network.single_size and found):
            return SizeRules(self._complete)
        # All that was worked out for this size holds at any other, as long as the resizing gives what it does here.
        resize, size = found.resize, found.resize.size or ()
        fixed = replace(resize.layer, op=Global(size=size), like=None)
        layers = tuple(fixed if layer is resize.layer else layer for layer in network.layers)
        rules = SizeRules(Trace(replace(network, layers=layers, single_size=None), self._complete.size))
        rules.note = f"The model resizes its input, so `clean` is judged where {resize.name} gives {by_axis(size)}."
        return rules

    @cached_property
    def _from_least(self) -> tuple[AxisRules, ...]:
        """The layers' rules, less the smallest sizes if the code refuses them, as PyTorch's norms do a single pixel."""
        axes = self._proposed.axes if self._proposed else ()
        rising = zip(*(_members(rules.runs, 1, 1) for rules in axes))
        least = next((size for size in islice(rising, _MOST_LEAST) if self._code.runs_at(size)), None)
        if least is None:
            return axes
        return tuple(AxisRules(*(known.starting_at(length) for known in rules)) for rules, length in zip(axes, least))

    @cached_property
    def _exception(self) -> Size | None:
        """A size at which the code does otherwise than the layers' rules say."""
        sets = [rules.runs for rules in self._from_least]
        spread = zip(*(_spread(known, length) for known, length in zip(sets, self._size)))
        for size in dict.fromkeys(spread):
            if self._code.runs_at(size) != all(length in known for length, known in zip(size, sets)):
                return size
        return None

    def _guesses(self) -> Iterator[Size]:
        """Likeliest first: what the layers before the failure allow, round sizes, and then any near this one."""
        size, network = self._size, self.trace.network
        so_far = tuple(layer for layer in network.layers if layer.type != "failure")
        yield from SizeRules(Trace(replace(network, layers=so_far), size)).nearest(size)
        rounded = [tuple(way(length, step) for length in size) for step in _ROUND_STEPS for way in (_up, _down)]
        squares = [(length,) * len(size) for other in rounded for length in other]
        shifts = [sign * step for step in range(1, _MOST_STEPS // 2) for sign in (1, -1)]
        shifted = [tuple(length + shift for length in size) for shift in shifts]
        guesses = dict.fromkeys([*rounded, *self._code.usual_sizes, *squares, *shifted])
        yield from (guess for guess in guesses if min(guess) >= 1 and max(guess) <= limits.LENGTH)

    def _toward(self, size: Size, running: Size, direction: int) -> Size:
        """Move each axis of a size that runs as near to `size` as it will go, on one side of it if it can."""
        together = len(set(size)) == len(set(running)) == 1
        groups = [range(len(size))] if together else [range(axis, axis + 1) for axis in range(len(size))]
        for axes in groups:
            lengths = chain(*(self._lengths(axes[0], size[axes[0]], running, way) for way in (direction, -direction)))
            tried = (tuple(length if axis in axes else old for axis, old in enumerate(running)) for length in lengths)
            running = next((other for other in tried if self._code.runs_at(other)), running)
        return running

    def _lengths(self, axis: int, start: int, running: Size, direction: int) -> list[int]:
        """Lengths to try on one axis, nearest first."""
        near: Iterable[int] = range(start, limits.LENGTH + 1) if direction > 0 else range(start, 0, -1)
        if self._proposed and self._proposed.axes:
            near = _members(self._proposed.axes[axis].runs, start, direction)
        way = _up if direction > 0 else _down
        lengths = {*islice(near, _MOST_STEPS), running[axis], *(way(start, step) for step in _ROUND_STEPS)}
        on_this_side = [length for length in lengths if (length - start) * direction >= 0 and length >= 1]
        return sorted(on_this_side, reverse=direction < 0)


AnyRules = SizeRules | ConfirmedRules


def _up(length: int, step: int) -> int:
    return length + -length % step


def _down(length: int, step: int) -> int:
    return length - length % step


def _members(known: SizeSet, start: int, direction: int) -> Iterator[int]:
    following = known.at_least if direction > 0 else known.at_most
    length = following(start)
    while length:
        yield length
        length = following(length + direction)


def _spread(known: SizeSet, length: int) -> list[int]:
    """Lengths to test a rule on: this one, its neighbours, and some that it allows, from the least to a large one."""
    allowed = [known.at_least(wanted) for wanted in (1, length + 2, 2 * length + 1, 8 * length)]
    return [length, length + 1, max(length - 1, 1), *(found or length for found in allowed)]
