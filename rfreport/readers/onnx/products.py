"""Matrix products, and attention as one op."""

from msgspec.structs import replace

from rfreport.readers.builder import elementwise, products
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.values import Constant, Operand, Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.onnx.calls import Call
from rfreport.readers.onnx.values import Const, Value


def _factors(call: Call, values: list[Value | None]) -> tuple[Operand, Operand]:
    """The two operands of a product, in which a constant is a kernel."""
    operands = [call.constant(it, certain=True) if isinstance(it, Const) else it for it in values if it]
    if len(operands) != 2:
        raise NotUnderstoodError("it is not a product of two tensors")
    return operands[0], operands[1]


def _matmul(builder: Builder, call: Call) -> Tensor:
    left, right = _factors(call, call.inputs[:2])
    return products.matmul(builder, _turned(call, left, "A"), _turned(call, right, "B"))


def _turned(call: Call, operand: Operand, side: str) -> Operand:
    """An operand as the attributes `transA` and `transBatchA`, or those of B, lay it out."""
    order = list(range(len(operand.shape)))
    if call.get(f"transBatch{side}"):
        order = [*order[1:-1], order[0], order[-1]]
    if call.get(f"trans{side}"):
        order[-2:] = order[-2:][::-1]
    if order == sorted(order):
        return operand
    if isinstance(operand, Tensor):
        return replace(operand, layout=tuple(operand.layout[place] for place in order))
    return Constant(tuple(operand.shape[place] for place in order), operand.weights, names=operand.names)


def _packed_matmul(builder: Builder, call: Call) -> Tensor:
    """Its kernel has several weights in each byte, so its attributes give the shape."""
    packed = call.weight(1)
    kernel = Const((call.get("K"), call.get("N")), packed.element_type, packed.source)
    return _gemm(builder, Call(call.node, "Gemm", [call.x, kernel, call.input(5)], call.file))


def _gemm(builder: Builder, call: Call) -> Tensor:
    x = _matmul(builder, call)
    added = None if call.get("beta") == 0 else call.input(2)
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
    if len(call.tensors) != 3:
        raise NotUnderstoodError("its queries, keys or values are constants")
    if call.tensors[0].rank == 3 and call.get("q_num_heads") != call.get("kv_num_heads"):
        raise NotUnderstoodError("its heads share their keys")
    return products.attention(builder, *call.tensors)


HANDLERS = {
    "MatMul": _matmul,
    "MatMulNBits": _packed_matmul,
    "Gemm": _gemm,
    "Einsum": lambda builder, call: products.einsum(builder, call.get("equation"), *_factors(call, call.inputs)),
    "Attention": _attention,
}
