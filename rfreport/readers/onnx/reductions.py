"""Ops that take statistics along some dimensions: reductions, norms and softmax."""

from rfreport.readers.builder import reductions
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Constant, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call, place_in

_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
_GLOBAL_POOLS = {"GlobalAveragePool": "mean", "GlobalMaxPool": "max", "GlobalLpPool": "norm"}


def _reduce(builder: Builder, call: Call) -> Tensor:
    given = [call.get("axis", 0)] if call.op.startswith("Arg") else call.numbers("axes", 1)
    if not given and call.get("noop_with_empty_axes"):
        return call.x
    function = call.op.removeprefix("Reduce").lower()
    return reductions.reduce(builder, call.x, given or range(call.x.rank), function, bool(call.get("keepdims", 1)))


def _global_pool(builder: Builder, call: Call) -> Tensor:
    return reductions.reduce(builder, call.x, range(2, call.x.rank), _GLOBAL_POOLS[call.op])


def _scale_and_bias(call: Call) -> tuple[Constant | None, Constant | None]:
    """A norm that learns nothing is exported with constant ones and zeros."""
    scale, bias = (it if it and call.constant(it).weights else None for it in (call.const(1), call.const(2)))
    if scale:
        return call.kernel_and_bias(scale, bias)
    return None, call.constant(bias, certain=True) if bias else None


def _from_axis(call: Call, default: int) -> range:
    return range(place_in(call.get("axis", default), call.x.rank), call.x.rank)


def _layer_norm(builder: Builder, call: Call) -> Tensor:
    return reductions.layer_norm(builder, call.x, _from_axis(call, -1), *_scale_and_bias(call))


def _group_norm(builder: Builder, call: Call) -> Tensor:
    return reductions.group_norm(builder, call.x, call.get("num_groups"), *_scale_and_bias(call))


def _batch_norm(builder: Builder, call: Call) -> Tensor:
    if call.opset < 7:
        training = not call.get("is_test")
    elif call.opset < 14:
        training = any(call.node.output[1:])
    else:
        training = bool(call.get("training_mode"))
    if training and not call.get("spatial", 1):
        raise NotUnderstoodError("it takes statistics over the batch alone")
    scale, bias = call.kernel_and_bias(call.weight(1), call.weight(2))
    return reductions.batch_norm(builder, call.x, scale, bias, batch_statistics=training)


def _softmax(builder: Builder, call: Call) -> Tensor:
    flattens = call.op != "LpNormalization" and call.get("opset", call.opset) < 13
    places = (
        _from_axis(call, -1 if call.node.op_type == "QLinearSoftmax" else 1) if flattens else [call.get("axis", -1)]
    )
    return reductions.softmax(builder, call.x, places, call.op.lower())


HANDLERS = {
    **{f"Reduce{name}": _reduce for name in _REDUCTIONS},
    **dict.fromkeys(("ArgMax", "ArgMin"), _reduce),
    **dict.fromkeys(_GLOBAL_POOLS, _global_pool),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _layer_norm),
    "InstanceNormalization": lambda builder, call: reductions.instance_norm(builder, call.x, *_scale_and_bias(call)),
    "GroupNormalization": _group_norm,
    "BatchNormalization": _batch_norm,
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"), _softmax),
    "LRN": lambda builder, call: reductions.local_response_norm(builder, call.x),
}
