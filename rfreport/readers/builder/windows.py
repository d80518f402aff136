"""Convolutions and poolings, on tensors with the batch first, then the channels, then the dimensions to slide on."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from rfreport.network.base import Shape, Size
from rfreport.network.windows import Pairs
from rfreport.readers.builder import grid, layouts, reductions, windows_in_parts
from rfreport.readers.builder.core import Builder, give_weights, per_axis, sides_in, sides_of, step_of
from rfreport.readers.builder.detection import anchors
from rfreport.readers.builder.layouts import CHANNEL, Dim, Factor
from rfreport.readers.builder.moving import stacks
from rfreport.readers.builder.signals import bins
from rfreport.readers.builder.values import AxisLength, Constant, DraftLayer, NumberSource, Tensor
from rfreport.readers.model import NotUnderstoodError

_LARGEST_USUAL_POOL = 3


class WindowSpec(NamedTuple):
    """One value for each dimension that it slides on; none stands for a stride or dilation of 1, or for no padding."""

    kernel: Sequence[int]
    stride: Sequence[int] = ()
    dilation: Sequence[int] = ()
    pads: Sequence[tuple[int, int]] = ()
    same: Literal["upper", "lower"] | None = None  # pads by the rule SAME, with an odd sample after or before
    pads_were_same: bool = False  # there are signs that `pads` are what SAME came to at this size

    def spelled_out(self) -> windows_in_parts.Sliding:
        ones = [1] * len(self.kernel)
        stride, dilation = list(self.stride or ones), list(self.dilation or ones)
        pads = self.pads or [(0, 0)] * len(ones)
        if self.same:
            reach = [spread * (taps - 1) for taps, spread in zip(self.kernel, dilation)]
            pads = [(far // 2, (far + 1) // 2) if self.same == "upper" else ((far + 1) // 2, far // 2) for far in reach]
        return windows_in_parts.Sliding(list(self.kernel), stride, dilation, pads)


def conv(
    builder: Builder, x: Tensor, kernel: Constant, bias: Constant | None, spec: WindowSpec, groups: int = 1
) -> Tensor:
    """The kernel's shape is (written channels, read channels of a group, *taps)."""
    is_pointwise = {*spec.kernel, *spec.stride, groups} == {1} and not any(map(any, spec.pads))
    if is_pointwise and (items := anchors.conv_on_items(builder, x, kernel, bias)):
        return items

    def on_map(whole: Tensor, taps: list[int], stride: list[int]) -> Tensor:
        return _conv(_PlacedWindow(builder, whole, WindowSpec(taps, stride)), kernel, bias, groups)

    phases = _phases(x, spec)
    if not phases and _is_partitioned(builder, x, spec):
        whole = windows_in_parts.on_whole_map(builder, x, spec.spelled_out(), on_map)
        return whole or windows_in_parts.within_windows(builder, x, spec.spelled_out(), kernel, bias)
    return _conv(_PlacedWindow(builder, x, spec, phases), kernel, bias, groups)


def _is_partitioned(builder: Builder, x: Tensor, spec: WindowSpec) -> bool:
    if x.rank != len(spec.kernel) + 2 or (_is_upright(x) and not (x.layer.holds_scores or x.layer.scrambled)):
        return False
    return windows_in_parts.is_partitioned(builder, x, spec.spelled_out())


def _is_upright(x: Tensor) -> bool:
    """Whether the dimensions after the second are the map's axes, whole and in order, as they nearly always are."""
    return x.layout[2:] == layouts.whole_axes(x.layer.size)


def _conv(window: "_PlacedWindow", kernel: Constant, bias: Constant | None, groups: int) -> Tensor:
    window.slide_over_bins("conv")
    keys = _channel_keys(window, kernel.shape[1] * groups, kernel.shape[0], groups, bias)
    layer = window.add("conv", **keys, masked=window.is_masked(kernel) or None)
    layer.channels_known = True
    give_weights(layer, kernel, bias)
    return window.output(layer, layouts.channel_dim(kernel.shape[0]))


def conv_transpose(
    builder: Builder,
    x: Tensor,
    kernel: Constant,
    bias: Constant | None,
    spec: WindowSpec,
    groups: int = 1,
    output_pad: Sequence[int] = (),
    output_size: Sequence[int] = (),
) -> Tensor:
    """The kernel's shape is (read channels, written channels of a group, *taps). An `output_size` replaces the pads."""
    window, written = _PlacedWindow(builder, x, spec), kernel.shape[1] * groups
    source, pads, extra = window.x.layer, window.pads, window.each(output_pad, 0)
    window.slide_over_bins("deconv", output_pad=output_pad, output_size=output_size)
    keys = _channel_keys(window, kernel.shape[0], written, groups, bias) | window.keys()
    keys["masked"] = window.is_masked(kernel) or None
    if output_size or spec.same:
        full = step_of("deconv", window.keys() | {"output_pad": extra}, (Shape(source.size, 1),)).shape.size or ()
        same = [length * stride for length, stride in zip(source.size, window.stride)]
        wanted = window.each(output_size, 1) if output_size else same
        excess = [whole - length for whole, length in zip(full, wanted, strict=True)]
        extra = [more + max(-over, 0) for more, over in zip(extra, excess)]
        order = 1 if spec.same == "upper" else -1
        pads = tuple((max(over, 0) // 2, (max(over, 0) + 1) // 2)[::order] for over in excess)
    layer = builder.add("deconv", [source], **keys, pad=per_axis(pads, 0), output_pad=per_axis(extra, 0))
    layer.fixed_for_size = "output size" if output_size else ""
    layer.channels_known = True
    give_weights(layer, kernel, bias)
    return window.output(layer, layouts.channel_dim(written))


def _channel_keys(
    window: "_PlacedWindow", read: int, written: int, groups: int, bias: Constant | None
) -> dict[str, Any]:
    x, source = window.x, window.x.layer
    in_batch = layouts.extent(x.layout[:1], CHANNEL)  # as a separator folds its sources there
    bins_read = in_batch * prod([x.shape[place] for place in window.bins])
    bins_written = in_batch * prod(window.bins.values())
    if not layouts.only_channels(x.layout[1]) or x.shape[1] * bins_read != source.channels:
        raise NotUnderstoodError("what it takes for channels are not the map's channels")
    keys: dict[str, Any] = {}
    if max(bins_read, bins_written, window.bin_kernel) > 1:
        keys["bins"] = bins_read
        keys["out_bins"] = None if bins_written == bins_read else bins_written
        keys["bin_kernel"] = None if window.bin_kernel == 1 else window.bin_kernel
    depthwise = groups == read > 1 and not keys
    read, written = read * bins_read, written * bins_written
    if not depthwise or written != read:
        keys["channels"] = written
    if read != source.channels or not source.channels_known:
        keys["in_channels"] = read
    if groups > 1:
        keys["groups"] = "depthwise" if depthwise else groups
    if not bias:
        keys["bias"] = False
    return keys


def pool(
    builder: Builder, x: Tensor, function: str, spec: WindowSpec, ceil: bool = False, was_adaptive: bool = False
) -> Tensor:
    """`function` is `max` or `mean`. `was_adaptive` says that the window is what an adaptive pooling came to."""
    if across := _pool_across_channels(builder, x, spec, ceil):
        return across
    if x.layer.on_grid and _is_partitioned(builder, x, spec):
        return _pool_in_parts(builder, x, function, spec.spelled_out(), ceil)
    window = _PlacedWindow(builder, x, spec)
    window.slide_over_bins("maxpool", ceil=ceil)
    source = window.x.layer
    if was_adaptive:
        size = [length // kernel for length, kernel in zip(source.size, window.kernel)]
        layer = builder.add("adaptivepool", [source], size=per_axis(size))
        layer.fixed_for_size = "output size"
    else:
        layer = window.add("maxpool" if function == "max" else "avgpool", ceil=ceil or None)
    covers_map = tuple(window.kernel) == source.size and max(source.size) > _LARGEST_USUAL_POOL
    if covers_map and builder.sizes_as_numbers and source.follows_input_size:
        layer.fixed_for_size = "kernel, which may stand for the whole map,"
        layer.still_right = lambda size_of: size_of(source) == source.size
    pooled = window.output(layer, window.x.layout[1])
    if window.bins:
        return replace(pooled, layer=builder.with_channels(layer, layouts.extent(pooled.layout, CHANNEL)))
    return pooled


def _pool_in_parts(builder: Builder, x: Tensor, function: str, sliding: windows_in_parts.Sliding, ceil: bool) -> Tensor:
    def on_map(whole: Tensor, taps: list[int], stride: list[int]) -> Tensor:
        return pool(builder, whole, function, WindowSpec(taps, stride))

    pooled = windows_in_parts.on_whole_map(builder, x, sliding, on_map)
    if not pooled and not ceil:
        pooled = windows_in_parts.pooled_tokens(builder, x, "maxpool" if function == "max" else "avgpool", sliding)
    return pooled or windows_in_parts.within_windows(builder, x, sliding)


def _pool_across_channels(builder: Builder, x: Tensor, spec: WindowSpec, ceil: bool) -> Tensor | None:
    """A pooling along a dimension of channels only, as in PyTorch's local response norm."""
    _, strides, _, pads = spec.spelled_out()
    moving = [order for order, taps in enumerate(spec.kernel) if taps * strides[order] > 1 or any(pads[order])]
    if len(moving) != 1 or spec.same or set(spec.dilation) - {1}:
        return None
    order, place = moving[0], moving[0] + 2
    if x.shape[place] == 1 or not layouts.only_channels(x.layout[place]):
        return None
    keys = {"kernel": spec.kernel[order], "stride": strides[order], "pad": [pads[order]], "ceil": ceil}
    step = step_of("maxpool", keys, (Shape((x.shape[place],), 1),))
    return grid.with_length(builder, x, place, step.shape.positions or 0)


def adaptive_pool(
    builder: Builder, x: Tensor, function: str, size: Sequence[int], sources: Sequence[NumberSource] = ()
) -> Tensor:
    """Pool the last dimensions to `size`, by `max` or `mean`. `sources` go with its lengths."""
    places = range(x.rank)[-len(size) :]
    if set(size) == {1} and not windows_in_parts.are_axes(x, places):
        return reductions.reduce(builder, x, places, function)
    lengths: dict[int, int | str] = dict(zip(places, size))
    binned = bins.places_among(x, places)
    x = bins.with_lengths(builder, x, {place: size[places.index(place)] for place in binned})
    x, axes = grid.find_axes(builder, x, [place for place in places if place not in binned])
    lengths = {place: n for place, n in lengths.items() if place in axes or n != x.shape[place]}
    if not lengths:
        return x
    computed = False
    for place, source in zip(places, sources):
        if place in axes and source == AxisLength(x.layer, axes[place]):
            lengths[place] = "keep"
        elif source != "written":
            computed = True
    by_axis = grid.for_axes(builder, axes, lengths, "keep")
    mode = "max" if function == "max" else None
    if set(by_axis) == {1}:
        return grid.output_of(builder.add("globalpool", [x.layer], mode=mode), x, axes)
    layer = builder.add("adaptivepool", [x.layer], size=per_axis(by_axis), mode=mode)
    layer.fixed_for_size = "output size" if computed else ""
    return grid.output_of(layer, x, axes)


def _phases(x: Tensor, spec: WindowSpec) -> dict[int, Factor]:
    """A convolution's dimensions, if each is every nth sample of an axis and the rest are in the batch: a dilation."""
    if layouts.positions(x.layout[:1]) == 1 or spec.same or any(map(any, spec.pads)) or set(spec.stride) - {1}:
        return {}
    dims = [layouts.significant(dim) for dim in x.layout[2:]]
    outer = all(len(dim) == 1 and dim[0].role >= 0 and dim[0].step > 1 for dim in dims)
    if not outer or any(factor.step * factor.length != x.layer.size[factor.role] for (factor,) in dims):
        return {}
    return {place: factor for place, (factor,) in enumerate(dims, 2)}


def _axes_beside_bins(builder: Builder, x: Tensor, places: range) -> tuple[Tensor, grid.AxisAt]:
    if len(places) > builder.dims:  # a signal may have been folded into rows, so that each column is a bin
        x = grid.resolve_shuffle(builder, x)
    if len(places) < builder.dims:
        x = bins.from_axes(builder, x, 1)
    binned = bins.places_among(x, places) if layouts.only_channels(x.layout[1]) else []
    if len(binned) == 1 and len(lost := bins.lost_axes(x)) == 1 and len(places) == builder.dims:
        x, binned = bins.to_axes(builder, x, {binned[0]: lost[0]}), []
    return grid.find_axes(builder, x, [place for place in places if place not in binned])


class _PlacedWindow:
    """A window on the network's axes."""

    def __init__(
        self, builder: Builder, x: Tensor, spec: WindowSpec, phases: Mapping[int, Factor] | None = None
    ) -> None:
        if x.rank != len(spec.kernel) + 2:
            raise NotUnderstoodError("its kernel does not have the axes of its input")
        x = stacks.as_channels_within(builder, stacks.as_batch(builder, x), [1])
        self._builder, self._spec, self._places, self._phases = builder, spec, range(2, x.rank), phases or {}
        if phases:
            self.x, self._axes = x, {place: factor.role for place, factor in phases.items()}
        elif _is_upright(x):
            self.x, self._axes = x, {place: place - 2 for place in self._places}
        else:
            self.x, self._axes = _axes_beside_bins(builder, x, self._places)
        # The length of the output at each place that holds no axis.
        self.bins: dict[int, int] = {}
        self.bin_kernel = 1
        for place in self._places:
            if place not in self._axes:
                self.bins[place] = self.x.shape[place]
                self.bin_kernel *= spec.kernel[place - 2]
        if self.x.layer.scrambled and {*spec.kernel, *spec.stride} != {1}:
            raise NotUnderstoodError("it slides over values that were taken off the input's grid")
        self._in_order = [*map(self._axes.get, self._places)] == [*range(builder.dims)]
        self.kernel = self.each(spec.kernel, 1)
        self.stride = self.each(spec.stride, 1)
        self.dilation = self.each(spec.dilation, 1)
        self.pads = tuple(self.each(spec.pads, (0, 0)))
        for factor in self._phases.values():
            self.dilation[factor.role] *= factor.step

    def is_masked(self, kernel: Constant) -> bool:
        """Whether the model's code zeroes some taps of a learned kernel for all channels, as PixelCNN does."""
        if not (self._builder.knows_weights and kernel.weights) or prod(kernel.shape[2:]) == 1:
            return False
        if kernel.as_mask is None or kernel.as_mask.size == 1:
            return False
        is_read = kernel.as_mask.any(axis=(0, 1))
        return bool(is_read.any() and not is_read.all())

    def each(self, values: Sequence[Any], neutral: Any) -> list[Any]:
        """One of its settings, for each axis of the network."""
        if not values:
            return [neutral] * self._builder.dims
        if self._in_order and len(values) == len(self._places):
            return list(values)
        on_axes = {place: value for place, value in zip(self._places, values, strict=True) if place in self._axes}
        return grid.for_axes(self._builder, self._axes, on_axes, neutral)

    def slide_over_bins(
        self, kind: str, ceil: bool = False, output_pad: Sequence[int] = (), output_size: Sequence[int] = ()
    ) -> None:
        """Work out how many bins a layer of this type leaves."""
        spec = self._spec
        settings = {"kernel": spec.kernel, "stride": spec.stride, "dilation": spec.dilation, "output_pad": output_pad}
        for place, length in self.bins.items():
            order = place - 2
            keys: dict[str, Any] = {"stride": 1} | {key: each[order] for key, each in settings.items() if each}
            if spec.same:
                keys["pad"] = "same"
            elif spec.pads:
                keys["pad"] = [spec.pads[order]]
            if ceil:
                keys["ceil"] = True
            size = (output_size[order],) if output_size else step_of(kind, keys, (Shape((length,), 1),)).shape.size
            if not size:
                raise NotUnderstoodError(f"its window does not fit in {length} bins")
            self.bins[place] = size[0]

    def keys(self, pooling: bool = False) -> dict[str, Any]:
        default = self.kernel if pooling else [1] * len(self.kernel)
        stride = None if self.stride == default else per_axis(self.stride)
        return {"kernel": per_axis(self.kernel), "stride": stride, "dilation": per_axis(self.dilation, 1)}

    def output(self, layer: DraftLayer, channels: Dim) -> Tensor:
        if self._in_order and not self._phases and layer.positions > 1:
            layout = (self.x.layout[0], channels, *layouts.whole_axes(layer.size))
            return Tensor(layer, layout, None, self.x.in_windows)
        dims = {place: (f._replace(length=layer.size[f.role] // f.step),) for place, f in self._phases.items()}
        dims_with_channels: dict[int, Dim] = {**dims, 1: channels}
        dims_with_channels |= {place: layouts.channel_dim(length) for place, length in self.bins.items()}
        layout = layouts.with_dims(self.x.layout, dims_with_channels)
        x = Tensor(layer, layout, self.x.reshaped_by, self.x.in_windows)
        if self._phases:
            return x
        # An axis that the model has dropped stays dropped, as where it works on one step at a time.
        one_step = layer.local and layer.positions == 1 and not layouts.has_axes(layout)
        return x if one_step else grid.output_of(layer, x, self._axes)

    def add(self, kind: str, **keys: Any) -> DraftLayer:
        builder, source, strided = self._builder, self.x.layer, max(self.stride) > 1
        keys |= self.keys(pooling=kind != "conv")
        if self._spec.same == "upper":
            return builder.add(kind, [source], **keys | {"pad": "same", "ceil": None})
        if self._spec.same == "lower":
            layer = builder.add(kind, [source], **keys, pad=per_axis([pair[::-1] for pair in self._same(source.size)]))
            layer.fixed_for_size = "padding" if strided else ""
            return layer
        # A traced model has the amounts that SAME came to, in the window or in a pad before it.
        apart = source.kind == "pad" and "mode" not in source.keys and not any(map(any, self.pads))
        unpadded, pads = (source.sources[0], sides_of(source)) if apart else (source, self.pads)
        rounds_up = apart and source.purpose == "rounding up" and any(map(any, pads))
        if strided and rounds_up and pads == self._same(unpadded.size):
            return builder.add(kind, [unpadded], **keys, pad="same")
        layer = builder.add(kind, [source], **keys, pad=per_axis(self.pads, 0))
        if not builder.sizes_as_numbers:
            return layer
        hints_same = strided and (self._spec.pads_were_same or any(before != after for before, after in pads))
        if hints_same and pads == self._same(unpadded.size):
            layer.fixed_for_size = "padding, which may stand for SAME,"
            layer.still_right = lambda size_of: pads == self._same(size_of(unpadded))
        elif not apart and len(pads) > 1 and any(map(self._pads_to_a_size, range(len(pads)))):
            layer.fixed_for_size = "padding"
        return layer

    def _same(self, size: Size) -> Pairs:
        """What SAME pads a map of this size with."""
        return sides_in(step_of("maxpool", self.keys(pooling=True) | {"pad": "same"}, (Shape(size, 1),)))

    def _pads_to_a_size(self, axis: int) -> bool:
        """Lopsided, and more than the window needs: an exporter has folded padding to a multiple into it."""
        before, after = self.pads[axis]
        return bool(before != after and before + after > self.dilation[axis] * (self.kernel[axis] - 1))
