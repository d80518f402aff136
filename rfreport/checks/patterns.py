"""`gridding` and `checkerboard`: regular patterns that a network prints on its output."""

from collections.abc import Iterator
from itertools import islice
from math import gcd, prod

from rfreport.checks.finding import Finding
from rfreport.checks.fixes import NO_FIX, Edit, as_wide_as_stride, edit_hint, reshaped, working_edit
from rfreport.checks.intent import in_place
from rfreport.checks.wording import grouped, likewise
from rfreport.geometry.holes import Filling, filling
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.geometry.walk import ancestors
from rfreport.network.axes import AxisMap
from rfreport.network.windows import Window
from rfreport.text import by_axis, compact

_MOST_TRIED = 4
_NEARLY_SOLID = 0.95  # the share of its field that a unit reads


def gridding(trace: Trace) -> Iterator[Finding]:
    sparse = {node.name for node in trace.layers if _is_sparse(trace, node)}
    for end in dict.fromkeys(head.node.name for head in trace.heads):
        earlier = ancestors(trace.nodes, end)[::-1] if sparse else []
        suspects = [node for node in earlier if node.name in sparse]
        if suspects and (fill := filling(trace, end)) and fill.holes and not _meant(trace, end):
            sparse.difference_update(node.name for node in suspects)  # other outputs would repeat the cause
            yield _gridding(trace, end, fill, [node for node in earlier if _opens_holes(trace, node)], suspects)


def _meant(trace: Trace, end: str) -> bool:
    """Whether the holes come from attention on a grid, or the like, and not from the windows."""
    aligned = trace.cached(in_place)
    return aligned is not trace and not ((fill := filling(aligned, end)) and fill.holes)


def _gridding(trace: Trace, end: str, fill: Filling, openers: list[Node], suspects: list[Node]) -> Finding:
    def mended(tried: Trace) -> bool:
        after = filling(tried, end)
        return after is not None and after.exact and not after.holes

    windows = {node.name: _dense(op) for node in suspects if (op := node.layer.op.window)}
    likely = dict.fromkeys(node.name for node in (*openers[::-1], *suspects) if node.name in windows)
    edits: list[Edit] = [{name: windows[name]} for name in islice(likely, _MOST_TRIED)]
    edits += [{node.name: windows[node.name] for node in openers if node.name in windows}, windows]
    found = working_edit(trace, edits, mended)
    names = [node.name for node in openers or suspects]
    first, *also = [name for name in names if found and name in found.edit] or names
    message = (
        f"The field of {first} has holes{f', and they reach {end}' * (end != first)}: "
        f"a unit there reads {'at most ' * (not fill.exact)}{fill.pixels:,} of the {prod(fill.box):,} "
        f"{'samples' if len(fill.box) == 1 else 'pixels'} in its field of {by_axis(fill.box)}."
    )
    hint = NO_FIX
    if found:
        field = by_axis(span.rf for span in found.trace.fields[end] or ())
        hint = edit_hint(trace, found, f"the field is then {field}, with no holes")
    slight = fill.exact and fill.pixels >= _NEARLY_SOLID * prod(fill.box)
    return Finding("gridding", first, message + likewise(also), hint, also=tuple(also), slight=slight)


def _maps(node: Node) -> tuple[AxisMap, ...]:
    edges = node.step.edges
    if not edges or node.layer.op.looks_aside or edges[0].unknown:
        return ()
    return edges[0].maps if edges[0].local and not edges[0].identity else ()


def _is_sparse(trace: Trace, node: Node) -> bool:
    """Whether a layer is dilated, or skips so many samples that its neighbouring units may not touch."""
    for axis, through in enumerate(_maps(node)):
        if (window := through.window) and window.dilation > 1 and window.kernel > 1:
            return True
        if through.step > through.width and (field := trace.shortest_fields.get(node.name)):
            span = field[axis]
            if span.jump is None or span.jump > span.rf_min:
                return True
    return False


def _opens_holes(trace: Trace, node: Node) -> bool:
    """Whether the fields of a window's neighbouring taps do not touch."""
    maps = _maps(node)
    return any(
        (window := through.slide) and window.kernel > 1 and window.dilation * (span.jump or 0) > span.rf
        for through, span in zip(maps, (maps and trace.fields.get(node.layer.sources[0])) or ())
    )


def _dense(op: Window) -> Window:
    """Undilated; or if it is so already, as wide as its stride."""
    if max(op.dilation) > 1:
        return reshaped(op, dilation=(1,) * len(op.kernel))
    return as_wide_as_stride(op)


def checkerboard(trace: Trace) -> Iterator[Finding]:
    uneven = [
        (node, op)
        for node in trace.layers
        if (op := node.layer.op.window) and op.kind == "deconv" and op.weighted and len(set(_overlaps(node))) > 1
    ]
    for group in grouped(uneven, lambda pair: (pair[1].kernel, pair[1].stride, pair[1].dilation)):
        (node, op), also = group[0], tuple(other.name for other, _ in group[1:])
        fewest, most = _overlaps(node)
        dilated = f" and dilation {compact(op.dilation)}" * (max(op.dilation) > 1)
        message = (
            f"{node.name} overlaps unevenly: with kernel {compact(op.kernel)} at stride {compact(op.stride)}{dilated}, "
            f"its units sum from {fewest} to {most} taps, in a repeating pattern."
        )
        yield Finding("checkerboard", node.name, message + likewise(also), _evened(trace, group), also=also)


def _overlaps(node: Node) -> tuple[int, int]:
    """The fewest and the most taps that land on one unit, away from the borders."""
    fewest = most = 1
    for through in _maps(node):
        if (window := through.window) and window.transposed and window.source > 1:
            common = gcd(window.stride, window.dilation)  # the taps reach only one phase in this many
            fewest *= window.kernel // window.stride if common == 1 else 0
            most *= -(window.kernel * common // -window.stride)
    return fewest, most


def _evened(trace: Trace, group: list[tuple[Node, Window]]) -> str:
    def mended(tried: Trace) -> bool:
        pairs = [(node, tried.nodes[node.name]) for node, _ in group]
        return all(old.size == new.size and len(set(_overlaps(new))) == 1 for old, new in pairs)

    first = group[0][1]
    kernel = tuple(-(taps // -stride) * stride for taps, stride in zip(first.kernel, first.stride))
    ones, wider = (1,) * len(kernel), tuple(taps + stride * (stride > 1) for taps, stride in zip(kernel, first.stride))
    edits = [{node.name: reshaped(op, taps, ones) for node, op in group} for taps in (kernel, wider)]
    found = working_edit(trace, edits, mended)
    return edit_hint(trace, found, "the size stays, and the overlap is even") if found else NO_FIX
