"""Convolutions and poolings."""

import re
from collections.abc import Sequence

from rfreport.network.base import Size
from rfreport.readers.builder import windows
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Tensor
from rfreport.readers.builder.windows import WindowSpec
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.weights import is_module_path

_MADE_UP_BIAS = re.compile(r"(onnx::Conv_)?[0-9]+")
_DISPUTED = "ONNX's spec and ONNX Runtime disagree on its SAME padding"
_SAME_MODULES = ("Conv2dSame", "Pool2dSame", "SamePadding")  # timm's and EfficientNet-PyTorch's


def window_of(call: Call, kernel: Sequence[int]) -> WindowSpec:
    pads, rule = call.get("pads", ()), call.get("auto_pad", "NOTSET")
    if list(call.get("kernel_shape", kernel)) != list(kernel):
        raise NotUnderstoodError("its `kernel_shape` is not that of its weights")
    if rule not in ("", "NOTSET"):
        pads = ()  # as in ONNX Runtime; the spec allows only one of the two
    pairs = list(zip(pads[: len(kernel)], pads[len(kernel) :], strict=True))
    stride, dilation = call.get("strides", ()), call.get("dilations", ())
    if rule in ("SAME_UPPER", "SAME_LOWER"):
        return WindowSpec(kernel, stride, dilation, pairs, same="upper" if rule == "SAME_UPPER" else "lower")
    return WindowSpec(kernel, stride, dilation, pairs, pads_were_same=max(stride, default=1) > 1 and _hints_same(call))


def _hints_same(call: Call) -> bool:
    # TensorFlow's converters write `pads` for SAME only, even where they are 0.
    if call.file.converted:
        return call.get("pads") is not None
    return any(name in _notes(call) for name in _SAME_MODULES)


def _conv(builder: Builder, call: Call) -> Tensor:
    x, groups = call.x, call.get("group", 1)
    kernel, bias = call.kernel_and_bias(call.weight(1), call.const(2))
    spec = window_of(call, kernel.shape[2:])
    if call.op == "Conv":
        return _with_folded_norm(call, windows.conv(builder, x, kernel, bias, spec, groups))
    size = call.get("output_shape", ())[-len(spec.kernel) :]
    extra = call.get("output_padding", ())
    if spec.same and not size and _leaves_gaps(spec, extra):
        raise NotUnderstoodError(_DISPUTED)
    return _with_folded_norm(call, windows.conv_transpose(builder, x, kernel, bias, spec, groups, extra, size))


def _with_folded_norm(call: Call, result: Tensor) -> Tensor:
    """Exporters and optimisers fold a batch norm into the convolution, which then has a bias."""
    if call.input(2):
        result.layer.had_norm = _pytorch_folded_a_norm(call) if call.file.producer == "pytorch" else None
    return result


def _pytorch_folded_a_norm(call: Call) -> bool | None:
    """The newer exporter says so in its notes, unless those were stripped. The older makes up a name for the bias."""
    bias = str(call.node.input[2])
    if _MADE_UP_BIAS.fullmatch(bias):
        return True
    if notes := call.node.metadata_props[:]:
        return any("FuseBatchNormInto" in str(note.value) for note in notes)
    is_older = not str(call.node.name).startswith("node_")
    return False if is_older and is_module_path(bias) else None


def _leaves_gaps(spec: WindowSpec, extra: Sequence[int]) -> bool:
    """Whether a transposed convolution falls short of the stride times its input, which SAME asks for."""
    kernel, strides, dilations, _ = spec.spelled_out()
    settings = zip(kernel, strides, dilations, extra or [0] * len(kernel), strict=True)
    return any(dilation * (taps - 1) + 1 + more < stride for taps, stride, dilation, more in settings)


def _pool(builder: Builder, call: Call) -> list[Tensor]:
    function, spec = "max" if call.op == "MaxPool" else "mean", window_of(call, call.get("kernel_shape"))
    if spec.same and _runtime_pads_otherwise(spec, call.x.shape[2:]):
        raise NotUnderstoodError(_DISPUTED)
    pooled = windows.pool(builder, call.x, function, spec, bool(call.get("ceil_mode")), _was_adaptive(call, spec))
    return [pooled] * 2  # the indices of the maxima have the same field


def _runtime_pads_otherwise(spec: WindowSpec, size: Size) -> bool:
    """ONNX Runtime's SAME pooling leaves out the dilation, and lets the padding fall below 0."""
    kernel, strides, dilations, _ = spec.spelled_out()
    for length, taps, stride, dilation in zip(size, kernel, strides, dilations):
        unread = (length - 1) % stride + 1 - taps
        if (dilation > 1 and taps > 1) or unread >= (2 if spec.same == "upper" else 3):
            return True
    return False


def _was_adaptive(call: Call, spec: WindowSpec) -> bool:
    """PyTorch writes an adaptive pooling as the window that it comes to; its older exporter then leaves out `pads`."""
    if call.file.producer != "pytorch" or call.op != "AveragePool" or spec.kernel != spec.stride:
        return False
    if spec.same or any(map(any, spec.pads)) or set(spec.dilation) - {1} or call.get("ceil_mode"):
        return False
    if any(length % taps for length, taps in zip(call.x.shape[2:], spec.kernel)):
        return False
    return call.get("pads") is None or "adaptiveavgpool" in _notes(call).replace("_", "").lower()


def _notes(call: Call) -> str:
    """The modules and the line of code that PyTorch's newer exporter says a node came from."""
    notes = {it.key.removeprefix("pkg.torch.onnx."): str(it.value) for it in call.node.metadata_props[:]}
    return notes.get("class_hierarchy", "") + notes.get("stack_trace", "").strip().rpartition("\n")[2]


HANDLERS = {
    **dict.fromkeys(("Conv", "ConvTranspose"), _conv),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _pool),
}
