"""Ops that take statistics along some dimensions: reductions, norms and softmax."""

from rfreport.readers.builder import reductions
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Constant, Tensor
from rfreport.readers.pytorch.calls import BoundCall, Handler
from rfreport.readers.pytorch.elementwise import pointwise

_REDUCTIONS = (
    "mean", "sum", "prod", "amax", "amin", "aminmax", "argmax", "argmin", "var", "std", "var_mean", "std_mean",
    "logsumexp", "norm", "linalg_vector_norm", "any", "all", "median", "nansum", "nanmean",
)  # fmt: skip
_FUNCTIONS = {"amax": "max", "amin": "min", "var_mean": "var"}
_SOFTMAXES = {"softmax": "softmax", "_softmax": "softmax", "log_softmax": "logsoftmax", "_log_softmax": "logsoftmax"}


def _reduce(builder: Builder, call: BoundCall) -> list[Tensor]:
    x = call.x
    places = call.each("dim", 1) or range(x.rank)
    keep = bool(call["keepdim"])
    if x.rank:
        x = reductions.reduce(builder, x, places, _FUNCTIONS.get(call.op, call.op), keep)
    return [x, x]  # a second output, such as the indices of the maxima, has the same field


def _extreme(builder: Builder, call: BoundCall) -> Tensor | list[Tensor]:
    """`max` and `min` also compare two tensors."""
    return pointwise(builder, call) if "other" in call else _reduce(builder, call)


def _softmax(builder: Builder, call: BoundCall) -> Tensor:
    return reductions.softmax(builder, call.x, [call["dim"]], _SOFTMAXES[call.op])


def _stored_or_own_statistics(builder: Builder, call: BoundCall) -> Tensor:
    """A batch norm or an instance norm; each can be told to do as the other does."""
    x = call.x
    scale, bias = _scale_and_bias(call)
    if call["use_input_stats"]:
        return reductions.instance_norm(builder, x, scale, bias)
    return reductions.batch_norm(builder, x, scale, bias, batch_statistics=bool(call["training"]))


def _layer_norm(builder: Builder, call: BoundCall) -> Tensor:
    places = range(-len(call["normalized_shape"]), 0)
    return reductions.layer_norm(builder, call.x, places, *_scale_and_bias(call))


def _group_norm(builder: Builder, call: BoundCall) -> Tensor:
    return reductions.group_norm(builder, call.x, call["num_groups"], *_scale_and_bias(call))


def _scale_and_bias(call: BoundCall) -> tuple[Constant | None, Constant | None]:
    return call.constant("weight"), call.constant("bias")


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "max": _extreme,
    "min": _extreme,
    **dict.fromkeys(_SOFTMAXES, _softmax),
    "batch_norm": _stored_or_own_statistics,
    "instance_norm": _stored_or_own_statistics,
    "layer_norm": _layer_norm,
    "rms_norm": _layer_norm,
    "group_norm": _group_norm,
}
