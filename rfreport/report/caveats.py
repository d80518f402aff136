"""The sentences that go with a drawn footprint, in the explorer and under the pictures."""

from itertools import islice

from rfreport.geometry.caveats import Caveats, Doubt, WindowedLayer, opener_names
from rfreport.geometry.context import sides_on
from rfreport.geometry.shapes import Node
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Sides
from rfreport.network.graph import AXIS_NAMES
from rfreport.text import compact, joined, plural

_MOST_NAMED = 3
_WAYS = {
    (True, True): "along the whole",
    (True, False): "back to the start of the",
    (False, True): "on to the end of the",
}


def doubt_sentence(doubt: Doubt | None) -> str:
    return f"This is an upper bound, because {doubt.layer} {doubt.reason}." if doubt else ""


def context_sentence(trace: Trace, node: Node, own: Caveats) -> str:
    if not (own.openers and node.context):
        return ""
    count = own.openers.bit_count()
    names = list(islice(opener_names(trace, own), 1 if count > _MOST_NAMED else count))
    layers = joined([*names, *[plural(count - 1, "later layer")] * (count > _MOST_NAMED)])
    kind = "Global context" if node.context == "whole" else f"Context {_open_axes(node)}"
    return f"{kind} comes from {layers}."


def windows_sentence(windows: WindowedLayer | None) -> str:
    if not windows:
        return ""
    cut = [blocks for blocks in windows.maps if blocks]
    sizes = compact(blocks.queries if blocks else None for blocks in windows.maps)
    if len(cut) < len(windows.maps):
        names = AXIS_NAMES[len(windows.maps)]
        sizes = joined([f"{blocks.queries} in {name}" for blocks, name in zip(windows.maps, names) if blocks])
    kinds = {
        f"shifted by {compact(blocks.shift for blocks in cut)}": any(blocks.shift for blocks in cut),
        f"dilated by {compact(blocks.dilation for blocks in cut)}": any(blocks.dilation > 1 for blocks in cut),
        "with a halo": any(blocks.before or blocks.after for blocks in cut),
        "masked": any((blocks.behind, blocks.ahead) != (None, None) for blocks in cut),
    }
    words = [f"{windows.layer} attends within windows of {sizes}", *(kind for kind, holds in kinds.items() if holds)]
    return ", ".join(words) + "."


def _open_axes(node: Node) -> str:
    dims = len(node.size or ())
    axes: dict[Sides, list[str]] = {}
    for axis, name in enumerate(AXIS_NAMES[dims] if dims > 1 else ["signal"]):
        axes.setdefault(sides_on(node.paths or (), axis), []).append(name)
    return joined([f"{_WAYS[sides]} {joined(names)}" for sides, names in axes.items() if any(sides)])
