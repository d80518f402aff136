"""Maps that are joined end to end, worked on position by position, and cut apart again.

Coordinate attention does so with a map's row means and its column means. The join lies on no one grid, so it is
drafted as an unknown layer, and what follows it as usual. Where a slice takes back exactly one of the parts, the
layers since the join are drafted once more on that part alone, with the same weights. Nothing needs the first draft
then, and it is dropped. If anything does, the join stays in the network, unknown.
"""

from msgspec.structs import replace

from rfreport.readers.builder import layer_copies, layouts
from rfreport.readers.builder.core import Builder, keeps_positions
from rfreport.readers.builder.layouts import Factor
from rfreport.readers.builder.unknowns import unknown_with_layout
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import NotUnderstoodError

_REASON = "it joins maps along an axis"


def joined(builder: Builder, parts: list[Tensor], place: int) -> Tensor:
    """Each part must have all its positions at `place`, along one axis."""
    others = {tuple(map(layouts.significant, x.layout[:place] + x.layout[place + 1 :])) for x in parts}
    axes = [layouts.whole_axis(x.layout[place], x.layer.size) for x in parts]
    if len(others) > 1 or axes[0] is None or None in axes or any(x.shape[place] != x.layer.positions for x in parts):
        raise NotUnderstoodError(_REASON)
    layout = layouts.replaced(parts[0].layout, {place: (Factor(axes[0], sum(x.shape[place] for x in parts)),)})
    x = unknown_with_layout(builder, [part.layer for part in parts], layout, _REASON)
    x.layer.channels_known = all(part.layer.channels_known for part in parts)
    builder.strips[x.layer] = [(part.layer, part.layout[place]) for part in parts]
    return x


def cut_out(builder: Builder, x: Tensor, place: int, chosen: range) -> Tensor | None:
    """Some indices of a dimension, if they are one of the strips that were joined there."""
    if not builder.strips or layouts.significant(x.layout[place]) == () or x.shape[place] != x.layer.positions:
        return None
    steps = layer_copies.since(lambda it: it in builder.strips, x.layer, keeps_positions)
    if layouts.whole_axis(x.layout[place], x.layer.size) is None or sum(it in builder.strips for it in steps) != 1:
        return None
    start = 0
    for strip, dim in builder.strips[steps[0]]:
        if chosen == range(start, start + strip.positions):
            layer = layer_copies.drafted_again(builder, steps, {steps[0]: strip})
            rest = layouts.without_axes(x.layout)
            return replace(x, layer=layer, layout=_with_unit_axes(layouts.replaced(rest, {place: dim}), x, place))
        start += strip.positions
    return None


def _with_unit_axes(layout: layouts.Layout, x: Tensor, place: int) -> layouts.Layout:
    """The axis that a strip was pooled along goes where the join had one of length 1."""
    own, joined_on = layout[place][0].role, layouts.whole_axis(x.layout[place], x.layer.size)
    dims = list(layout)
    for other, dim in enumerate(x.layout):
        if other != place and len(dim) == 1 and dim[0].role >= 0:
            assert joined_on is not None
            dims[other] = (Factor(joined_on, 1),) if dim[0].role == own else dim
    return tuple(dims)
