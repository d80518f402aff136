"""An axis that is cut into blocks, which are then padded, sliced and joined as wholes to give each its neighbours."""

from collections.abc import Sequence

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, per_axis, sides_of
from rfreport.readers.builder.layouts import TAP, Dim, Factor
from rfreport.readers.builder.moving import unfolding
from rfreport.readers.builder.values import Tensor


def _counting_blocks(x: Tensor, place: int) -> Factor | None:
    """The factor at a place, if it counts the blocks of an axis, whose samples have the next dimension."""
    if not x.layer.on_grid or x.layer.masked or place + 1 >= x.rank:
        return None
    outer, inner = (layouts.significant(dim) for dim in x.layout[place : place + 2])
    if len(outer) != 1 or outer[0].role < 0 or inner != (Factor(outer[0].role, outer[0].step),):
        return None
    return outer[0] if outer[0].length * outer[0].step == x.layer.size[outer[0].role] else None


def resized(builder: Builder, x: Tensor, place: int, added: tuple[int, int]) -> Tensor | None:
    """With blocks of zeros before and after, or with negative numbers fewer blocks."""
    blocks = _counting_blocks(x, place)
    if blocks is None or min(added) < 0 < max(added) or blocks.length + sum(added) < 2:
        return None
    sides = [tuple(abs(n) * blocks.step * (axis == blocks.role) for n in added) for axis in range(builder.dims)]
    layer = builder.add("crop" if min(added) < 0 else "pad", [x.layer], amount=per_axis(sides))
    return Tensor(layer, layouts.with_dims(x.layout, {place: (blocks._replace(length=blocks.length + sum(added)),)}))


def side_by_side(builder: Builder, parts: Sequence[Tensor], place: int) -> Tensor | None:
    """If the parts are slices of one map that each start a block later, joined within the blocks: patches."""
    first = parts[0]
    blocks = _counting_blocks(first, place - 1) if place else None
    if blocks is None or any(x.layer.kind != "crop" or x.layer.like or x.layout != first.layout for x in parts):
        return None
    for order, x in enumerate(parts):
        cut = -order * blocks.step, (order + 1 - len(parts)) * blocks.step
        wanted = tuple(cut if axis == blocks.role else (0, 0) for axis in range(builder.dims))
        if x.layer.sources != first.layer.sources or sides_of(x.layer) != wanted:
            return None
    stride = [blocks.step if axis == blocks.role else 1 for axis in range(builder.dims)]
    kernel = [step * len(parts) if axis == blocks.role else 1 for axis, step in enumerate(stride)]
    layer = unfolding.add_unfold(builder, first.layer.sources[0], kernel, stride, [1] * builder.dims)
    dims: dict[int, Dim] = {
        place - 1: (Factor(blocks.role, blocks.length),),
        place: (Factor(TAP - blocks.role, max(kernel)),),
    }
    return Tensor(layer, layouts.with_dims(first.layout, dims))
