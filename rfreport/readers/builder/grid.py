"""Finding the input's axes in a view, and taking a view off the input's grid where they are not to be found."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from rfreport.readers.builder import layouts
from rfreport.readers.builder.core import Builder, per_axis
from rfreport.readers.builder.layouts import CHANNEL, Dim, Factor, Layout
from rfreport.readers.builder.values import DraftLayer, Tensor
from rfreport.readers.model import NotUnderstoodError

AxisAt = dict[int, int]  # the network's axis at some of a tensor's places


def find_axes(builder: Builder, x: Tensor, places: Sequence[int]) -> tuple[Tensor, AxisAt]:
    """The tensor with whole axes at `places`, and the axis at each. A place of length 1 may be given none."""
    for view in _views(builder, x, places):
        size, layout = view.layer.size, view.layout
        axes = {place: axis for place in places if (axis := layouts.whole_axis(layout[place], size)) is not None}
        others = [place for place in places if place not in axes]
        if any(layouts.significant(layout[place]) for place in others):
            continue
        if view.layer.positions == 1 and len(places) == builder.dims:
            return view, dict(zip(places, range(builder.dims)))
        spare = [axis for axis in range(builder.dims) if size[axis] == 1 and axis not in axes.values()]
        return view, axes | dict(zip(others, spare))
    raise NotUnderstoodError("it works along a dimension that is not a whole axis of the map")


def _views(builder: Builder, x: Tensor, places: Sequence[int]) -> Iterator[Tensor]:
    yield x
    yield resolve_shuffle(builder, x)
    if not x.layer.on_grid:
        yield regrid_along(builder, x, places)


def for_axes(builder: Builder, axes: Mapping[int, int], values: Mapping[int, Any], neutral: Any) -> list[Any]:
    """A setting for some places of a tensor, as one for each axis of the network."""
    by_axis = [neutral] * builder.dims
    for place, value in values.items():
        if place in axes:
            by_axis[axes[place]] = value
        elif value != neutral:
            raise NotUnderstoodError("it works along an axis that the input does not have")
    return by_axis


def output_of(layer: DraftLayer, x: Tensor, axes: Mapping[int, int]) -> Tensor:
    """The output of a layer that read `x`, and changed the lengths of `axes`."""
    dims = {place: (Factor(axis, layer.size[axis]),) for place, axis in axes.items()}
    return Tensor(layer, layouts.replaced(x.layout, dims), None, x.in_windows)


def add_margins(
    builder: Builder, kind: str, x: Tensor, axes: AxisAt, sides: Mapping[int, tuple[int, int]], mode: str | None = None
) -> Tensor:
    """A `pad` or a `crop`, by so much before and after at some places."""
    amount = per_axis(for_axes(builder, axes, sides, (0, 0)))
    return output_of(builder.add(kind, [x.layer], amount=amount, mode=mode), x, axes)


def with_length(builder: Builder, x: Tensor, place: int, length: int) -> Tensor:
    """With another number of channels in one dimension, and nothing new at any position."""
    if length < 1:
        raise NotUnderstoodError("its output is empty")
    layout = layouts.replaced(x.layout, {place: layouts.channel_dim(length)})
    return replace(x, layer=builder.with_channels(x.layer, layouts.extent(layout, CHANNEL)), layout=layout)


def regrid(builder: Builder, x: Tensor, layout: Layout, always: bool = False) -> Tensor:
    """The same values on other axes, which takes them off the input's grid."""
    source, size = x.layer, builder.size_in(layout)
    if source.samples > 1 and not (
        layouts.starts_with_stack(x.layout, source.samples) and layouts.starts_with_stack(layout, source.samples)
    ):
        raise NotUnderstoodError("it mixes the samples of a batch")
    if size == source.size and not source.local and not always:
        return Tensor(source, layout)
    if source.kind == "warp" and source.positions == 1 and not source.flattened:
        # Its values may come from anywhere as it is, so they lose nothing on another grid.
        layer = builder.add("warp", [source], size=per_axis(size), channels=layouts.extent(layout, CHANNEL))
        layer.fixed_for_size, layer.follows_input_size = "shape", False
        return Tensor(layer, layout)
    if set(size) != {1} and _joins_single_positions(builder, source):
        raise NotUnderstoodError("it makes a map of positions that were worked out one by one")
    if set(size) == {1}:
        layer = builder.add("flatten", [source])
    else:
        layer = builder.add("reshape", [source], size=per_axis(size), channels=layouts.extent(layout, CHANNEL))
        layer.fixed_for_size = "shape" if source.follows_input_size else ""
        layer.follows_input_size = False
    layer.origin = x.reshaped_by or layer.origin
    layer.scrambled = source.scrambled or source.on_grid
    return Tensor(layer, layout)


def _joins_single_positions(builder: Builder, layer: DraftLayer) -> bool:
    """Whether it joins vectors that may each see another part of the input. A map made of those is not global."""
    joined = any(earlier.kind == "concat" for earlier in (layer, *layer.function_of))
    return joined and layer.local and layer.positions == 1 and builder.image.positions > 1


def as_vector(builder: Builder, x: Tensor, always: bool = False) -> Tensor:
    """The same shape, with all its values taken for channels."""
    return regrid(builder, x, layouts.vector(x.shape, builder.batch, x.layer.samples), always)


def regrid_along(builder: Builder, x: Tensor, places: Sequence[int]) -> Tensor:
    """With the dimensions at `places` as the last axes, and the others as channels."""
    shape, first = x.shape, builder.dims - len(places)
    if first < 0:
        raise NotUnderstoodError("it works on more axes than the input has")
    axes = {place: (Factor(first + order, shape[place]),) for order, place in enumerate(places)}
    others = tuple(1 if place in axes else length for place, length in enumerate(shape))
    rest = layouts.vector(others, builder.batch, x.layer.samples)
    return regrid(builder, x, layouts.replaced(rest, axes))


def resolve_shuffle(builder: Builder, x: Tensor) -> Tensor:
    """Make a layer of a pixel shuffle, or of its inverse, that was spelled out as reshapes.

    After a shuffle, a dimension is a whole axis followed by some channels. After the inverse, it is every nth sample
    of an axis, and the samples between them lie in one other dimension, with the channels.
    """
    size, dims = x.layer.size, [layouts.significant(dim) for dim in x.layout]
    grown: dict[int, Factor] = {}
    shrunk: dict[int, Factor] = {}
    for place, dim in enumerate(dims):
        if not dim or dim[0].role < 0:
            continue
        axis, length, step = dim[0]
        if len(dim) == 2 and dim[1].role == CHANNEL and length == size[axis]:
            grown[place] = Factor(axis, length * dim[1].length)
        elif len(dim) == 1 and step > 1 and step * length == size[axis]:
            shrunk[place] = Factor(axis, length)
    changed = grown or shrunk
    axes = {factor.role for factor in changed.values()}
    cells = [place for place, dim in enumerate(dims) if place not in changed and any(f.role in axes for f in dim)]
    if not changed or len(cells) != (0 if grown else 1):
        return x
    new: dict[int, Dim] = {place: (factor,) for place, factor in changed.items()}
    if cells:
        if any(factor.role not in (CHANNEL, *axes) for factor in dims[cells[0]]):
            return x
        new[cells[0]] = layouts.channel_dim(x.shape[cells[0]])
    scale = [1] * builder.dims
    for factor in changed.values():
        scale[factor.role] = max(factor.length, size[factor.role]) // min(factor.length, size[factor.role])
    source, kind = x.layer, "pixelshuffle" if grown else "pixelunshuffle"
    cell = layouts.extent([dims[place] for place in grown], CHANNEL)
    if grown and source.purpose == "copies" and len(source.sources) == cell:
        source, kind = source.sources[0], "upsample"
    layer = builder.add(kind, [source], scale=per_axis(scale))
    layer.origin = x.reshaped_by or layer.origin
    return Tensor(layer, layouts.replaced(x.layout, new))
