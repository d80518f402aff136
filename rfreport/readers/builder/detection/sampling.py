"""Ops that read or write at places which values give: sampling, unpooling, top-k, gathers and scatters.

Where those places are a map on the image's grid, so is the result: a `warp`. Where they are not, as after a top-k, the
result has left the grid, and the maps before it are heads: a `pick`.
"""

from collections.abc import Sequence
from math import prod

from msgspec.structs import replace

from rfreport.network.base import Size
from rfreport.readers.builder import elementwise, grid, layouts, windows
from rfreport.readers.builder.core import Builder, per_axis, sides_of, step_of, weights_of
from rfreport.readers.builder.layouts import BATCH, CHANNEL, STACK, Factor, Layout
from rfreport.readers.builder.moving.movement import squeeze
from rfreport.readers.builder.values import Constant, DraftLayer, Operand, Tensor
from rfreport.readers.builder.windows import WindowSpec
from rfreport.readers.model import NotUnderstoodError


def deformable_conv(
    builder: Builder,
    x: Tensor,
    moves: Sequence[Operand],
    kernel: Constant,
    bias: Constant | None,
    spec: WindowSpec,
    groups: int = 1,
) -> Tensor:
    """`moves` are the offsets, and perhaps a mask."""
    y = windows.conv(builder, x, kernel, bias, spec, groups)
    plain, maps = y.layer, [it.layer for it in moves if isinstance(it, Tensor)]
    if plain.kind != "conv" or any(layer.size != plain.size and layer.size_known for layer in maps):
        raise NotUnderstoodError("its offsets do not lie on its output's grid")
    layer = builder.add("deformconv", [*plain.sources, *maps], **plain.keys)
    layer.name, layer.fixed_for_size, layer.still_right = plain.name, plain.fixed_for_size, plain.still_right
    layer.weights = plain.weights | weights_of(*moves)
    layer.channels_known = True
    return replace(y, layer=layer)


def grid_sample(builder: Builder, x: Operand, places: Operand) -> Tensor:
    """`x` has its channels second. `places` has the output's batch and lengths, and then a coordinate for each axis."""
    on_a_map = isinstance(x, Tensor) and x.layer.on_grid and x.shape[0] == builder.batch
    if isinstance(places, Constant) or (on_a_map and places.layer.positions == 1):
        shape = (*x.shape[:2], *places.shape[1:-1])
        return _sampled(builder, [places, x], _like_a_map(builder, x, shape))
    batch, *lengths, _ = places.layout
    return _sampled(builder, [x, places], (batch, layouts.channel_dim(x.shape[1]), *lengths))


def affine_grid(builder: Builder, matrix: Tensor, shape: Size) -> Tensor:
    """The places for `grid_sample`, with the coordinates last."""
    if len(shape) != builder.dims + 2 or matrix.layer.on_grid:
        raise NotUnderstoodError("it makes a grid for each position, or on other axes")
    layout = layouts.from_roles((BATCH, *range(builder.dims), CHANNEL), shape[0], shape[-1], shape[1:-1])
    places = _sampled(builder, [matrix], layout)
    places.layer.fixed_for_size = "size"
    return places


def unpool(builder: Builder, x: Tensor, indices: Tensor, size: Size, computed: bool) -> Tensor:
    """Undo the pooling that gave the indices; `computed` if the output's `size` was read from a map."""
    pooling = indices.layer
    if pooling.kind == "maxpool" and x.layout[-len(size) :] == indices.layout[-len(size) :]:
        x, axes = grid.find_axes(builder, x, range(x.rank)[-len(size) :])
        pooled = pooling.sources[0].size
        keys = {key: pooling.keys.get(key) for key in ("kernel", "stride", "dilation")}
        keys = {key: value for key, value in keys.items() if value} | {"pad": _pads(pooling)}
        least = step_of("unpool", keys, (x.layer.shape,)).shape.size or ()
        extra = [length - covered for length, covered in zip(pooled, least)]
        # The indices count through the map that was pooled, so in a map of another size they point elsewhere.
        if [pooled[axis] for axis in axes.values()] == list(size) and min(extra, default=-1) >= 0:
            layer = builder.add("unpool", [x.layer, pooling], **keys, output_pad=per_axis(extra, 0))
            layer.fixed_for_size = "output size" if computed or any(extra) else ""
            return grid.output_of(layer, x, axes)
    return _sampled(builder, [indices, x], _like_a_map(builder, x, (*x.shape[: -len(size)], *size)))


def _pads(pooling: DraftLayer) -> object:
    return per_axis(sides_of(pooling), 0) if pooling.keys.get("pad") == "same" else pooling.keys.get("pad", 0)


def best(builder: Builder, x: Tensor, place: int, count: int) -> Tensor:
    """The `count` largest or smallest along a dimension, or their indices."""
    place = x.place(place)
    if layouts.only_channels(x.layout[place]):
        if count == x.shape[place]:
            return replace(x, layer=builder.add("pointwise", [x.layer]))
        return grid.with_length(builder, x, place, count)
    if x.layer.local and layouts.positions([x.layout[place]]) < x.layer.positions:
        if count == x.shape[place]:
            return _sampled(builder, [x], x.layout)
        raise NotUnderstoodError("it compares positions along some axes of the map only")
    others = layouts.vector((*x.shape[:place], 1, *x.shape[place + 1 :]), builder.batch, x.layer.samples)
    layout = layouts.replaced(others, {place: (Factor(builder.dims - 1, count),)})
    chosen = _add(builder, "pick", [x], layout)
    if count < x.shape[place]:  # a number that the model sets
        chosen.layer.fixed_for_size = ""
    return chosen


def gather(builder: Builder, x: Operand, place: int, indices: Tensor) -> Tensor:
    """As `numpy.take_along_axis`."""
    if isinstance(x, Tensor) and _differ_in_channels(x, indices, x.place(place)):
        x = grid.with_length(builder, x, x.place(place), indices.shape[place])
        return elementwise.combine(builder, "where", [x, indices])
    return _sampled(builder, [x, indices], indices.layout)


def take(builder: Builder, x: Operand, indices: Sequence[Operand], first: int, shape: Size) -> Tensor:
    """As `x[:, indices]`. In the result's `shape`, the dimensions of the broadcast indices start at `first`."""
    lead = max((it for it in indices if isinstance(it, Tensor)), key=lambda it: prod(it.shape))
    last = first + lead.rank
    sources = [x, *(it for it in indices if it is not lead), lead]
    if shape[first:last] != lead.shape:
        return _add(builder, "pick", sources, layouts.vector(shape, builder.batch))
    before, after = map(layouts.channel_dim, shape[:first]), map(layouts.channel_dim, shape[last:])
    layout = (*before, *lead.layout, *after)
    if isinstance(x, Constant) and len(indices) == 1:  # each position looks up a row of a table
        layer = builder.add("pointwise", [lead.layer], channels=layouts.extent(layout, CHANNEL))
        layer.weights = dict(x.weights)
        return Tensor(layer, layout)
    if isinstance(x, Tensor) and x.layer.on_grid and _picks_channels(x, indices, first) and not lead.layer.local:
        x = grid.with_length(builder, x, first, shape[first])
        gate = builder.with_channels(lead.layer, 1)
        if gate.positions == 1:
            return replace(x, layer=builder.add("mul", [x.layer, gate]))
    return _sampled(builder, sources, layout)


def first_coordinate(builder: Builder, indices: Tensor) -> Tensor:
    """Indices without their last dimension, which holds a coordinate for each dimension of the data."""
    if not layouts.only_channels(indices.layout[-1]):
        raise NotUnderstoodError("its coordinates come from different positions")
    return squeeze(builder, grid.with_length(builder, indices, indices.rank - 1, 1), [-1])


def _picks_channels(x: Tensor, indices: Sequence[Operand], place: int) -> bool:
    return len(indices) == len(indices[0].shape) == 1 and layouts.only_channels(x.layout[place])


def scatter(builder: Builder, target: Operand, place: int | None, indices: Sequence[Operand], values: object) -> Tensor:
    """`target`, with values written to it. With a `place`, the indices count along that one dimension."""
    given = [*indices, values] if isinstance(values, Tensor | Constant) else list(indices)
    tensors = [it for it in (target, *given) if isinstance(it, Tensor)]
    lead = tensors[0]
    if place is not None and all(_differ_in_channels(it, lead, place % lead.rank) for it in tensors):
        place %= lead.rank
        if target.shape == (*lead.shape[:place], target.shape[place], *lead.shape[place + 1 :]):
            parts = [grid.with_length(builder, it, place, target.shape[place]) for it in tensors]
            return elementwise.combine(builder, "where", parts)
    if isinstance(target, Tensor):
        return _sampled(builder, [*given, target], target.layout)
    alike = [it for it in tensors if it.shape == target.shape]
    if alike:
        return _sampled(builder, [target, *given, alike[0]], alike[0].layout)
    kind = "warp" if any(it.layer.local for it in tensors) else "pick"
    return _add(builder, kind, [target, *given], _like_a_map(builder, target, target.shape))


def _differ_in_channels(x: Tensor, other: Tensor, place: int) -> bool:
    """Whether two tensors have the same positions in the same places, and only channels at `place`."""
    if x.rank != other.rank or not layouts.only_channels(x.layout[place] + other.layout[place]):
        return False
    dims = [(layouts.significant(own), layouts.significant(its)) for own, its in zip(x.layout, other.layout)]
    return x.layer.scrambled == other.layer.scrambled and all(
        own == its for own, its in dims[:place] + dims[place + 1 :]
    )


def _like_a_map(builder: Builder, x: Operand, shape: Size) -> Layout:
    if isinstance(x, Tensor) and x.shape == shape:
        return x.layout
    if len(shape) == builder.dims + 2 and shape[0] == builder.batch:
        return layouts.channels_first(shape[0], shape[1], shape[2:])
    return layouts.vector(shape, builder.batch)


def _sampled(builder: Builder, operands: Sequence[Operand], layout: Layout) -> Tensor:
    """The last tensor says where the result lies."""
    last = [it for it in operands if isinstance(it, Tensor)][-1]
    is_map = layouts.positions(layout) > 1 and all(
        layouts.extent(layout, axis) > 1 or length == 1 for axis, length in enumerate(builder.image.size)
    )
    stays = last.layer.local and builder.size_in(layout) == last.layer.size
    reads_a_map = any(isinstance(it, Tensor) and it.layer.local for it in operands)
    return _add(builder, "warp" if stays or (is_map and reads_a_map) else "pick", operands, layout)


def _add(builder: Builder, kind: str, operands: Sequence[Operand], layout: Layout) -> Tensor:
    *others, last = [it.layer for it in operands if isinstance(it, Tensor)]
    # A `warp` reads its first source alone at other places, so that must be one with a field, if any is.
    sources = [*sorted(dict.fromkeys(others), key=lambda layer: not layer.local), last]
    size, channels = builder.size_in(layout), layouts.extent(layout, CHANNEL)
    samples = max(source.samples for source in sources)
    if layouts.extent(layout, STACK) != samples or layouts.extent(layout, BATCH) != builder.batch:
        raise NotUnderstoodError("it mixes the samples of a batch")
    own_size = per_axis(size) if size != last.size else None
    layer = builder.add(kind, sources, size=own_size, channels=None if channels == sources[0].channels else channels)
    layer.size, layer.channels, layer.weights = size, channels, weights_of(*operands)
    layer.follows_input_size = last.follows_input_size and not own_size
    # Unless it is a plain map, its channels may stand for positions.
    if own_size or (channels != sources[0].channels and last.flattened):
        layer.fixed_for_size = "size" if any(source.follows_input_size for source in sources) else ""
    if kind == "pick":
        layer.local, layer.scrambled = False, last.scrambled and not own_size
    else:
        layer.local, layer.scrambled = True, False
    return Tensor(layer, layout)
