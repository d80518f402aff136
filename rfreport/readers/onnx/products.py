"""Matrix products, and attention as one op."""

from rfreport.readers.builder import elementwise, products
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.values import Const, Value


def _factors(call: Call, values: list[Value | None]) -> tuple[Operand, Operand]:
    """The two operands of a product, in which a constant is a kernel."""
    operands = [call.constant(it, certain=True) if isinstance(it, Const) else it for it in values if it]
    if len(operands) != 2:
        raise NotUnderstoodError("it is not a product of two tensors")
    return operands[0], operands[1]


def _gemm(builder: Builder, call: Call) -> Tensor:
    left, right = "km" if call.get("transA") else "mk", "nk" if call.get("transB") else "kn"
    x, added = products.einsum(builder, f"{left},{right}->mn", *_factors(call, call.inputs[:2])), call.input(2)
    bias: Operand | None
    if not isinstance(added, Const):
        bias = added
    elif x.layer.kind == "dense" and added.count == x.layer.channels and not _placeholder(call, added):
        _, bias = call.kernel_and_bias(call.constants[0], added)
    else:
        bias = call.constant(added)
    return elementwise.combine(builder, "add", [x, bias]) if bias else x


def _placeholder(call: Call, bias: Const) -> bool:
    """Older opsets require a bias, so exporters supply zeros."""
    return bias.uniform and not call.constant(bias).weights and not any(bias.numbers())


def _attention(builder: Builder, call: Call) -> Tensor:
    if call.node.domain or call.get("is_causal") or len(call.tensors) != 3 or call.constants:
        raise NotUnderstoodError("it may mask attention, so that a position does not see all others")
    return products.attention(builder, *call.tensors)


HANDLERS = {
    "MatMul": lambda builder, call: products.matmul(builder, *_factors(call, call.inputs)),
    "Gemm": _gemm,
    "Einsum": lambda builder, call: products.einsum(builder, call.get("equation"), *_factors(call, call.inputs)),
    "Attention": _attention,
}
