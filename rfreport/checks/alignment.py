"""`merge-shift` and `uneven-padding`: maps that sit off centre."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from rfreport.checks.finding import Finding
from rfreport.checks.fixes import any_of, clean_sizes, edit_hint, size_hint, working_edit, working_sizes
from rfreport.checks.intent import in_place
from rfreport.checks.look_ahead import leaning_axes, time_axes
from rfreport.checks.wording import grouped, likewise, listed
from rfreport.geometry.branches import branches
from rfreport.geometry.confirmed_sizes import size_rules
from rfreport.geometry.fields import Fields, carry
from rfreport.geometry.lengths import geometry_of, padding_used
from rfreport.geometry.shapes import Node
from rfreport.geometry.spans import Span, Uniform
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Margins
from rfreport.network.windows import Window
from rfreport.text import by_axis, compact, pixels

_WITHIN_A_UNIT = " That is within one unit of the coarser branch."
_LEANS_BACK = " The wider one reaches further back than ahead."


class _Shift(NamedTuple):
    merge: Node
    pair: tuple[str, str]  # the branches that are furthest apart
    distance: tuple[float, ...]  # in input pixels


class _Case(NamedTuple):
    shift: _Shift
    suspects: list[Node]  # the layers that may cause it
    excuse: str


def merge_shift(trace: Trace) -> Iterator[Finding]:
    shifts, aligned = [], trace.cached(in_place)
    for node in aligned.layers:
        if node.layer.op.merges and (shift := _shift(node, aligned.fields)):
            parted = branches(aligned.nodes, trace.order, list(shift.pair))
            own = [layer for layer, _ in parted.own]
            if _inherited(aligned, node, parted.forks) or _gathers_phases(node, own, parted.forks):
                continue
            if not any(map(_is_rescaled_input, own)):
                excuse = _excuse(aligned, shift, [*(layer.name for layer in own), *parted.forks])
                shifts.append(_Case(shift, [layer for layer in own if _may_move(layer)], excuse))
    for group in grouped(
        shifts, lambda case: (case.excuse, frozenset(geometry_of(it.layer.op) for it in case.suspects))
    ):
        (merge, pair, distance), _, excuse = group[0]
        also = tuple(case.shift.merge.name for case in group[1:])
        message = f"{merge.name} merges {listed(pair)}, whose fields are centred {pixels(distance)} apart.{excuse}"
        if excuse == _LEANS_BACK:
            hint = "If that is meant to limit the look-ahead, nothing needs to change."
        else:
            suspects = [node for case in group for node in case.suspects]
            hint = _recentred(trace, [merge.name, *also], suspects, slight=bool(excuse))
        yield Finding("merge-shift", merge.name, message + likewise(also), hint, also=also, slight=bool(excuse))


def _excuse(trace: Trace, shift: _Shift, layers: list[str]) -> str:
    """A sentence on why a shift is only a note; else empty. `layers` are those of both branches."""
    fields = [field for name in layers if (field := trace.fields.get(name))]
    axes = [axis for axis, distance in enumerate(shift.distance) if distance]
    pair = [field for name in shift.pair if (field := trace.fields[name])]
    lopsided = set(time_axes(trace)) & set(trace.cached(leaning_axes))
    if all(axis in lopsided and _leans_back(*(field[axis] for field in pair)) for axis in axes):
        return _LEANS_BACK
    if all(any(shift.distance[axis] < (field[axis].jump or 0) for field in fields) for axis in axes):
        return _WITHIN_A_UNIT
    return ""


def _leans_back(*spans: Span) -> bool:
    """Whether the wider field holds the narrower, and adds more before it than after."""
    narrow, wide = sorted(spans, key=lambda span: span.rf)
    if not (narrow.bounds and wide.bounds):
        return False
    return narrow.bounds[0] - wide.bounds[0] > wide.bounds[1] - narrow.bounds[1] >= 0


def _gathers_phases(merge: Node, own: list[Node], forks: list[str]) -> bool:
    """Whether it stacks strided slices of one map as channels, as patch merging does."""
    if merge.layer.op.channel_use != "joins" or len(forks) != 1:
        return False
    slides = [through.slide for node in own for edge in node.step.edges for through in edge.maps]
    only_slices = all(slide and slide.kernel == 1 for slide in slides) and not any(node.step.params for node in own)
    return only_slices and any(slide and slide.stride > 1 for slide in slides)


def _shift(merge: Node, fields: Fields) -> _Shift | None:
    pairs = zip(merge.layer.sources, merge.step.edges)
    known = {source: field for source, edge in pairs if edge.local and (field := fields.get(source))}
    if len(known) < 2:
        return None
    gaps = [_gap(spans, length) for spans, length in zip(zip(*known.values()), merge.size or ())]
    distance, first, second = max(gaps)
    names = list(known)
    return _Shift(merge, (names[first], names[second]), tuple(gap[0] for gap in gaps)) if distance else None


def _gap(spans: Sequence[Span], length: int) -> tuple[float, int, int]:
    """The distance between the furthest centres, at the middle of the map, and which spans those are."""
    doubled, ends = [], set()
    for span in spans:
        start, jump, bounds = span.twice_start, span.jump, span.bounds
        if start is None or jump is None or bounds is None:
            return 0, 0, 0
        doubled.append(start + (length - 1) * jump)
        ends.add(bounds[1])
    gap = max(doubled) - min(doubled)
    if not gap or len(ends) == 1:  # causal branches end together, whatever their centres
        return 0, 0, 0
    # A stretched map has no exact centre, so there only half a unit counts; elsewhere half a pixel does too.
    jump = min(span.jump or 1 for span in spans)
    if gap < (jump if any(span.stretched for span in spans) else min(jump, 1)):
        return 0, 0, 0
    first, second = sorted((doubled.index(min(doubled)), doubled.index(max(doubled))))
    return round(float(Fraction(gap) / 2), 2), first, second


def _inherited(trace: Trace, merge: Node, forks: list[str]) -> bool:
    """Whether the branches agree on the layer where they part, and only pick other phases of its varying field."""
    if len(forks) != 1 or all(isinstance(span, Uniform) for span in trace.fields.get(forks[0]) or ()):
        return False
    return not _shift(merge, carry(trace.nodes, forks[0]))


def _is_rescaled_input(node: Node) -> bool:
    """Whether it was made by averaging or by picking pixels is not known, and so neither is its exact centre."""
    return node.layer.is_input and node.local and not node.step.edges[0].identity


def _may_move(node: Node) -> bool:
    """Whether a layer is anything but a pointwise one or a centred window of stride 1."""
    windows = [through.slide for through in node.step.edges[0].maps]
    return any(window is None or window.stride > 1 or window.before != window.overhang for window in windows)


def _recentred(trace: Trace, merges: list[str], suspects: list[Node], slight: bool) -> str:
    """A slight shift is not worth other kernels, which trained weights would not fit."""

    def mended(tried: Trace) -> bool:
        fields = in_place(tried).fields
        return all(tried.nodes[name].size and not _shift(tried.nodes[name], fields) for name in merges)

    windows = {node.name: op for node in suspects if (op := node.layer.op.window) and op.kind != "deconv"}
    edits = [{name: replace(op, padding=op.half_padding) for name, op in windows.items() if op.padded}]
    if not slight:
        edits.append({name: _centred_on_stride(op) for name, op in windows.items()})
    found = working_edit(trace, edits, mended)
    sizes = working_sizes(trace, clean_sizes(trace), mended)
    if slight and not (found or sizes):
        return "Nothing needs to change, unless outputs must be placed more finely than that."
    return any_of(edit_hint(trace, found) if found else "", size_hint(trace, sizes))


def _centred_on_stride(op: Window) -> Window:
    """With a tap more where need be, each window reaches equally far past both ends of its stride."""
    axes = list(enumerate(op.stride))
    op = replace(op, kernel=tuple(op.kernel[axis] + (op.extent(axis) - stride) % 2 for axis, stride in axes))
    return replace(op, padding=op.half_overlap)


def uneven_padding(trace: Trace) -> Iterator[Finding]:
    uneven = [
        (node.name, used)
        for node in trace.layers
        if (op := node.layer.op.window) and max(op.stride) > 1 and (used := _lopsided(trace, node))
    ]
    if not uneven:
        return
    (name, used), also = uneven[0], tuple(name for name, _ in uneven[1:])
    before, after = map(compact if len(set(used)) == 1 else by_axis, zip(*used))
    message = f"{name} uses padding of {before} before and {after} after, so it treats opposite borders differently."
    rules, clean = trace.cached(size_rules), clean_sizes(trace)
    if clean:
        hint = size_hint(trace, clean)
    elif rules.unknown:
        hint = f"The clean sizes are unknown, since {rules.unknown}."
    else:
        hint = "That comes with the design, so keep the input size."
    yield Finding("uneven-padding", name, message + likewise(also), hint, also=also)


def _lopsided(trace: Trace, node: Node) -> list[Margins]:
    """The padding used on each axis, if a strided one uses more on one side."""
    source, used, uneven = trace.nodes[node.layer.sources[0]].layer, [], False
    for axis, through in enumerate(node.step.edges[0].maps if node.step.edges else ()):
        if window := through.slide:
            margins = source.op.added_padding(axis)
            before, after = (max(side, 0) for side in padding_used(window, margins))
            causal = axis == trace.network.time_axis and before > 0 and window.after + margins[1] == 0
            uneven = uneven or (window.stride > 1 and before != after and not causal)
            used.append((before, after))
    return used if uneven else []
