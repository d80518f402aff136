"""The top-down derivation of a field, as lines of arithmetic."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rfreport.geometry.top_down import Descent, descend
from rfreport.geometry.trace import Trace
from rfreport.network.graph import AXIS_NAMES
from rfreport.tables.advice import Ruler

_MOST_STEPS = 36


class DerivationLine(NamedTuple):
    layers: str
    working: str
    result: int


class Derivation(NamedTuple):
    axes: list[str]  # those that it holds for; empty for all
    steps: list[DerivationLine]
    measure: str  # the result in ms or mm, on those axes


def derivations(trace: Trace, layer: str, ruler: Ruler) -> list[Derivation]:
    alike: dict[tuple[DerivationLine, ...], list[int]] = {}
    names = AXIS_NAMES[trace.network.dims]
    for axis in range(len(names)):
        if steps := _steps(descend(trace, layer, axis) or ()):
            alike.setdefault(tuple(steps), []).append(axis)
    found = []
    for lines, axes in alike.items():
        named = [] if len(axes) == len(names) else [names[axis] for axis in axes]
        found.append(Derivation(named, list(lines), ruler.on(axes).in_units([lines[-1].result] * len(axes))))
    return found


def _steps(path: Sequence[Descent]) -> list[DerivationLine]:
    growing = [descent for descent in path if not descent.above == descent.alone == descent.below]
    steps = [step for descent in growing for step in _worked(descent)]
    if len(steps) > _MOST_STEPS:
        steps = [step for _, run in groupby(growing, _repeated) for step in _worked_at_once(list(run))]
    if (extra := len(steps) - _MOST_STEPS) > 0:
        first = _MOST_STEPS // 2
        last = first + extra
        gap = DerivationLine(f"{extra + 1:,} more steps", "…", steps[last].result)
        steps = [*steps[:first], gap, *steps[last + 1 :]]
    return steps


def _worked(descent: Descent) -> Iterator[DerivationLine]:
    node, through, above, alone, below = descent
    if window := through.slide:
        yield DerivationLine(node.name, f"{window.extent} + ({above} − 1) × {window.stride} =", alone)
    elif through.window:
        yield DerivationLine(node.name, f"{above}, transposed, span", alone)
    elif through.step != 1:
        yield DerivationLine(node.name, f"{above}, resized, span", alone)
    else:
        yield DerivationLine(node.name, f"{above} span", alone)
    if below != alone:
        yield DerivationLine("", "with the other branches", below)


def _repeated(descent: Descent) -> object:
    """Equal for neighbours that each add the same."""
    plain = descent.through.slide and descent.through.step == 1 and descent.alone == descent.below
    return descent.alone - descent.above if plain else descent.node.name


def _worked_at_once(run: list[Descent]) -> Iterator[DerivationLine]:
    first, last = run[0], run[-1]
    if len(run) == 1:
        yield from _worked(first)
    else:
        working = f"{first.above} + {len(run)} × {first.alone - first.above} ="
        yield DerivationLine(f"{len(run)} layers, down to {last.node.name}", working, last.below)
