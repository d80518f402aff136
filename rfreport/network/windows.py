"""Convolution, pooling and transposed convolution, with each framework's rounding."""

from math import prod
from typing import Literal

from msgspec.structs import replace

from rfreport.network import refusals
from rfreport.network.axes import AxisMap, Border, Slide, Spread, Windowed
from rfreport.network.base import (
    ChannelUse,
    Convention,
    LengthRule,
    MisfitError,
    Op,
    Shape,
    Size,
    channels_read,
    check_groups,
    product,
)
from rfreport.network.kept import NOTHING, Kept, Storage, kept_by_pooling

Framework = Literal["caffe", "tensorflow", "pytorch"]
Pairs = tuple[tuple[int, int], ...]
# `window` is a convolution or a pooling, not said which. `fixed` has a window that no convention changes.
Kind = Literal["conv", "deconv", "pool", "window", "fixed"]


class Window(Op, frozen=True):
    kind: Kind
    kernel: Size
    stride: Size
    dilation: Size
    padding: Pairs | Literal["same"]
    ceil: bool | None = None  # None: the framework's default
    border: Border = "zeros"
    output_pad: Size | None = None
    out_channels: int | None = None
    groups: int | Literal["depthwise"] = 1
    averages: bool = False  # for a pooling
    in_keras: bool = False  # as a layer of Keras, which refuses more than TensorFlow's own functions do
    masked: bool = False

    @property
    def doubt(self) -> str | None:
        return "has a mask that leaves out some taps of its kernel" if self.masked else None

    @property
    def window(self) -> "Window | None":
        return self

    @property
    def portable(self) -> bool:
        """Whether another convention may pad or round it in another way."""
        return self.kind != "fixed"

    @property
    def needs_whole_window(self) -> bool:
        """PyTorch's 3-D average pooling compares its window with the input before padding."""
        return self.averages and self.framework == "pytorch" and len(self.kernel) == 3

    def extent(self, axis: int) -> int:
        return self.dilation[axis] * (self.kernel[axis] - 1) + 1

    @property
    def half_padding(self) -> Pairs:
        return tuple(((self.extent(axis) - 1) // 2,) * 2 for axis in range(len(self.kernel)))

    @property
    def half_overlap(self) -> Pairs:
        """On each side, half of what neighbouring windows share."""
        return tuple((max(self.extent(axis) - stride, 0) // 2,) * 2 for axis, stride in enumerate(self.stride))

    @property
    def padded(self) -> bool:
        return self.padding == "same" or any(any(pair) for pair in self.padding)

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[AxisMap, ...]:
        return (self.fit_window(axis, lengths[0]),)

    def fit_window(self, axis: int, source: int) -> Windowed:
        window = self._spread(axis, source) if self.kind == "deconv" else self._slide(axis, source)
        if refusal := refusals.on_axis(self, axis, window):
            raise refusal
        if window.length < 1:
            padding = window.before + window.after
            if self.kind == "deconv":
                raise MisfitError("does-not-fit", f"crops {padding} samples, which is all that it produces")
            beside = f"{window.source} plus {padding} of padding" if padding else window.source
            raise MisfitError("does-not-fit", f"has a window of {window.extent}, which does not fit in {beside}")
        return window

    def length_rule(self, axis: int) -> LengthRule:
        return LengthRule(1, self.stride[axis]) if self.kind == "deconv" else LengthRule(self.stride[axis], 1)

    def geometry(self) -> "Window":
        shape = self.kind, self.kernel, self.stride, self.dilation, self.padding, self.ceil, self.border
        return Window(*shape, self.output_pad, averages=self.needs_whole_window, framework=self.framework)

    def refusal(self, dims: int) -> MisfitError | None:
        return refusals.of_layer(self)

    def ported(self, convention: Convention) -> "Window":
        return convention(self) if self.portable else replace(self, framework=None)

    def _slide(self, axis: int, source: int) -> Slide:
        extent, stride = self.extent(axis), self.stride[axis]
        if self.padding == "same":
            # As in TensorFlow's kernel_shape_util.cc, the odd sample of padding goes after.
            length = -(source // -stride)
            needed = max((length - 1) * stride + extent - source, 0)
            before, after = needed // 2, needed - needed // 2
        else:
            before, after = self.padding[axis]
            length = self._rounded(source + before + after - extent, stride, source + before)
        check_border(self.border, max(before, after), source)
        return Slide(source, length, self.kernel[axis], stride, self.dilation[axis], before, after, self.border)

    def _rounded(self, slack: int, stride: int, source_end: int) -> int:
        """The output length, where the window can move `slack` samples.

        Rounding up follows `pooling_output_shape` in PyTorch's Pool.h and `Reshape` in Caffe's pooling_layer.cpp.
        Caffe's convolution follows `compute_output_shape` in conv_layer.cpp.
        """
        caffe = self.framework == "caffe"
        rounded_down, rounded_up = slack // stride + 1, -(slack // -stride) + 1
        # A last window that starts past the source is dropped; Caffe does so only if some axis is padded.
        if (rounded_up - 1) * stride >= source_end and (self.padded or not caffe):
            rounded_up -= 1
        if self.ceil is not None:
            return rounded_up if self.ceil else rounded_down
        if not caffe:
            return rounded_down
        if self.kind == "pool":
            return rounded_up
        truncated = rounded_down if slack >= 0 else 1 - (-slack // stride)  # C++ divides toward zero
        if self.kind == "window" and max(truncated, 0) != max(rounded_up, 0):
            reason = f"gives {truncated} in Caffe as a convolution and {rounded_up} as a pooling"
            raise MisfitError("unknown-layer", reason, "Set its `type` to conv, maxpool or avgpool.")
        return truncated

    def _spread(self, axis: int, source: int) -> Spread:
        extent, stride = self.extent(axis), self.stride[axis]
        if self.padding == "same":
            overlap = max(extent - stride, 0)
            before, after, length = overlap // 2, overlap - overlap // 2, source * stride
        else:
            before, after = self.padding[axis]
            length = (source - 1) * stride + extent - before - after
            if self.output_pad:
                length += self.output_pad[axis]
            elif self.framework == "tensorflow" and not self.padded:
                length += max(stride - extent, 0)  # Keras gives each source a whole stride
        return Spread(source, length, self.kernel[axis], stride, self.dilation[axis], before, after)

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        if self.kind == "window":
            return self.out_channels
        read = channels_read(self.in_channels, inputs[0])
        written = self.out_channels or read
        groups = read if self.groups == "depthwise" else self.groups
        check_groups(read, groups, "input")
        check_groups(written, groups, "output")
        return written

    @property
    def weighted(self) -> bool:
        return self.kind in ("conv", "deconv")

    @property
    def channel_use(self) -> ChannelUse:
        return "mixes" if self.weighted and self.groups == 1 else "passes"

    def weights(self, source: Shape, output: Shape) -> int | None:
        if not self.weighted:
            return None if self.kind == "window" else 0
        read = self.in_channels or source.channels
        in_group = 1 if self.groups == "depthwise" else read and read // self.groups
        return product(prod(self.kernel), in_group, output.channels)

    def macs(self, inputs: tuple[Shape, ...], output: Shape) -> int | None:
        source = inputs[0]
        return product(self.weights(source, output), (source if self.kind == "deconv" else output).positions)

    def is_view(self, training: bool) -> bool:
        return self.kind == "fixed" and self.function == "subsample"

    def keeps(self, inputs: tuple[Shape, ...], output: Shape) -> Kept | None:
        if self.is_view(training=True):
            return NOTHING
        if self.kind == "pool":
            return kept_by_pooling("avg" if self.averages else "max", output.values)
        if not self.weighted:
            return None
        adapter, padded = self.lora_rank * (output.positions or 0), self._padded_copy(inputs[0])
        mirrors = self.border in ("reflect", "replicate")  # such a padding keeps its own input
        return Kept("all" if mirrors or not padded else "none", own=Storage(padded + adapter))

    def _padded_copy(self, source: Shape) -> int:
        """PyTorch's convolution pads with zeros, alike on both sides. For any other padding, it reads a copy."""
        if self.kind != "conv" or not self.padded:
            return 0
        windows = [self._slide(axis, length) for axis, length in enumerate(source.size or ())]
        if self.border == "zeros" and all(window.before == window.after for window in windows):
            return 0
        return prod(window.source + window.before + window.after for window in windows) * (source.channels or 0)


def check_border(border: Border, amount: int, source: int) -> None:
    """Mirrored and wrapped padding copy samples, so there must be enough of them."""
    if (border == "reflect" and amount >= source) or (border == "circular" and amount > source):
        raise MisfitError("does-not-fit", f"needs more than {source} samples for {amount} of {border} padding")
