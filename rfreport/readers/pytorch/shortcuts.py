"""The results of the commonest ops, without PyTorch's meta kernels, which would take most of a pass's time.

Each rule answers only where the arguments are plainly valid. With None, the op goes to its meta kernel, which
also words the error. Strides follow those of the CPU's kernels.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch

from rfreport.network.base import Size
from rfreport.readers.pytorch.forms import TensorForm

Arguments = dict[str, Any]  # by name, with a TensorForm for each tensor
_INTERPOLATIONS = ("nearest1d", "nearest2d", "nearest3d", "linear1d", "bilinear2d", "trilinear3d", "bicubic2d")
# Their result has the type of their input, if that is a float.
_KEEP_FLOATS = frozenset({
    "add", "sub", "rsub", "mul", "div", "neg", "pow", "sqrt", "rsqrt", "exp", "erf", "clamp", "clamp_min", "relu",
    "leaky_relu", "elu", "gelu", "silu", "mish", "sigmoid", "tanh", "hardswish", "hardsigmoid", "hardtanh", "softplus",
    "relu6",
})  # fmt: skip


def shortcut(op: str, arguments: Arguments) -> TensorForm | None:
    """The form of an op's only result."""
    if op == "cat":
        return _concatenated(arguments) if arguments["tensors"] else None
    if op == "masked_fill":
        return _masked_fill(arguments)
    if op == "index":
        return _looked_up(arguments) if arguments["indices"] else None
    rule = _pointwise if op in _KEEP_FLOATS else _RULES.get(op)
    if rule is None or "out" in arguments:
        return None
    forms = [argument for argument in arguments.values() if type(argument) is TensorForm]
    for form in forms:
        if form.dtype is not forms[0].dtype or 0 in form.shape:
            return None
    return rule(arguments) if forms and forms[0].dtype.is_floating_point else None


def _pointwise(arguments: Arguments) -> TensorForm | None:
    forms = [argument for argument in arguments.values() if type(argument) is TensorForm]
    if complex in map(type, arguments.values()):
        return None
    first = forms[0]
    for other in forms[1:]:
        if not _broadcasts_to(other.shape, first.shape):
            if len(forms) > 2 or not _broadcasts_to(first.shape, other.shape):
                return None
            if not (_has_default_strides(first) and _has_default_strides(other)):  # each has a say in the order
                return None
            first = other
    return first if _has_default_strides(first) else _ordered_like(first.shape, first)


def _has_default_strides(x: TensorForm) -> bool:
    return x == TensorForm.contiguous(x.shape, x.dtype)


def _broadcasts_to(shape: Size, target: Size) -> bool:
    return len(shape) <= len(target) and all(own in (1, wanted) for own, wanted in zip(shape[::-1], target[::-1]))


def _ordered_like(shape: Size, form: TensorForm) -> TensorForm | None:
    """Dense, with its dimensions in the same order in memory."""
    if 0 in form.strides:
        return None
    return _in_order(shape, form.dtype, tuple(sorted(range(len(shape)), key=lambda place: -form.strides[place])))


@lru_cache(maxsize=1024)
def _in_order(shape: Size, dtype: Any, order: tuple[int, ...]) -> TensorForm:
    strides = TensorForm.contiguous(tuple(shape[place] for place in order), dtype).strides
    return TensorForm(shape, tuple(strides[order.index(place)] for place in range(len(shape))), dtype)


def _in_format_of(shape: Size, x: TensorForm) -> TensorForm | None:
    """A map keeps its channels last in memory if its input has them so."""
    if len(shape) > 3 and not _has_default_strides(x):
        if 1 in x.shape[1:]:  # both formats may describe it
            return None
        channels_last = (0, *range(2, len(shape)), 1)
        wanted = _in_order(x.shape, x.dtype, channels_last).strides
        if all(length == 1 or own == stride for length, own, stride in zip(x.shape, x.strides, wanted)):
            return _in_order(shape, x.dtype, channels_last)
    return TensorForm.contiguous(shape, x.dtype)


def _conv(arguments: Arguments) -> TensorForm | None:
    x, kernel, bias, groups = arguments["input"], arguments["weight"].shape, arguments["bias"], arguments["groups"]
    dims = len(kernel) - 2
    settings = [arguments[name] for name in ("stride", "padding", "dilation")]
    if len(x.shape) != len(kernel) or any(isinstance(it, str) or len(it) != dims for it in settings):
        return None
    if x.shape[1] != kernel[1] * groups or (bias and bias.shape != kernel[:1]):
        return None
    size = _slid(x.shape[2:], kernel[2:], *settings)
    return _in_format_of((x.shape[0], kernel[0], *size), x) if size else None


def _pool(arguments: Arguments) -> TensorForm | None:
    x, kernel, pads = arguments["self"], arguments["kernel_size"], arguments["padding"]
    settings = [kernel, arguments["stride"] or kernel, pads, arguments.get("dilation", (1, 1))]
    if len(x.shape) != 4 or arguments["ceil_mode"] or any(len(setting) != 2 for setting in settings):
        return None
    size = _slid(x.shape[2:], *settings)
    if not size or any(2 * pad > taps for pad, taps in zip(pads, kernel)):
        return None
    return _in_format_of((*x.shape[:2], *size), x)


def _slid(size: Size, kernel: Size, strides: Size, pads: Size, dilations: Size) -> Size | None:
    lengths = []
    for length, taps, stride, pad, dilation in zip(size, kernel, strides, pads, dilations):
        room = length + 2 * pad - dilation * (taps - 1)
        if min(room, taps, stride, dilation) < 1 or pad < 0:
            return None
        lengths.append((room - 1) // stride + 1)
    return tuple(lengths)


def _interpolate(arguments: Arguments) -> TensorForm | None:
    """`F.interpolate` has checked the number of axes."""
    if "scale_factors" not in arguments:
        return None
    x, factors = arguments["input"], arguments["scale_factors"] or ()
    size = arguments["output_size"] or [int(length * factor) for length, factor in zip(x.shape[2:], factors)]
    if len(size) != len(x.shape) - 2 or min(size) < 1:
        return None
    return _in_format_of((*x.shape[:2], *size), x)


def _batch_norm(arguments: Arguments) -> TensorForm | None:
    x, mean = arguments["input"], arguments["running_mean"]
    if arguments["training"] or not mean or mean.shape != x.shape[1:2]:
        return None
    return _in_format_of(x.shape, x)


def _layer_norm(arguments: Arguments) -> TensorForm | None:
    x, shape = arguments["input"], tuple(arguments["normalized_shape"])
    if x.shape[-len(shape) :] != shape or any(
        arguments[it] and arguments[it].shape != shape for it in ("weight", "bias")
    ):
        return None
    return TensorForm.contiguous(x.shape, x.dtype)


def _linear(arguments: Arguments) -> TensorForm | None:
    x, kernel, bias = arguments["input"], arguments["weight"].shape, arguments["bias"]
    if len(kernel) != 2 or x.shape[-1:] != kernel[1:] or (bias and bias.shape != kernel[:1]):
        return None
    return TensorForm.contiguous((*x.shape[:-1], kernel[0]), x.dtype)


def _matmul(arguments: Arguments) -> TensorForm | None:
    left, right = arguments["self"], arguments["other"].shape
    if min(len(left.shape), len(right)) < 2 or left.shape[:-2] != right[:-2] or left.shape[-1] != right[-2]:
        return None
    return TensorForm.contiguous((*left.shape[:-1], right[-1]), left.dtype)


def _attention(arguments: Arguments) -> TensorForm | None:
    queries, keys, values, mask = (arguments[name] for name in ("query", "key", "value", "attn_mask"))
    batch, scores = queries.shape[:-2], (*queries.shape[:-1], *keys.shape[-2:-1])
    if not batch or keys.shape[:-2] != batch or values.shape[:-1] != keys.shape[:-1]:
        return None
    if keys.shape[-1] != queries.shape[-1] or (mask and not _broadcasts_to(mask.shape, scores)):
        return None
    return _ordered_like((*queries.shape[:-1], values.shape[-1]), queries)


def _softmax(arguments: Arguments) -> TensorForm | None:
    x = arguments["self"]
    if arguments["dtype"] is not None or not -len(x.shape) <= arguments["dim"] < len(x.shape):
        return None
    return TensorForm.contiguous(x.shape, x.dtype)


def _mean(arguments: Arguments) -> TensorForm | None:
    x, places = arguments["self"], arguments.get("dim")
    rank = len(x.shape)
    if arguments["dtype"] is not None or not places or not all(-rank <= place < rank for place in places):
        return None
    reduced = {place % rank for place in places}
    if len(reduced) < len(places):
        return None
    if arguments["keepdim"]:
        return TensorForm.contiguous(tuple(1 if place in reduced else n for place, n in enumerate(x.shape)), x.dtype)
    return TensorForm.contiguous(tuple(n for place, n in enumerate(x.shape) if place not in reduced), x.dtype)


def _adaptive_pool(arguments: Arguments) -> TensorForm | None:
    x, size = arguments["self"], tuple(arguments["output_size"])
    if len(x.shape) != 4 or len(size) != 2 or min(size) < 1:
        return None
    return _in_format_of((*x.shape[:2], *size), x)


def _clone(arguments: Arguments) -> TensorForm | None:
    x = arguments["self"]
    return TensorForm.contiguous(x.shape, x.dtype) if arguments["memory_format"] is torch.contiguous_format else None


def _contiguous(arguments: Arguments) -> TensorForm | None:
    x = arguments["self"]
    is_default = arguments["memory_format"] in (0, torch.contiguous_format)  # a schema gives it as a number
    return TensorForm.contiguous(x.shape, x.dtype) if is_default and not x.is_contiguous else None


def _copying_reshape(arguments: Arguments) -> TensorForm | None:
    x = arguments["self"]
    shape = x.completed(arguments["shape"])
    return TensorForm.contiguous(shape, x.dtype) if shape and not x.viewed_as(shape) else None


def _roll(arguments: Arguments) -> TensorForm | None:
    x, places = arguments["self"], arguments["dims"]
    rank = len(x.shape)
    if len(places) != len(arguments["shifts"]) or not places or not all(-rank <= place < rank for place in places):
        return None
    return x if _has_default_strides(x) else None


def _masked_fill(arguments: Arguments) -> TensorForm | None:
    x, mask = arguments["self"], arguments["mask"]
    is_plain = isinstance(arguments["value"], int | float) and x.dtype.is_floating_point and "out" not in arguments
    if not is_plain or mask.dtype is not torch.bool or not _broadcasts_to(mask.shape, x.shape):
        return None
    return TensorForm.contiguous(x.shape, x.dtype)


def _concatenated(arguments: Arguments) -> TensorForm | None:
    first, *others = arguments["tensors"]
    rank, place = len(first.shape), arguments["dim"]
    if "out" in arguments or not -rank <= place < rank:
        return None
    place %= rank
    before, after = first.shape[:place], first.shape[place + 1 :]
    for other in (first, *others):
        if len(other.shape) != rank or (other.shape[:place], other.shape[place + 1 :]) != (before, after):
            return None
        if other.dtype is not first.dtype:
            return None
    if all(map(_may_have_channels_last, arguments["tensors"])):  # only then may the result have them last too
        return None
    length = sum(part.shape[place] for part in arguments["tensors"])
    return TensorForm.contiguous((*before, length, *after), first.dtype)


def _may_have_channels_last(x: TensorForm) -> bool:
    return len(x.shape) in (4, 5) and x.strides[1] <= x.strides[-1] and not _has_default_strides(x)


def _looked_up(arguments: Arguments) -> TensorForm | None:
    """Rows of a table, as for an embedding or relative positions."""
    table, (rows, *others) = arguments["self"], arguments["indices"]
    if others or rows is None or rows.dtype is not torch.int64 or not table.shape:
        return None
    if any(0 in it.shape or not _has_default_strides(it) for it in (table, rows)):
        return None
    return TensorForm.contiguous((*rows.shape, *table.shape[1:]), table.dtype)


_RULES: dict[str, Callable[[Arguments], TensorForm | None]] = {
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), _conv),
    **dict.fromkeys(("max_pool2d", "avg_pool2d"), _pool),
    **{f"upsample_{mode}": _interpolate for mode in _INTERPOLATIONS},
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "linear": _linear,
    "matmul": _matmul,
    "scaled_dot_product_attention": _attention,
    "softmax": _softmax,
    "mean": _mean,
    "adaptive_avg_pool2d": _adaptive_pool,
    "clone": _clone,
    "reshape": _copying_reshape,
    "contiguous": _contiguous,
    "roll": _roll,
}
