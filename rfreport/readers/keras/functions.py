"""Functions applied to a model's tensors: `keras.ops` in Keras 3, and TensorFlow's own in Keras 2."""

import re
from functools import partial
from itertools import accumulate

from rfreport import limits
from rfreport.readers.builder.detection.boxes import are_boxes
from rfreport.readers.builder.values import Tensor
from rfreport.readers.keras import windows
from rfreport.readers.keras.calls import ACTIVATIONS, Handler, KerasCall, check_constant, constant_shape, plain
from rfreport.readers.keras.description import KerasLayer
from rfreport.readers.keras.settings import PRODUCTS, SUMS, TENSORFLOW_POOLS
from rfreport.readers.layered import reshaping, tensor_ops
from rfreport.readers.layered.dimensions import (
    channel_count,
    has_grid,
)
from rfreport.readers.model import BORDERS, NotUnderstoodError

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_MOVES = "gather gather_nd getitem get_item concat stack reshape squeeze expand_dims transpose split shape"
_TENSORFLOW_MODULES = ("", "math", "nn", "__operators__", "compat.v1", "compat.v1.math", "compat.v1.nn")


def function_name(layer: KerasLayer) -> str | None:
    """`TrueDivide` as `true_divide`, and `math.reduce_mean` as `reduce_mean`; None for a layer."""
    if layer.kind in ("TFOpLambda", "SlicingOpLambda"):
        function = str(layer.config.get("function"))
        # Other modules use the same names in another sense, as do `strings.split` and TensorFlow 1's resizing.
        module, _, name = function.rpartition(".")
        return name if module in _TENSORFLOW_MODULES or function == "image.resize" else function
    if layer.kind == "TensorFlowOpLayer" and isinstance(node := layer.config.get("node_def"), dict):
        # Its other arguments are in a form of their own, so only functions of values alone are read.
        name = _HUMP.sub("_", str(node.get("op"))).lower()
        return name if name in _ELEMENTWISE else str(node.get("op"))
    return _HUMP.sub("_", layer.kind).lower() if layer.is_op else None


def is_on_boxes(function: str, call: KerasCall) -> bool:
    """Whether a function chooses boxes, or works on those that were chosen and is known to cost nothing."""
    if function.startswith("image.") and "non_max_suppression" in function:
        return True
    is_free = function in _ELEMENTWISE or function in _MOVES.split()
    return is_free and are_boxes(call.tensors)


def _arithmetic(kind: str, operation: str | None, call: KerasCall) -> Tensor:
    constants = call.settings.get("constants")
    operands = [
        *call.args,
        *map(call.settings.get, ("x", "y", "x1", "x2")),
        *(constants.values() if isinstance(constants, dict) else ()),
    ]
    if function_name(call.layer) == "add_n":
        operands += call.listed
    return call.merged(kind, operation, call.tensors, operands)


def _clip(call: KerasCall) -> Tensor:
    result = call.add("activation")
    for bound in (*call.args[1:], *map(call.settings.get, ("x_min", "x_max", "clip_value_min", "clip_value_max"))):
        check_constant(constant_shape(bound), result)
    return result


def _reduce(mode: str, call: KerasCall) -> Tensor:
    keep = call.get("keepdims keep_dims", bool, False)
    return tensor_ops.reduce(call.builder, call.tensor, call.axes("axis reduction_indices", 0), keep, mode)


def _reshape(call: KerasCall) -> Tensor:
    batch, *target = call.axes("newshape shape") or [0]
    if batch != reshaping.INFERRED or not all(target):
        raise NotUnderstoodError("it may move values between the samples of a batch")
    tensor = call.tensor
    result = reshaping.reshape(call.builder, tensor, target)
    if len(target) == 1:
        if channel_count(result) != target[0]:
            raise NotUnderstoodError("it may move values between the samples of a batch")
        if has_grid(tensor):
            result.layer.fixed_for_size = "target"
    return result


def _subscript(call: KerasCall) -> Tensor:
    tensor, key = call.tensor, call.settings.get("slice_spec", call.settings.get("key", call.args[-1]))
    items = list(key) if isinstance(key, list) else [key]
    if ... in items:
        at = items.index(...)
        items[at : at + 1] = [slice(None)] * (tensor.rank - sum(item is not None for item in items) + 1)
    if not all(item is None or isinstance(item, int | slice) for item in items):
        raise NotUnderstoodError("its index is not made of slices and numbers")
    return tensor_ops.subscript(call.builder, tensor, items)


def _split(call: KerasCall) -> list[Tensor]:
    cuts = call.get("indices_or_sections num_or_size_splits", int | list[int])
    if isinstance(cuts, list) and "num_or_size_splits" in call.settings:
        cuts = list(accumulate(cuts[:-1])) if min(cuts[:-1], default=1) > 0 else 0
    if isinstance(cuts, int) and not 1 <= cuts <= limits.LAYERS:
        raise NotUnderstoodError("the sizes of its parts are not known")
    return tensor_ops.split(call.builder, call.tensor, call.get("axis", int, 0), cuts)


def _pad(call: KerasCall) -> Tensor:
    pairs = call.get("pad_width paddings", list[tuple[int, int]])
    tensor, mode = call.tensor, call.get("mode", str, "constant").lower()
    # One mirrored sample, with the edge in it, is the edge again.
    mode = "edge" if mode == "symmetric" and max(map(max, pairs), default=0) <= 1 else mode
    if mode not in BORDERS or len(pairs) != tensor.rank:
        raise NotUnderstoodError(f"it pads by `{mode}`" if mode not in BORDERS else "it does not pad each axis")
    return tensor_ops.pad(call.builder, tensor, pairs, BORDERS[mode])


def _pixel_shuffle(kind: str, call: KerasCall) -> Tensor:
    grid = call.map(2)
    return call.builder.row(kind, [grid.tensor], scale=grid.each(call.each("block_size", 2), 1))


def _pool(kind: str, call: KerasCall) -> Tensor:
    count = max(call.tensor.rank - 2, 1)
    if "ksize" in call.settings:
        return windows.tensorflow_pool(kind, count, call)
    return windows.pool(kind, count, call)


def _softmax(kind: str, call: KerasCall) -> Tensor:
    return tensor_ops.along_channels(call.builder, kind, call.tensor, call.normalised_axes())


def _swap(call: KerasCall) -> Tensor:
    tensor = call.tensor
    order = list(range(tensor.rank))
    first, second = (tensor.place(call.get(key, int)) for key in ("axis1", "axis2"))
    order[first], order[second] = second, first
    return tensor_ops.permute(call.builder, tensor, order)


_CURVES = """
    abs absolute square sqrt rsqrt exp log log1p negative neg reciprocal
    sin cos erf sign round floor ceil
"""
_ELEMENTWISE: dict[str, Handler] = {
    **{name: plain(kind) for name, kind in ACTIVATIONS.items() if "softmax" not in name},
    **{name: partial(_arithmetic, "add", operation) for name, operation in SUMS.items()},
    **{name: partial(_arithmetic, "mul", operation) for name, operation in PRODUCTS.items()},
    **dict.fromkeys(("clip", "clip_by_value"), _clip),
    **dict.fromkeys(_CURVES.split(), plain("activation")),
    **dict.fromkeys(("cast", "identity", "stop_gradient", "convert_to_tensor", "copy"), plain("identity")),
}
FUNCTIONS: dict[str, Handler] = {
    **_ELEMENTWISE,
    **{
        f"{prefix}{name}": partial(_reduce, mode)
        for prefix in ("", "reduce_")
        for name, mode in {"mean": "avg", "max": "max", "sum": "sum", "min": "min"}.items()
    },
    **dict.fromkeys(("concatenate", "concat"), lambda call: call.concatenated(0)),
    **dict.fromkeys(("get_item", "getitem"), _subscript),
    "softmax": partial(_softmax, "softmax"),
    "log_softmax": partial(_softmax, "logsoftmax"),
    "reshape": _reshape,
    "transpose": lambda call: tensor_ops.permute(call.builder, call.tensor, call.axes("axes perm", [-1])),
    "swapaxes": _swap,
    "expand_dims": lambda call: tensor_ops.unsqueeze(call.builder, call.tensor, call.get("axis dim", int)),
    "squeeze": lambda call: tensor_ops.squeeze(call.builder, call.tensor, call.axes("axis squeeze_dims", 0)),
    "split": _split,
    "pad": _pad,
    "resize": windows.resize,
    "depth_to_space": partial(_pixel_shuffle, "pixelshuffle"),
    "space_to_depth": partial(_pixel_shuffle, "pixelunshuffle"),
    **{name: partial(_pool, kind) for name, kind in TENSORFLOW_POOLS.items()},
    "average_pool": partial(_pool, "avgpool"),
}
