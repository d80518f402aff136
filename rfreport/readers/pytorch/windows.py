"""Convolutions and poolings."""

from collections.abc import Callable

from rfreport.readers.builder import windows
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.values import Tensor
from rfreport.readers.builder.windows import WindowSpec
from rfreport.readers.pytorch.calls import BoundCall, Handler

_DIMS = (1, 2, 3)


def _conv(builder: Builder, call: BoundCall) -> Tensor:
    kernel, bias, groups = call.constant("weight"), call.constant("bias"), call["groups"]
    dims = len(kernel.shape) - 2
    spec = _window(call, list(kernel.shape[2:]))
    output_pad = call.each("output_padding", dims)
    if call["transposed"] or "transpose" in call.op:
        return _batched(
            builder, call.x, dims, lambda x: windows.conv_transpose(builder, x, kernel, bias, spec, groups, output_pad)
        )
    return _batched(builder, call.x, dims, lambda x: windows.conv(builder, x, kernel, bias, spec, groups))


def _pool(builder: Builder, call: BoundCall) -> list[Tensor]:
    dims = _dims_of(call)
    kernel = call.each("kernel_size", dims)
    spec = _window(call, kernel)
    spec = spec._replace(stride=spec.stride or kernel)
    function, ceil = _function_of(call), call["ceil_mode"]
    pooled = _batched(builder, call.x, dims, lambda x: windows.pool(builder, x, function, spec, ceil))
    return [pooled, pooled]  # the indices of the maxima have the same field


def _adaptive_pool(builder: Builder, call: BoundCall) -> list[Tensor]:
    x, dims = call.x, _dims_of(call)
    size = call.each("output_size", dims)
    sources = [call.size_reads.source_of(x, place, length) for place, length in enumerate(size, x.rank - dims)]
    pooled = windows.adaptive_pool(builder, x, _function_of(call), size, sources)
    return [pooled, pooled]


def _window(call: BoundCall, kernel: list[int]) -> WindowSpec:
    dims = len(kernel)
    stride, dilation, padding = call.each("stride", dims), call.each("dilation", dims), call["padding"]
    if padding in ("same", "valid"):
        return WindowSpec(kernel, stride, dilation, same="upper" if padding == "same" else None)
    return WindowSpec(kernel, stride, dilation, [(amount, amount) for amount in call.each("padding", dims)])


def _batched(builder: Builder, x: Tensor, dims: int, apply: Callable[[Tensor], Tensor]) -> Tensor:
    """PyTorch's windows also take a single sample, with no dimension for the batch."""
    if x.rank != dims + 1:
        return apply(x)
    return movement.squeeze(builder, apply(movement.unsqueeze(builder, x, [0])), [0])


def _dims_of(call: BoundCall) -> int:
    return int(call.op.partition("pool")[2][0])


def _function_of(call: BoundCall) -> str:
    return "max" if "max" in call.op else "mean"


HANDLERS: dict[str, Handler] = {
    "convolution": _conv,
    "_convolution": _conv,
    **{f"conv{dims}d": _conv for dims in _DIMS},
    **{f"conv_transpose{dims}d": _conv for dims in _DIMS},
    **{f"avg_pool{dims}d": _pool for dims in _DIMS},
    **{f"max_pool{dims}d": _pool for dims in _DIMS},
    **{f"max_pool{dims}d_with_indices": _pool for dims in _DIMS},
    **{f"adaptive_{kind}_pool{dims}d": _adaptive_pool for kind in ("avg", "max") for dims in _DIMS},
    **{f"_adaptive_avg_pool{dims}d": _adaptive_pool for dims in (2, 3)},
}
