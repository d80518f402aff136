"""Answers about one unit, one pixel, or one layer measured on another."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from rfreport.errors import InputError
from rfreport.geometry.caveats import caveats_on
from rfreport.geometry.fields import Field, carry
from rfreport.geometry.footprint import Box, Grid, reads, seen_by, single
from rfreport.geometry.shapes import Node
from rfreport.geometry.spans import Span
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import ancestors
from rfreport.network.base import Size
from rfreport.network.graph import INPUT
from rfreport.text import by_axis, plural


@dataclass(frozen=True)
class Place:
    """Where a unit looks."""

    center: tuple[float, ...] | None  # of its nominal field; pixel 0's centre is 0.5
    rf: Size | None  # the layer's nominal field
    box: Box  # first and last index, on each axis, of the pixels really read; empty if none is
    pixels: int
    upper_bound: bool = False  # `box` and `pixels` may hold more than is read


@dataclass(frozen=True)
class Viewers:
    """The units that see a pixel."""

    box: Box
    units: int
    upper_bound: bool = False  # both may hold units that do not see it


def locate(trace: Trace, layer: str, unit: Sequence[int], on: str = INPUT) -> Place:
    node, origin = _pair(trace, layer, on)
    footprint = reads(trace.nodes, node.name, _position(node, unit, "unit"), origin.name)
    field = _field(trace, node, origin)
    centers = [center for span, index in zip(field or (), unit) if (center := _center(span, index)) is not None]
    return Place(
        center=tuple(centers) if len(centers) == len(unit) else None,
        rf=tuple(span.rf for span in field) if field else None,
        box=footprint.box,
        pixels=footprint.count,
        upper_bound=bool(caveats_on(trace, layer, on).doubt),
    )


def viewers(trace: Trace, layer: str, pixel: Sequence[int], on: str = INPUT) -> Viewers:
    node, origin = _pair(trace, layer, on)
    footprint = seen_by(trace.nodes, node.name, _position(origin, pixel, "pixel"), origin.name)
    return Viewers(footprint.box, footprint.count, bool(caveats_on(trace, layer, on).doubt))


def field_on(trace: Trace, layer: str, on: str = INPUT) -> Size | None:
    field = _field(trace, *_pair(trace, layer, on))
    return tuple(span.rf for span in field) if field else None


def _center(span: Span, index: int) -> float | None:
    if span.twice_start is None or span.jump is None:
        return None
    return float(Fraction(span.twice_start) / 2 + index * span.jump)


def _field(trace: Trace, node: Node, origin: Node) -> Field | None:
    return (trace.fields if origin.name == INPUT else carry(trace.nodes, origin.name)).get(node.name)


def _pair(trace: Trace, layer: str, on: str) -> tuple[Node, Node]:
    node, origin = trace.nodes[layer], trace.nodes[on]
    if node.blocked_by:
        cause = trace.fault(node)
        raise InputError(
            f"`{layer}` has no size at {trace.label}, because `{node.blocked_by}` {cause}; `rfreport check` says more"
        )
    if not any(earlier is origin for earlier in ancestors(trace.nodes, node.name)):
        raise InputError(f"`{layer}` does not read `{on}`; measure on a layer that leads to it")
    return node, origin


def _position(node: Node, position: Sequence[int], noun: str) -> Grid:
    size = node.size or ()
    if len(position) != len(size):
        raise InputError(f"a {noun} of `{node.name}` takes {plural(len(size), 'number')}, one for each axis")
    if not all(0 <= index < length for index, length in zip(position, size)):
        last = ",".join(str(length - 1) for length in size)
        given = ",".join(map(str, position))
        raise InputError(f"{noun} {given} is outside `{node.name}`, which is {by_axis(size)}; the last is {last}")
    return single(position)


def further_inputs(trace: Trace, layer: str) -> list[str]:
    """The inputs besides `input` that a layer is computed from, and that lie on its grid."""
    return [node.name for node in reversed(ancestors(trace.nodes, layer)) if node.layer.is_input and node.local]
