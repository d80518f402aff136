"""The windows that each framework refuses to run.

PyTorch's and Keras's rules were measured. Caffe's are the checks in its pooling and LRN layers, and the fields that
caffe.proto lacks. Padding that only needs a layer of its own before the window is no reason to refuse.
"""

from typing import TYPE_CHECKING

from rfreport.network.axes import Windowed
from rfreport.network.base import MisfitError, refused

if TYPE_CHECKING:
    from rfreport.network.windows import Window


def of_layer(op: "Window") -> MisfitError | None:
    """Refusals that hold at any size."""
    if op.framework == "tensorflow":
        return _by_keras(op)
    if op.framework == "caffe":
        return _by_caffe(op)
    if op.framework == "pytorch" and op.averages and max(op.dilation) > 1:
        return refused("PyTorch", "its average pooling has no dilation", "Remove `dilation`.")
    return None


def _by_keras(op: "Window") -> MisfitError | None:
    # Of all the layers with this pair, only `tf.nn.conv2d` and its like run it.
    if (op.in_keras or op.kind in ("deconv", "pool")) and max(op.stride) > 1 and max(op.dilation) > 1:
        hint = "Use a stride of 1, and a `subsample` after it."
        if op.kind == "deconv":
            hint = "Use a kernel as wide as the dilated one, with zeros between its taps."
        return refused(
            "Keras" if op.in_keras else "TensorFlow", "a stride above 1 cannot go with a dilation above 1", hint
        )
    if op.kind != "deconv":
        return None
    if op.groups != 1:
        return refused("Keras", "its transposed convolution has no groups", "Use one layer for each group.")
    for axis, extra in enumerate(op.output_pad or ()):
        if extra >= op.stride[axis]:
            hint = f"Use an `output_pad` of {op.stride[axis] - 1} or less."
            return refused("Keras", "`output_pad` must be less than the stride", hint)
        if op.padding == "same" and extra == 0 and op.extent(axis) % 2 == 0:
            reason = "with an even kernel, `same` and an `output_pad` of 0 give a size that SAME cannot have"
            return refused("TensorFlow", reason, "Remove `output_pad`.")
    return None


def _by_caffe(op: "Window") -> MisfitError | None:
    if op.border != "zeros" and op.padded:
        return refused("Caffe", "it pads with zeros only", "Remove `pad_mode`.")
    if any(op.output_pad or ()):
        return refused("Caffe", "its deconvolution has no `output_pad`", "Use less `pad`, and a `crop` after it.")
    if op.kind == "fixed" and any(taps % 2 == 0 for taps in op.kernel):
        return refused("Caffe", "the window of an LRN must be odd", "Use an odd `kernel`.")
    return None


def on_axis(op: "Window", axis: int, window: Windowed) -> MisfitError | None:
    """Refusals of what the layer comes to on one axis, at one size."""
    if op.framework == "caffe" and op.kind == "pool":
        return _of_caffe_pooling(window)
    if op.framework == "pytorch":
        return _by_pytorch(op, axis, window)
    return None


def _of_caffe_pooling(window: Windowed) -> MisfitError | None:
    pad, kernel = max(window.before, window.after), window.kernel
    if pad >= kernel:
        reason = f"a pooling's pad ({pad}) must be less than its kernel ({kernel})"
        return refused("Caffe", reason, _less_padding(window, kernel - 1))
    if window.dilation > 1:
        return refused("Caffe", "its pooling has no dilation", "Remove `dilation`.")
    return None


def _less_padding(window: Windowed, most: int) -> str:
    if window.before > window.after:  # less of it would make the window read further ahead
        return "Move the padding to a `pad` layer before it."
    return f"Use a pad of {most} or less."


def _by_pytorch(op: "Window", axis: int, window: Windowed) -> MisfitError | None:
    pad, kernel = max(window.before, window.after), window.kernel
    takes_same = op.kind not in ("pool", "deconv") and (op.kind != "conv" or window.stride == 1)
    if op.padding == "same" and not takes_same:
        hint = f"Give the padding as a number, such as {(window.extent - 1) // 2}."
        return refused("PyTorch", "`same` padding is for a convolution of stride 1 only", hint)
    if op.kind == "pool" and pad > kernel // 2:
        reason = f"a pooling's pad ({pad}) must be at most half its kernel ({kernel})"
        return refused("PyTorch", reason, _less_padding(window, kernel // 2))
    if op.needs_whole_window and window.source < kernel:
        reason = f"has a window of {kernel}, and PyTorch's 3-D average pooling needs as many samples before padding"
        return MisfitError("does-not-fit", reason)
    limit = max(window.stride, window.dilation)
    if op.output_pad and op.output_pad[axis] >= limit:
        hint = f"Use an `output_pad` of {limit - 1} or less."
        return refused("PyTorch", "`output_pad` must be less than the stride or the dilation", hint)
    return None
