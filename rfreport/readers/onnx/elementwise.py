"""Activations, arithmetic with constants, and merges."""

from rfreport.readers.builder import elementwise
from rfreport.readers.builder.attention import masks
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.onnx.calls import Call, place_in

_NAMED = {
    "Relu": "relu", "LeakyRelu": "leaky_relu", "Elu": "elu", "Selu": "selu", "Celu": "celu", "Gelu": "gelu",
    "QuickGelu": "gelu", "Swish": "silu", "Mish": "mish", "Sigmoid": "sigmoid", "Tanh": "tanh",
    "HardSwish": "hardswish", "HardSigmoid": "hardsigmoid", "Softplus": "softplus", "Softsign": "softsign",
    "Clip": "hardtanh",
}  # fmt: skip
_UNNAMED = (
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Ceil", "Cos", "Cosh", "Erf", "Exp",
    "Expm1", "Floor", "IsInf", "IsNaN", "Log", "Log1p", "Neg", "Not", "Reciprocal", "Round", "Shrink", "Sign", "Sin",
    "Sinh", "Sqrt", "Tan", "ThresholdedRelu",
)  # fmt: skip
_LINEAR = {"Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div", "Sum": "add", "Mean": "add"}
_OTHER_MERGES = (
    "Pow", "Max", "Min", "Mod", "Where", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or",
    "Xor",
)  # fmt: skip


def _activation(builder: Builder, call: Call) -> Tensor:
    function = _NAMED.get(call.op, call.op.lower())
    if call.op == "Clip":
        limits = [limit.data for limit in call.constants] or [call.get("min"), call.get("max")]
        function = "relu6" if limits == [0, 6] else function
    elif call.op == "QuickGelu" and call.get("alpha") == 1:  # x * sigmoid(alpha * x)
        function = "silu"
    return elementwise.activation(builder, call.x, function)


def _arithmetic(builder: Builder, call: Call) -> Tensor:
    # In a file, what is subtracted, divided by or applied to the input itself is a statistic.
    on_input = [x.layer for x in call.tensors] == [builder.image]
    statistic = call.op not in ("Add", "Sum", "Mul") or on_input
    operands = call.operands(learned=not statistic)
    if call.get("axis") is not None:
        operands = _aligned(builder, operands, call.get("axis"))
    x = elementwise.combine(builder, _LINEAR.get(call.op, call.op.lower()), operands)
    return masks.chosen(builder, x, *operands) if call.op == "Where" else x


def _aligned(builder: Builder, operands: list[Operand], axis: int) -> list[Operand]:
    """Up to opset 6, the dimensions of the second operand may start at an `axis` of the first, not end with it."""
    first, second = operands
    missing = len(first.shape) - place_in(axis, len(first.shape)) - len(second.shape)
    if isinstance(second, Tensor):
        return [first, movement.unsqueeze(builder, second, range(second.rank, second.rank + missing))]
    return [first, Constant((*second.shape, *[1] * missing), second.weights, lambda: second.values, second.names)]


def _triangle(builder: Builder, call: Call) -> Tensor:
    (diagonal,) = call.numbers("k", 1) or [0]
    return masks.triangle(builder, call.x, diagonal, upper=bool(call.get("upper", 1)))


HANDLERS = {
    "Trilu": _triangle,
    **dict.fromkeys((*_NAMED, *_UNNAMED), _activation),
    **dict.fromkeys((*_LINEAR, *_OTHER_MERGES), _arithmetic),
    "PRelu": lambda builder, call: elementwise.prelu(builder, call.x, call.constant(call.weight(1), certain=True)),
}
