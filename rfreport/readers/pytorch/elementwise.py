"""Activations, arithmetic and merges."""

from rfreport.readers.builder import elementwise
from rfreport.readers.builder.attention import masks
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Constant, Tensor
from rfreport.readers.pytorch.calls import BoundCall, Handler
from rfreport.readers.pytorch.outcomes import FAKE_QUANTIZERS

# PyTorch's names, where the builder has another. Any op that PyTorch tags as pointwise needs no entry.
_FUNCTIONS = {
    "rsub": "sub",
    "clamp": "hardtanh",
    "clamp_min": "hardtanh",
    "clamp_max": "hardtanh",
    "log_sigmoid": "logsigmoid",
    "rrelu": "leaky_relu",
}
_UNTAGGED = (
    "relu6", "leaky_relu", "elu", "selu", "celu", "gelu", "mish", "hardswish", "hardsigmoid", "hardtanh", "softplus",
    "hardshrink", "softshrink", "threshold", "floor_divide", "complex", "polar", "bernoulli",
    "square", "angle", *FAKE_QUANTIZERS,
)  # fmt: skip


def pointwise(builder: Builder, call: BoundCall) -> Tensor:
    function = _FUNCTIONS.get(call.op, call.op)
    if function == "hardtanh" and (call["min"] or call["min_val"] or 0, call["max"] or call["max_val"]) == (0, 6):
        function = "relu6"
    return elementwise.combine(builder, function, call.operands())


def _masked_fill(builder: Builder, call: BoundCall) -> Tensor:
    x, mask, value = pointwise(builder, call), call["mask"], call["value"]
    if isinstance(mask, Constant) and not isinstance(value, Tensor):
        return masks.filled(builder, x, mask, value)
    return x


def _where(builder: Builder, call: BoundCall) -> Tensor:
    return masks.chosen(builder, pointwise(builder, call), call["condition"], call["self"], call["other"])


def _triangle(builder: Builder, call: BoundCall) -> Tensor:
    return masks.triangle(builder, call.x, call["diagonal"], upper=call.op == "triu")


def _multiply_and_add(builder: Builder, call: BoundCall) -> Tensor:
    """`addcmul` and `addcdiv`."""
    first, *factors = call.operands()
    if not any(isinstance(factor, Tensor) for factor in factors):
        return elementwise.combine(builder, "add", [first, *factors])
    return elementwise.combine(builder, "add", [first, elementwise.combine(builder, "mul", factors)])


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys((*_FUNCTIONS, *_UNTAGGED), pointwise),
    "masked_fill": _masked_fill,
    "where": _where,
    "tril": _triangle,
    "triu": _triangle,
    "addcmul": _multiply_and_add,
    "addcdiv": _multiply_and_add,
    "prelu": lambda builder, call: elementwise.prelu(builder, call.x, call.constant("weight")),
}
