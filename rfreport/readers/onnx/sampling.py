"""Ops that read or write at places which values give."""

from collections.abc import Callable

from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.detection import sampling
from rfreport.readers.builder.values import Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call, place_in
from rfreport.readers.onnx.windows import window_of


def _deformable_conv(builder: Builder, call: Call) -> Tensor:
    x, kernel = call.input(0), call.weight(1)
    if not isinstance(x, Tensor):
        raise NotUnderstoodError("its weights or settings are computed from the input")
    bias = call.const(3)
    weights = call.kernel_and_bias(kernel, bias if bias and bias.stored else None)
    moves = [it for it in (call.input(2), call.input(4)) if isinstance(it, Tensor)]
    return sampling.deformable_conv(
        builder, x, moves, *weights, window_of(call, kernel.shape[2:]), call.get("group", 1)
    )


def _operands(call: Call) -> list[Operand]:
    """Only what is read can be learned, not the places that it is read at."""
    return [call.operands()[0], *call.operands(learned=False)[1:]]


def _affine_grid(builder: Builder, call: Call) -> Tensor:
    batch, _, *size = call.numbers("size", 1)
    return sampling.affine_grid(builder, call.x, (batch, *size, len(size)))


def _unpool(builder: Builder, call: Call) -> Tensor:
    x, indices = call.input(0), call.input(1)
    if not isinstance(x, Tensor) or not isinstance(indices, Tensor):
        raise NotUnderstoodError("its indices come from no pooling")
    size = call.numbers("output_shape", 2)[2:]
    computed = bool(size)
    if not size:
        spec = window_of(call, call.get("kernel_shape"))
        ones = [1] * len(spec.kernel)
        settings = zip(x.shape[2:], spec.kernel, spec.stride or ones, spec.pads or [(0, 0)] * len(ones), strict=True)
        size = [(length - 1) * stride + taps - sum(pads) for length, taps, stride, pads in settings]
    return sampling.unpool(builder, x, indices, tuple(size), computed)


def _top_k(builder: Builder, call: Call) -> list[Tensor]:
    x, place = call.x, call.get("axis", -1)
    count = call.weight(1).numbers()[0] if call.input(1) else call.get("k")
    if not 0 < count <= x.shape[place]:
        raise NotUnderstoodError(f"it takes {count:,} of {x.shape[place]:,} values")
    return [sampling.best(builder, x, place, count)] * 2  # the values, and their indices


def _gather(builder: Builder, call: Call) -> Tensor:
    x, indices = _operands(call)
    place = place_in(call.get("axis", 0), len(x.shape))
    return sampling.take(builder, x, [indices], place, (*x.shape[:place], *indices.shape, *x.shape[place + 1 :]))


def _gather_elements(builder: Builder, call: Call) -> Tensor:
    return sampling.gather(builder, _operands(call)[0], call.get("axis", 0), call.tensors[-1])


def _gather_nd(builder: Builder, call: Call) -> Tensor:
    """The last dimension of the indices holds a coordinate for each leading dimension of the data."""
    x, indices = _operands(call)[0], call.tensors[-1]
    *lengths, coordinates = indices.shape
    shape = (*lengths, *x.shape[call.get("batch_dims", 0) + coordinates :])
    return sampling.take(builder, x, [sampling.first_coordinate(builder, indices)], 0, shape)


def _scatter(builder: Builder, call: Call) -> Tensor:
    target, indices, values = call.operands(learned=False)
    place = None if call.op == "ScatterND" else call.get("axis", 0)
    return sampling.scatter(builder, target, place, [indices], values)


HANDLERS = {
    "DeformConv": _deformable_conv,
    "GridSample": lambda builder, call: sampling.grid_sample(builder, *_operands(call)),
    "AffineGrid": _affine_grid,
    "MaxUnpool": _unpool,
    "TopK": _top_k,
}
# In place of any other handler, where the second input is computed from the image.
BY_COMPUTED_INDICES: dict[str, Callable[[Builder, Call], Tensor]] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    **dict.fromkeys(("ScatterElements", "ScatterND"), _scatter),
}
