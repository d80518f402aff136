"""How far an output looks behind and ahead on the time axis."""

from math import ceil, floor
from typing import NamedTuple

import numpy as np

from rfreport.geometry.chunks import chunking
from rfreport.geometry.shapes import Node
from rfreport.geometry.spans import Span
from rfreport.geometry.tiling import Obstacle, beyond_field, covered, local_maps
from rfreport.geometry.trace import Trace
from rfreport.network.axes import Exact


class Streaming(NamedTuple):
    """Input samples that an output reads, before and after those that it stands for."""

    output: str
    behind: int | None = None  # None: unknown, or with no bound
    ahead: int | None = None
    causal: bool | None = None
    reason: str | None = None  # a clause: why figures are missing, or where they do not hold
    all_behind: str | None = None  # the first layer through which it reads all of the past
    all_ahead: str | None = None
    frame: int | None = None  # the largest jump on the way to it, if that is a whole number
    chunk: int | None = None  # chunks are multiples of it; None if the output cannot be given chunk by chunk
    latency: int | None = None  # with the shortest chunks, the most samples from one's start until its output is given
    no_chunks: str | None = None  # a clause: why there is no `chunk`, where `reason` does not say

    def why_empty(self, figure: str) -> str:
        """A clause on why `behind`, `ahead` or `causal` is None."""
        if through := {"behind": self.all_behind, "ahead": self.all_ahead}.get(figure):
            return f"there is no bound, through {through}"
        return self.reason or ""


class _Way(NamedTuple):
    """What lies on the way to a layer. Of each kind it keeps the first, with its place in network order."""

    largest_jump: Exact
    obstacle: tuple[bool, int, Obstacle] | None  # one that is certain goes before all that are in doubt
    all_behind: tuple[int, str] | None
    all_ahead: tuple[int, str] | None
    mirror: tuple[int, str] | None


STREAM_FIGURES = ("causal", "ahead", "behind")  # those that `expect` takes


def streamings(trace: Trace, axis: int = 0) -> list[Streaming]:
    """One for each output."""
    return [_streaming(trace, output, layer, axis) for output, layer in trace.network.outputs.items()]


class FieldReach(NamedTuple):
    """In samples, by the field alone: a global norm or an LSTM does not count."""

    span: Span
    jump: Exact
    first_sample: Exact
    behind: int
    ahead: int


def field_reach(trace: Trace, layer: str, axis: int) -> FieldReach | None:
    """None if the layer's units have no regular place on the input."""
    field, size = trace.fields.get(layer), trace.nodes[layer].size
    span = field[axis] if field else None
    if not (span and size and span.bounds and span.jump):
        return None
    (low, high), first = span.bounds, max(covered(span, trace.size[axis], size[axis])[0], 0)
    return FieldReach(span, span.jump, first, max(floor(first - low), 0), max(floor(high - first - span.jump) + 1, 0))


def _streaming(trace: Trace, output: str, layer: str, axis: int) -> Streaming:
    way = trace.cached(_ways, axis)[layer]
    frame = int(way.largest_jump) if way.largest_jump and way.largest_jump == int(way.largest_jump) else None
    if way.obstacle:
        first = way.obstacle[-1]
        return Streaming(output, causal=False if first.certain else None, reason=first.reason, frame=frame)
    all_behind, all_ahead, mirror = (met[1] if met else None for met in (way.all_behind, way.all_ahead, way.mirror))
    if not (reach := field_reach(trace, layer, axis)):
        return Streaming(output, reason=f"the units of {output} have no regular place on the input", frame=frame)
    behind, ahead = None if all_behind else reach.behind, None if all_ahead else reach.ahead
    causal: bool | None = ahead == 0
    caveat = None
    if ahead and layer in trace.upper_bounds:
        causal, caveat = None, f"the field of {output} is an upper bound, so it may read less far ahead"
    elif ahead and frame and _stays_in_frame(reach.span, frame):
        caveat = f"it reads to the end of its frame of {frame} samples, and no further"
    elif ahead == 0 and mirror:
        caveat = f"near the start, the mirrored padding of {mirror} reads ahead"
    found = Streaming(output, behind, ahead, causal, caveat, all_behind, all_ahead, frame)
    chunks = trace.cached(chunking, axis)
    if layer not in chunks.caches:
        return found._replace(no_chunks=chunks.obstacles.get(layer))
    unanswered = max(ceil(-chunks.caches[layer].owed * reach.jump - reach.first_sample), 0)
    return found._replace(chunk=chunks.step, latency=chunks.step + unanswered)


def on_time_axis(trace: Trace, layer: str) -> Streaming:
    """Use it as `trace.cached(on_time_axis, layer)`."""
    axis = trace.network.time_axis
    if axis is None:
        return Streaming(layer, reason="the network has no time axis")
    return _streaming(trace, layer, layer, axis)


def _ways(trace: Trace, axis: int) -> dict[str, _Way]:
    """For every layer, in one pass, since each of many outputs may come after most of the network."""
    ways: dict[str, _Way] = {}
    for place, (name, node) in enumerate(trace.nodes.items()):
        field, here = trace.fields.get(name), (place, name)
        obstacle = beyond_field(trace, node, axis) if place else None
        own = _Way(
            (field[axis].jump or 0) if field and not field[axis].stretched else 0,
            obstacle and (not obstacle.certain, place, obstacle),
            here if _is_unbounded(trace, node, axis, side=0) else None,
            here if _is_unbounded(trace, node, axis, side=1) else None,
            here if _mirrors(node, axis) else None,
        )
        jumps, *met = zip(own, *(ways[source] for source in node.layer.sources))
        ways[name] = _Way(max(jumps), *(min(filter(None, found), default=None) for found in met))
    return ways


def _is_unbounded(trace: Trace, node: Node, axis: int, side: int) -> bool:
    branches = zip(node.layer.sources, node.step.edges)
    return any(edge.maps[axis].unbounded[side] and trace.nodes[source].paths for source, edge in branches)


def _stays_in_frame(span: Span, frame: int) -> bool:
    """A codec's output waits for its frame to fill, and is causal frame by frame."""
    if not (span.period and span.jump and span.period * span.jump % frame == 0):
        return False
    units = np.arange(span.period)
    return bool((span.at(units)[1] < (units * float(span.jump) // frame + 1) * frame).all())


def _mirrors(node: Node, axis: int) -> bool:
    return any(through.border == "reflect" and through.overreach[0] > 0 for through in local_maps(node, axis))
