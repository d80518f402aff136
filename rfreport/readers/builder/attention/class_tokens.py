"""Class tokens, and others that are put beside the positions of a map.

The row of tokens lies on no grid. Where a slice takes the map's tokens back out before any attention has mixed them,
the per-position layers since the join are drafted once more on the map, with the same weights, so that it keeps its
field. The row's own layers are then left with the cost of the other tokens.
"""

from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from rfreport.readers.builder import grid, layer_copies, layouts
from rfreport.readers.builder.core import (
    Builder,
    keeps_positions,
    macs_in,
    per_axis,
    set_total_macs,
    weights_of,
)
from rfreport.readers.builder.values import DraftLayer, MapTokens, Operand, Tensor, joined_lengths


def holds_map(x: Tensor, place: int) -> bool:
    """Whether a dimension is all of a map's positions and nothing else, on more than one axis."""
    return x.layer.on_grid and x.shape[place] == _positions_at(x, place) and len(x.layout[place]) > 1


def _positions_at(x: Tensor, place: int) -> int | None:
    """None unless all of them lie there."""
    return x.layer.positions if layouts.positions([x.layout[place]]) == x.layer.positions else None


def joined(builder: Builder, operands: Sequence[Operand], place: int) -> Tensor | None:
    """The operands as one row, if they are tokens, and at most one of them is a map."""
    parts = [it for it in operands if isinstance(it, Tensor)]
    maps = [x for x in parts if x.layer.on_grid]
    if len(maps) > 1 or not all(holds_map(x, place) for x in maps):
        return None
    if not maps and not any(x.shape[place] == _positions_at(x, place) != 1 for x in parts):
        return None
    lengths = joined_lengths(operands, place)
    rows, found = [], None
    for operand, length, end in zip(operands, lengths, accumulate(lengths)):
        if isinstance(operand, Tensor):
            row = grid.regrid_along(builder, operand, [place])
            sides = [(0, 0)] * (builder.dims - 1) + [(end - length, sum(lengths) - end)]
            rows.append(builder.add("pad", [row.layer], amount=per_axis(sides)))
            if operand.layer.on_grid:
                found = MapTokens(range(end - length, end), operand.layer, operand.layout[place])
    layer = rows[0] if len(rows) == 1 else builder.add("add", rows)
    layer.sees_all = all(x.layer.sees_all for x in parts)
    layer.scrambled = any(it.scrambled for it in rows)
    layer.weights = weights_of(*operands)
    layer.map_tokens = found
    return grid.output_of(layer, row, {place: builder.dims - 1})


def cut_out(builder: Builder, x: Tensor, place: int, chosen: range) -> Tensor | None:
    """Some tokens of a row, if they are those of a map."""
    if not x.layer.scrambled or layouts.whole_axis(x.layout[place], x.layer.size) is None or len(chosen) == 1:
        return None
    steps = _since_join(x.layer)
    if not steps or _positions_at(x, place) is None:
        return None
    joins = [step.map_tokens for step in steps if step.map_tokens]
    if any((it.indices, it.factors) != (chosen, joins[0].factors) for it in joins):
        return None
    for step in steps:
        if not step.map_tokens:
            step.map_tokens = joins[0]._replace(layer=_on_map(builder, step))
    assert x.layer.map_tokens
    others = layouts.without_axes(x.layout)
    return replace(x, layer=x.layer.map_tokens.layer, layout=layouts.replaced(others, {place: joins[0].factors}))


def _since_join(last: DraftLayer) -> list[DraftLayer]:
    return layer_copies.since(
        lambda it: it.map_tokens is not None, last, lambda it: keeps_positions(it) and it.size == last.size
    )


def _on_map(builder: Builder, step: DraftLayer) -> DraftLayer:
    sources = [source.map_tokens.layer for source in step.sources if source.map_tokens]
    copy = layer_copies.add_copy(builder, step, sources, step.keys)
    if macs := macs_in(step):
        set_total_macs(step, macs // step.positions * (step.positions - copy.positions))
    return copy
