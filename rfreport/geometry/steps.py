"""One op on given input shapes: its output, its maps and its cost."""

from functools import lru_cache

from msgspec import Struct

from rfreport import limits
from rfreport.geometry.context import OpenSides, open_sides
from rfreport.network.axes import AxisMap
from rfreport.network.base import MisfitError, Op, Shape
from rfreport.network.kept import Kept

Maps = tuple[AxisMap, ...]  # one for each axis


class Edge(Struct, frozen=True, cache_hash=True):
    """How a layer reads one of its sources."""

    maps: Maps
    local: bool  # on every axis
    local_axes: frozenset[int]  # those on which a unit has a place on the source
    narrow_axes: frozenset[int]  # of those, the ones on which it reads less than the whole source
    identity: bool
    opened: OpenSides
    detached: bool  # it reads nothing
    unknown: bool  # what it reads
    slides: bool  # it is a sliding window on every axis


class Step(Struct, frozen=True):
    shape: Shape
    edges: tuple[Edge, ...] = ()  # one for each source; none where the size is unknown
    params: int | None = None
    macs: int | None = None
    misfit: MisfitError | None = None
    keeps_context: bool = False  # each unit reads a bounded part of each source, as in most layers


@lru_cache(maxsize=16384)
def apply(op: Op, inputs: tuple[Shape, ...]) -> Step:
    op, sizes, channels = op.at(inputs), [source.size for source in inputs if source.size], None
    try:
        channels = op.channels(inputs)
        if len(sizes) < len(inputs):
            shape = Shape(None, channels)
            return Step(shape, params=op.params(inputs[0], shape))
        if refusal := op.refusal(len(sizes[0])):
            raise refusal
        by_axis = [op.fit(axis, lengths) for axis, lengths in enumerate(zip(*sizes))]
    except MisfitError as misfit:
        macs = 0 if op.stated_macs == 0 else None
        return Step(Shape(None, channels), macs=macs, misfit=misfit.with_traceback(None))
    shape = Shape(tuple([maps[0].length for maps in by_axis]), channels)
    if max(shape.size or ()) > limits.MAP_LENGTH or (channels or 0) > limits.MAP_CHANNELS:
        reason = f"is past the limit of {limits.MAP_LENGTH:,} samples on an axis, or has too many channels"
        return Step(Shape(None, None), misfit=MisfitError("invalid", reason, "Check the scales and repeats before it."))
    if shape.positions == 1 and op.needs_two_positions(channels):
        reason = "normalises a single position, which PyTorch refuses for one sample"
        return Step(Shape(None, channels), misfit=MisfitError("does-not-fit", reason))
    edges = tuple(map(edge_of, zip(*by_axis)))
    keeps_context = not op.global_statistics and all(it.local and not (it.opened or it.unknown) for it in edges)
    params, macs = op.params(inputs[0], shape), op.total_macs(inputs, shape)
    return Step(shape, edges, params, macs, None, keeps_context)


@lru_cache(maxsize=16384)
def kept_for_backward(op: Op, inputs: tuple[Shape, ...]) -> Kept | None:
    step = apply(op, inputs)
    return op.at(inputs).total_kept(inputs, step.shape) if step.shape.size else None


@lru_cache(maxsize=4096)  # layers that differ in channels alone share one
def edge_of(maps: Maps) -> Edge:
    contexts = [through.context for through in maps]
    local_axes = frozenset(axis for axis, context in enumerate(contexts) if context in ("local", "unknown"))
    return Edge(
        maps,
        local=len(local_axes) == len(maps),
        local_axes=local_axes,
        narrow_axes=frozenset(axis for axis in local_axes if not all(maps[axis].unbounded) or maps[axis].spacing > 1),
        identity=all(through.identity for through in maps),
        opened=open_sides([through.unbounded for through in maps]),
        detached="none" in contexts,
        unknown="unknown" in contexts,
        slides=all(through.slide for through in maps),
    )
