"""Ops that read or write at places which values give."""

from rfreport.readers.builder import elementwise
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.detection import sampling
from rfreport.readers.builder.values import AxisLength, Constant, Tensor
from rfreport.readers.builder.windows import WindowSpec
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.calls import BoundCall, Handler


def _deformable_conv(builder: Builder, call: BoundCall) -> Tensor:
    kernel, bias = call.constant("weight"), call.constant("bias")
    stride, pad, dilation = ([call[f"{key}_h"], call[f"{key}_w"]] for key in ("stride", "pad", "dilation"))
    spec = WindowSpec(kernel.shape[2:], stride, dilation, [(amount, amount) for amount in pad])
    call.covered("offset_groups", "use_mask")
    moves = [call["offset"], call["mask"]]
    return sampling.deformable_conv(
        builder, call.x, moves, kernel, bias if bias.weights else None, spec, call["groups"]
    )


def _grid_sample(builder: Builder, call: BoundCall) -> Tensor:
    call.covered("interpolation_mode", "padding_mode", "align_corners")
    return sampling.grid_sample(builder, call["input"], call["grid"])


def _affine_grid(builder: Builder, call: BoundCall) -> Tensor:
    call.covered("size", "align_corners")
    return sampling.affine_grid(builder, call.x, call.shape)


def _unpool(builder: Builder, call: BoundCall) -> Tensor:
    x, indices, size = call.x, call["indices"], tuple(call["output_size"])
    call.covered("stride", "padding")
    if not isinstance(indices, Tensor):
        raise NotUnderstoodError("its indices come from no pooling")
    sources = call.size_reads.sources_of(x, dict(enumerate(size, x.rank - len(size))))
    return sampling.unpool(builder, x, indices, size, any(isinstance(it, AxisLength) for it in sources.values()))


def _best(builder: Builder, call: BoundCall) -> list[Tensor]:
    call.covered("k", "largest", "sorted", "descending", "stable")
    place = call["dim"]
    return [sampling.best(builder, call.x, place, call.shape[place])] * 2  # the values, and their indices


def _gather(builder: Builder, call: BoundCall) -> Tensor:
    return sampling.gather(builder, call["self"], call["dim"], call["index"])


def _index(builder: Builder, call: BoundCall) -> Tensor:
    places = [place for place, index in enumerate(call["indices"]) if index is not None]
    side_by_side = places[-1] - places[0] < len(places)
    indices = [index for index in call["indices"] if index is not None]
    return sampling.take(builder, call["self"], indices, places[0] if side_by_side else 0, call.shape)


def _index_select(builder: Builder, call: BoundCall) -> Tensor:
    return sampling.take(builder, call["self"], [call["index"]], call["dim"] % len(call.shape), call.shape)


def _scatter(builder: Builder, call: BoundCall) -> Tensor:
    call.covered("reduce", "include_self", "value")
    place, indices, values = call["dim"], call["index"], call["src"] or call["source"]
    return sampling.scatter(builder, call["self"], place if call.op.startswith("scatter") else None, [indices], values)


def _index_put(builder: Builder, call: BoundCall) -> Tensor:
    call.covered("accumulate", "unsafe")
    target, indices, values = call["self"], call["indices"], call["values"]
    first = indices[0]
    is_blanking = isinstance(values, Constant) and values.count == 1 and len(indices) == 1
    if is_blanking and isinstance(first, Tensor) and first.shape == target.shape and call.indexes_by_mask:
        return elementwise.combine(builder, "where", [first, target, values])
    return sampling.scatter(builder, target, None, [index for index in indices if index is not None], values)


HANDLERS: dict[str, Handler] = {
    "torchvision::deform_conv2d": _deformable_conv,
    **dict.fromkeys(("grid_sampler", "grid_sampler_2d", "grid_sampler_3d"), _grid_sample),
    "affine_grid_generator": _affine_grid,
    **dict.fromkeys(("max_unpool2d", "max_unpool3d"), _unpool),
    **dict.fromkeys(("topk", "sort"), _best),
}
# In place of any other handler, where an index is computed from the input.
BY_COMPUTED_INDICES: dict[str, Handler] = {
    "gather": _gather,
    "index": _index,
    "index_select": _index_select,
    **dict.fromkeys(("scatter", "scatter_add", "scatter_reduce", "index_add", "index_copy"), _scatter),
    "index_put": _index_put,
}
