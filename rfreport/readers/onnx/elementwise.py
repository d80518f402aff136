"""Activations, arithmetic with constants, and merges."""

from rfreport.readers.builder import elementwise
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Tensor
from rfreport.readers.onnx.calls import Call

_NAMED = {
    "Relu": "relu", "LeakyRelu": "leaky_relu", "Elu": "elu", "Selu": "selu", "Celu": "celu", "Gelu": "gelu",
    "FastGelu": "gelu", "QuickGelu": "gelu", "Swish": "silu", "Mish": "mish", "Sigmoid": "sigmoid", "Tanh": "tanh",
    "HardSwish": "hardswish", "HardSigmoid": "hardsigmoid", "Softplus": "softplus", "Softsign": "softsign",
    "Clip": "hardtanh",
}  # fmt: skip
_UNNAMED = (
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseNot", "Ceil", "Cos", "Cosh", "Erf", "Erfc", "Exp",
    "Floor", "IsInf", "IsNaN", "Log", "Neg", "Not", "Reciprocal", "Round", "Shrink", "Sign", "Sin", "Sinh", "Sqrt",
    "Tan", "ThresholdedRelu",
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
    return elementwise.activation(builder, call.x, function)


def _arithmetic(builder: Builder, call: Call) -> Tensor:
    # In a file, what is subtracted, divided by or applied to the input itself is a statistic.
    on_input = [x.layer for x in call.tensors] == [builder.image]
    statistic = call.file.parameters is None and (call.op not in ("Add", "Mul") or on_input)
    return elementwise.combine(builder, _LINEAR.get(call.op, call.op.lower()), call.operands(learned=not statistic))


HANDLERS = {
    **dict.fromkeys((*_NAMED, *_UNNAMED), _activation),
    **dict.fromkeys((*_LINEAR, *_OTHER_MERGES), _arithmetic),
    "PRelu": lambda builder, call: elementwise.prelu(builder, call.x, call.constant(call.weight(1), certain=True)),
}
