"""A loop over the positions of an axis, as one layer.

A model that calls a cell for each step leaves a slice for each position, the cell's layers many times over, and at last
a join of the results. Whatever the cell computes, the slices that each result depends on say what the loop is: all up
to its own, all from its own on, or its own alone. The loop's weights and cost are those of its layers together.

The positions that a layer depends on are kept as the bits of an integer. A slice has one bit, and any other layer of
the loop has the union of its sources' bits. That is exact, since no layer within a step reads another position. The
results' bits are then compared with the three patterns, and if none matches, the join is not taken for a loop.
"""

from collections import defaultdict
from typing import Any

from rfreport.network.graph import AXES
from rfreport.network.sequences import Direction
from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, keeps_positions, macs_in, per_axis, set_total_macs, sides_of
from rfreport.readers.builder.layouts import Factor
from rfreport.readers.builder.signals import recurrence
from rfreport.readers.builder.values import DraftLayer, Tensor

Reads = dict[DraftLayer, int]  # for each map that the loop goes through, a bit for each position that is read


def rolled_up(builder: Builder, parts: list[Tensor], place: int) -> Tensor | None:
    """The parts joined at `place`, if they are the results of such a loop."""
    first = parts[0]
    if len(parts) < 2 or any(x.shape[place] != 1 or x.layer.shape != first.layer.shape for x in parts):
        return None
    for axis, length in enumerate(first.layer.size):
        if length == 1 and first.layer.samples == 1 and (layer := _along(builder, [x.layer for x in parts], axis)):
            return Tensor(layer, layouts.replaced(first.layout, {place: (Factor(axis, len(parts)),)}))
    return None


def _along(builder: Builder, results: list[DraftLayer], axis: int) -> DraftLayer | None:
    """The one layer, if these are the results of a loop along this axis."""
    reads, outside = _reads(results, axis)
    count, everything = len(results), (1 << len(results)) - 1
    patterns: dict[Direction | None, list[int]] = {
        None: [1 << step for step in range(count)],
        "forward": [(2 << step) - 1 for step in range(count)],
        "backward": [everything >> step << step for step in range(count)],
    }
    maps: dict[Direction | None, list[tuple[DraftLayer, int]]] = defaultdict(list)
    for source in dict.fromkeys(source for result in results for source in reads.get(result, ())):
        bits = [reads.get(result, {}).get(source, 0) for result in results]
        lowest_bit = bits[0] & -bits[0]
        start = max(lowest_bit.bit_length() - 1, 0)
        matches = [name for name, pattern in patterns.items() if bits == [it << start for it in pattern]]
        if not matches:
            return None
        maps[matches[0]].append((source, start))
    body = [layer for layer in reads if not _is_step(layer, axis)]
    # Two or three slices may as well be the corners of a patch, so only a carried state shows a loop then.
    if not maps or len(maps.keys() - {None}) > 1 or (maps.keys() == {None} and count < 4):
        return None
    if any(length not in (1, own) for it in outside for length, own in zip(it.size, results[0].size)):
        return None
    macs = sum(map(macs_in, body))
    cost, rest = divmod(macs, count * results[0].positions)
    sources = {name: [_stretch(builder, *it, count, axis) for it in found] for name, found in maps.items()}
    layer = _one_layer(builder, sources, body, axis, results[0].channels)
    layer.keys |= {"macs": macs} if rest else {"macs": cost, "macs_per": "position"}
    layer.fixed_for_size = "number of steps"
    for step in body:
        layer.weights |= step.weights
        step.purpose = "superseded"
        if step.weights or "macs" in step.keys:  # in case the last state is read too
            set_total_macs(step, 0)
    if weighted := [step for step in body if step.weights]:
        layer.origin, layer.name = weighted[0].origin, weighted[0].name
    if None in sources and len(sources) > 1:
        layer = builder.with_channels(builder.add("concat", [layer, *sources[None]]), results[0].channels)
    for state in outside:
        layer = recurrence.started_from(builder, layer, state)
    return layer


def _axis_of(cell: DraftLayer) -> int:
    return AXES[len(cell.size)].index(cell.keys.get("axis", "w"))


def _is_step(layer: DraftLayer, axis: int) -> bool:
    """Whether it takes one position of an axis, and all of the others."""
    if layer.kind != "crop" or layer.like or layer.size[axis] != 1 or layer.sources[0].size[axis] == 1:
        return False
    return layer.positions * layer.sources[0].size[axis] == layer.sources[0].positions


def _within_step(layer: DraftLayer) -> bool:
    return keeps_positions(layer) or (layer.kind == "recurrent" and layer.size[_axis_of(layer)] == 1)


def _reads(results: list[DraftLayer], axis: int) -> tuple[dict[DraftLayer, Reads], list[DraftLayer]]:
    """What each layer of the loop reads, in order; and the layers from before the loop that they read too."""
    found, pending = set(results), list(results)
    while pending:
        layer = pending.pop()
        if layer.size == results[0].size and _within_step(layer):
            pending += [source for source in layer.sources if source not in found]
            found.update(layer.sources)
    reads: dict[DraftLayer, Reads] = {}
    for layer in sorted(found, key=lambda it: it.index):
        if _is_step(layer, axis):
            reads[layer] = {layer.sources[0]: 1 << -sides_of(layer)[axis][0]}
        elif inside := [reads[source] for source in layer.sources if source in reads]:
            if not _within_step(layer):
                return {}, []
            reads[layer] = defaultdict(int)
            for source, bits in (item for each in inside for item in each.items()):
                reads[layer][source] |= bits
    body = [layer for layer in reads if not _is_step(layer, axis)]
    return reads, list(dict.fromkeys(source for layer in body for source in layer.sources if source not in reads))


def _stretch(builder: Builder, source: DraftLayer, start: int, count: int, axis: int) -> DraftLayer:
    """The positions that the loop goes through."""
    if source.size[axis] == count:
        return source
    sides = [(start, source.size[axis] - start - count) if other == axis else (0, 0) for other in range(builder.dims)]
    return builder.add("crop", [source], amount=per_axis(sides))


def _one_layer(
    builder: Builder,
    sources: dict[Direction | None, list[DraftLayer]],
    body: list[DraftLayer],
    axis: int,
    channels: int,
) -> DraftLayer:
    direction = next((name for name in sources if name), None)
    read = sources[direction]
    source = read[0] if len(read) == 1 else builder.add("concat", read)
    if direction is None:
        return builder.add("pointwise", [source], channels=channels)
    cells = [layer.keys["cell"] for layer in body if layer.kind == "recurrent"]
    if not cells and not any(layer.weights for layer in body):
        return recurrence.along_axis(builder, builder.with_channels(source, channels), axis, direction)
    keys: dict[str, Any] = {"cell": cells[0] if cells else "rnn", "axis": recurrence.axis_key(builder, axis)}
    keys["direction"] = None if direction == "forward" else direction
    return builder.add("recurrent", [source], channels=channels, **keys)
