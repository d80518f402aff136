"""Convolution, pooling and transposed convolution, with each framework's rounding and refusals."""

from math import prod
from typing import Literal

from rfreport.network.axes import Border, Slide, Spread, Windowed
from rfreport.network.base import MisfitError, Op, Shape, Size, channels_read, check_groups, product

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
    framework: Framework | None = None
    ceil: bool | None = None  # None: the framework's default
    border: Border = "zeros"
    output_pad: Size | None = None
    out_channels: int | None = None
    groups: int | Literal["depthwise"] = 1

    def extent(self, axis: int) -> int:
        return self.dilation[axis] * (self.kernel[axis] - 1) + 1

    @property
    def padded(self) -> bool:
        return self.padding == "same" or any(any(pair) for pair in self.padding)

    def fit(self, axis: int, lengths: tuple[int, ...]) -> tuple[Windowed]:
        fitted = self._spread(axis, lengths[0]) if self.kind == "deconv" else self._slide(axis, lengths[0])
        if refusal := self._refusal(axis, fitted):
            raise MisfitError("framework-refuses", *refusal)
        if fitted.length < 1:
            padding = fitted.before + fitted.after
            if self.kind == "deconv":
                raise MisfitError("does-not-fit", f"crops {padding} samples, which is all that it produces")
            beside = f"{fitted.source} plus {padding} of padding" if padding else fitted.source
            raise MisfitError("does-not-fit", f"has a window of {fitted.extent}, which does not fit in {beside}")
        return (fitted,)

    def _slide(self, axis: int, source: int) -> Slide:
        extent, stride = self.extent(axis), self.stride[axis]
        if self.padding == "same":
            length = -(source // -stride)
            needed = max((length - 1) * stride + extent - source, 0)
            before, after = needed // 2, needed - needed // 2
        else:
            before, after = self.padding[axis]
            length = self._rounded(source + before + after - extent, stride, source + before)
        check_border(self.border, max(before, after), source)
        return Slide(source, length, self.kernel[axis], stride, self.dilation[axis], before, after, self.border)

    def _rounded(self, slack: int, stride: int, source_end: int) -> int:
        """The output length, where the window can move `slack` samples."""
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
                length += max(stride - extent, 0)
        return Spread(source, length, self.kernel[axis], stride, self.dilation[axis], before, after)

    def _refusal(self, axis: int, fitted: Windowed) -> tuple[str, str] | None:
        pad, kernel = max(fitted.before, fitted.after), fitted.kernel
        if self.framework == "caffe" and self.kind == "pool":
            if pad >= kernel:
                return f"is refused by Caffe: a pooling's pad ({pad}) must be less than its kernel ({kernel})", (
                    f"Use a pad of {kernel - 1} or less."
                )
            if fitted.dilation > 1:
                return "is refused by Caffe, whose pooling has no dilation", "Remove `dilation`."
        if self.framework != "pytorch":
            return None
        if self.padding == "same" and (self.kind in ("pool", "deconv") or (self.kind == "conv" and fitted.stride > 1)):
            return "is refused by PyTorch, which allows `same` padding only in a convolution of stride 1", (
                f"Give the padding as a number, such as {(fitted.extent - 1) // 2}."
            )
        if self.kind == "pool" and pad > kernel // 2:
            return f"is refused by PyTorch: a pooling's pad ({pad}) must be at most half its kernel ({kernel})", (
                f"Use a pad of {kernel // 2} or less."
            )
        if self.output_pad and self.output_pad[axis] >= (bound := max(fitted.stride, fitted.dilation)):
            return "is refused by PyTorch: `output_pad` must be less than the stride or the dilation", (
                f"Use an `output_pad` of {bound - 1} or less."
            )
        return None

    def channels(self, inputs: tuple[Shape, ...]) -> int | None:
        if self.kind == "window":
            return self.out_channels
        read = channels_read(self.in_channels, inputs[0])
        written = self.out_channels or read
        groups = read if self.groups == "depthwise" else self.groups
        check_groups(read, groups, "input")
        check_groups(written, groups, "output")
        return written

    def mixes_channels(self) -> bool:
        return self.kind in ("conv", "deconv") and self.groups == 1

    def weights(self, source: Shape, output: Shape) -> int | None:
        if self.kind not in ("conv", "deconv"):
            return None if self.kind == "window" else 0
        read = self.in_channels or source.channels
        in_group = 1 if self.groups == "depthwise" else read and read // self.groups
        return product(prod(self.kernel), in_group, output.channels)

    def macs(self, source: Shape, output: Shape) -> int | None:
        return product(self.weights(source, output), (source if self.kind == "deconv" else output).positions)


def check_border(border: Border, amount: int, source: int) -> None:
    """Mirrored and wrapped padding copy samples, so there must be enough of them."""
    if (border == "reflect" and amount >= source) or (border == "circular" and amount > source):
        raise MisfitError("does-not-fit", f"needs more than {source} samples for {amount} of {border} padding")
