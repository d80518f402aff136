"""Unfolding a map into patches that may overlap."""

from collections.abc import Mapping, Sequence

from rfreport.network.axes import Slide
from rfreport.readers.builder import grid, layouts
from rfreport.readers.builder.core import Builder, per_axis, sides_of, step_of
from rfreport.readers.builder.layouts import TAP, Dim, Factor
from rfreport.readers.builder.values import DraftLayer, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError

MOST_OVERLAP = 3  # a long patch spans no more strides than this


def add_unfold(
    builder: Builder,
    source: DraftLayer,
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    pads: Sequence[tuple[int, int]] = (),
) -> DraftLayer:
    if source.scrambled:
        raise NotUnderstoodError("it slides over values that were taken off the input's grid")
    keys = {"stride": per_axis(stride, 1), "dilation": per_axis(dilation, 1), "pad": per_axis(pads or [0], 0)}
    return builder.add("unfold", [source], kernel=per_axis(kernel), **keys)


def unfold(
    builder: Builder,
    x: Tensor,
    kernel: Mapping[int, int],
    stride: Mapping[int, int],
    dilation: Mapping[int, int],
    pads: Mapping[int, tuple[int, int]],
) -> Tensor:
    """Each of some places then counts the patches, and a new last dimension for each counts the samples in one."""
    x, axes = grid.find_axes(builder, x, list(kernel))
    sizes, steps, spreads = (grid.for_axes(builder, axes, setting, 1) for setting in (kernel, stride, dilation))
    sides = grid.for_axes(builder, axes, pads, (0, 0))
    tiles = all(length % size == 0 for length, size in zip(x.layer.size, sizes))
    is_reshape = tiles and sizes == steps and set(spreads) == {1} and not any(map(any, sides))
    if is_reshape and builder.dims > 1:
        counts = {place: (Factor(axis, x.shape[place] // sizes[axis], sizes[axis]),) for place, axis in axes.items()}
        within = [(Factor(axes[place], size),) if size > 1 else () for place, size in kernel.items()]
        return Tensor(x.layer, (*layouts.replaced(x.layout, counts), *within), builder.origin, in_windows=True)
    patches = grid.output_of(add_unfold(builder, x.layer, sizes, steps, spreads, sides), x, axes)
    taps = [(Factor(TAP - axes[place], size),) if size > 1 else () for place, size in kernel.items()]
    return Tensor(patches.layer, (*patches.layout, *taps))


def spelled_out(builder: Builder, parts: Sequence[Operand], place: int) -> Tensor | None:
    """If the parts are evenly spaced slices of the last dimension, stacked along a new one.

    That is how PyTorch's older exporter writes `Tensor.unfold`. A few long slices are rather shifted copies of the map.
    """
    slices = [x for x in parts if isinstance(x, Tensor) and x.layer.kind == "crop" and not x.layer.like]
    if len(slices) < max(len(parts), 2):
        return None
    first = slices[0]
    place, axis = first.place(place), layouts.whole_axis(first.layout[-1], first.layer.size)
    if axis is None or first.layout[place] or any(x.layout != first.layout for x in slices):
        return None
    cuts = [[(-before, -after) for before, after in sides_of(x.layer)] for x in slices]
    starts, length = [cut.pop(axis)[0] for cut in cuts], first.shape[-1]
    stride = starts[1] - starts[0]
    if any(x.layer.sources != first.layer.sources or cut != cuts[0] for x, cut in zip(slices, cuts)):
        return None
    if stride < 1 or starts != list(range(starts[0], starts[-1] + 1, stride)):
        return None
    if length > max(len(slices), MOST_OVERLAP * stride):
        return None
    source, amount = first.layer.sources[0], cuts[0]
    amount.insert(axis, (starts[0], source.size[axis] - starts[-1] - length))
    covered = builder.add("crop", [source], amount=per_axis(amount))
    covered.fix_for_size("number of patches")
    layout = layouts.replaced(first.layout[:-1], {place: (Factor(axis, covered.size[axis]),)})
    return unfold(
        builder, Tensor(covered, layout, in_windows=first.in_windows), {place: length}, {place: stride}, {}, {}
    )


def has_taps(dims: Mapping[str, Dim]) -> bool:
    return any(factor.role <= TAP for dim in dims.values() for factor in dim)


def seen_through(layer: DraftLayer, dims: dict[str, Dim]) -> tuple[DraftLayer, dict[str, Dim], list[int]]:
    """Patches as a view of the map that they were cut from, whose factors overlap, and where the first one starts.

    A view of any other layer is given back as it is.
    """
    given = layer, dims, [0] * len(layer.size)
    origin = [0] * len(layer.size)
    while has_taps(dims):
        if layer.kind == "unfold" and "pad_mode" not in layer.keys:
            maps = step_of(layer.kind, layer.keys, (layer.sources[0].shape,)).edges[0].maps
            slides = list(filter(None, (through.slide for through in maps)))
            if any(layouts.extent(dims.values(), TAP - axis) != it.kernel > 1 for axis, it in enumerate(slides)):
                return given
            dims = {letter: tuple(_on_source(factor, slides) for factor in dim) for letter, dim in dims.items()}
            origin = [start * slide.stride - slide.before for start, slide in zip(origin, slides)]
        elif layer.kind != "split":
            return given
        layer = layer.sources[0]
    while layer is not given[0] and layer.kind == "pad" and layer.keys.keys() == {"amount"} and not layer.weights:
        origin = [start - before for start, (before, _) in zip(origin, sides_of(layer))]
        layer = layer.sources[0]
    return layer, dims, origin


def _on_source(factor: Factor, slides: Sequence[Slide]) -> Factor:
    if factor.role >= 0:
        return factor._replace(step=factor.step * slides[factor.role].stride)
    axis = TAP - factor.role
    if axis >= 0 and slides[axis].kernel > 1:
        return Factor(axis, factor.length, factor.step * slides[axis].dilation)
    return factor
