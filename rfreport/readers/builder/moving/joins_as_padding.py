"""Joins along an axis that come to padding: a cache, a map's own ends, and pieces that stay in their places."""

from collections.abc import Sequence
from itertools import accumulate

from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, keeps_positions, per_axis, sides_of
from rfreport.readers.builder.signals import states
from rfreport.readers.builder.values import DraftLayer, Operand, Tensor


def after_cache(builder: Builder, operands: Sequence[Operand], place: int) -> Tensor | None:
    """A chunk behind what is left of earlier ones. Those samples lie before the input, where padding does."""
    *caches, chunk = operands
    if not isinstance(chunk, Tensor) or chunk.layer.scrambled or states.inputs_behind(chunk.layer):
        return None
    axis = layouts.whole_axis(chunk.layout[place], chunk.layer.size)
    if axis is None or not (chunk.layer.local or chunk.layer.positions > 1):
        return None
    if not all(isinstance(it, Tensor) and states.take_as_cache(it.layer) for it in caches):
        return None
    cached = sum(it.shape[place] for it in caches)
    return grid.add_margins(builder, "pad", chunk, {place: axis}, {place: (cached, 0)})


def repeated_ends(builder: Builder, parts: list[Tensor], place: int) -> Tensor | None:
    """If the parts are a map between copies of its first sample and copies of its last."""
    x = max(parts, key=lambda part: (part.layer.kind not in ("crop", "upsample"), part.shape[place]))
    at, axis = parts.index(x), layouts.whole_axis(x.layout[place], x.layer.size)
    if axis is None:
        return None
    axes, rest = {place: axis}, 1 - x.shape[place]
    for order, part in enumerate(parts):
        end = part.layer.sources[0] if part.layer.kind == "upsample" else part.layer
        cut = grid.for_axes(builder, axes, {place: (0, rest) if order < at else (rest, 0)}, (0, 0))
        is_end = end.kind == "crop" and end.sources == [x.layer] and not end.like and list(sides_of(end)) == cut
        if order != at and not (is_end and grid.output_of(part.layer, x, axes).layout == part.layout):
            return None
    sides = sum(part.shape[place] for part in parts[:at]), sum(part.shape[place] for part in parts[at + 1 :])
    return grid.add_margins(builder, "pad", x, axes, {place: sides}, "replicate")


def circular_padding(builder: Builder, parts: list[Tensor], place: int) -> Tensor | None:
    """If the parts are a map between its own end and its own start."""
    x = max(parts, key=lambda part: part.shape[place])
    at, axis = parts.index(x), layouts.whole_axis(x.layout[place], x.layer.size)
    if axis is None or at > 1 or len(parts) > at + 2:
        return None
    axes, before, after = {place: axis}, 0, 0
    for order, part in enumerate(parts):
        if order == at:
            continue
        if order < at:
            before = part.shape[place]
            cut = before - x.shape[place], 0
        else:
            after = part.shape[place]
            cut = 0, after - x.shape[place]
        is_crop = part.layer.kind == "crop" and part.layer.sources == [x.layer] and not part.layer.like
        if not is_crop or list(sides_of(part.layer)) != grid.for_axes(builder, axes, {place: cut}, (0, 0)):
            return None
        if grid.output_of(part.layer, x, axes).layout != part.layout:
            return None
    return grid.add_margins(builder, "pad", x, axes, {place: (before, after)}, "circular")


def spliced(builder: Builder, parts: list[Tensor], place: int) -> Tensor | None:
    """If each part stays where it was cut from, as a pre-emphasis keeps its first sample: their sum, each padded."""
    first, lengths = parts[0], [x.shape[place] for x in parts]
    axis, total = layouts.whole_axis(first.layout[place], first.layer.size), sum(lengths)
    if axis is None:
        return None
    axes, starts = {place: axis}, [0, *accumulate(lengths)]
    for x, start in zip(parts, starts):
        if grid.output_of(x.layer, first, axes).layout != x.layout or not _starts_at(x.layer, axis, start, total):
            return None
    padded = []
    for x, start, length in zip(parts, starts, lengths):
        sides = grid.for_axes(builder, axes, {place: (start, total - start - length)}, (0, 0))
        padded.append(builder.add("pad", [x.layer], amount=per_axis(sides)))
        padded[-1].fixed_for_size = "place of a piece"
    return grid.output_of(builder.add("add", padded), first, axes)


def _starts_at(piece: DraftLayer, axis: int, start: int, total: int) -> bool:
    """Whether it is made, position by position, of a cut that starts there in a map as long as the whole."""
    pending, seen = [piece], {piece}
    while pending:
        layer = pending.pop()
        if layer.kind == "crop" and not layer.like:
            if layer.sources[0].size[axis] == total and -sides_of(layer)[axis][0] == start:
                return True
        elif keeps_positions(layer):
            pending += [source for source in layer.sources if source not in seen]
            seen.update(layer.sources)
    return False
