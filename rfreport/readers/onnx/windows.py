"""Convolutions and poolings."""

from collections.abc import Sequence

from rfreport.readers.builder import windows
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Tensor
from rfreport.readers.builder.windows import WindowSpec
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call

_SAME_MODULES = ("Conv2dSame", "Pool2dSame", "SamePadding")  # timm's and EfficientNet-PyTorch's


def _window(call: Call, kernel: Sequence[int]) -> WindowSpec:
    if call.get("channels_last"):
        raise NotUnderstoodError("its kernel does not have the axes of its input")
    pads, rule = call.get("pads", ()), call.get("auto_pad", "NOTSET")
    pairs = list(zip(pads[: len(kernel)], pads[len(kernel) :], strict=True))
    spec = WindowSpec(kernel, call.get("strides", ()), call.get("dilations", ()), pairs)
    if rule in ("SAME_UPPER", "SAME_LOWER"):
        return spec._replace(same="upper" if rule == "SAME_UPPER" else "lower")
    return spec._replace(pads_were_same=max(spec.stride, default=1) > 1 and _hints_same(call))


def _hints_same(call: Call) -> bool:
    # TensorFlow's converters write `pads` for SAME only, even where they are 0.
    if call.file.converted:
        return call.get("pads") is not None
    return any(name in _notes(call) for name in _SAME_MODULES)


def _conv(builder: Builder, call: Call) -> Tensor:
    x, groups = call.x, call.get("group", 1)
    if len(call.inputs) > 3:
        raise NotUnderstoodError("it adds another input to its result")
    kernel, bias = call.kernel_and_bias(call.weight(1), call.const(2))
    spec = _window(call, kernel.shape[2:])
    if call.op == "Conv":
        return windows.conv(builder, x, kernel, bias, spec, groups)
    size = call.get("output_shape", ())[-len(spec.kernel) :]
    return windows.conv_transpose(builder, x, kernel, bias, spec, groups, call.get("output_padding", ()), size)


def _pool(builder: Builder, call: Call) -> list[Tensor]:
    function, spec = "max" if call.op == "MaxPool" else "mean", _window(call, call.get("kernel_shape"))
    pooled = windows.pool(builder, call.x, function, spec, bool(call.get("ceil_mode")), _was_adaptive(call))
    return [pooled] * 2  # the indices of the maxima have the same field


def _was_adaptive(call: Call) -> bool:
    """PyTorch writes an adaptive pooling as the window that it comes to; its older exporter then leaves out `pads`."""
    if call.file.producer != "pytorch" or call.op != "AveragePool" or call.get("kernel_shape") != call.get("strides"):
        return False
    return call.get("pads") is None or "adaptiveavgpool" in _notes(call).replace("_", "").lower()


def _notes(call: Call) -> str:
    """The modules and the line of code that PyTorch's newer exporter says a node came from."""
    notes = {it.key.removeprefix("pkg.torch.onnx."): str(it.value) for it in call.node.metadata_props}
    return notes.get("class_hierarchy", "") + notes.get("stack_trace", "").strip().rpartition("\n")[2]


def _adaptive_pool(builder: Builder, call: Call) -> Tensor:
    function = "max" if call.get("mode") == "max" else "mean"
    return windows.adaptive_pool(builder, call.x, function, call.numbers("size", 1), call.number_sources("size", 1))


HANDLERS = {
    **dict.fromkeys(("Conv", "ConvTranspose"), _conv),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _pool),
    "AdaptivePool": _adaptive_pool,
}
