"""Matrix products, and attention as one op."""

from msgspec.structs import replace

from rfreport.readers.builder import elementwise, products
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.moving import movement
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
    queries, keys, values, *masks = call.operands()
    mask = masks[0] if masks else None
    if mask and mask.shape[-1] not in (1, keys.shape[-2]):
        raise NotUnderstoodError("its mask is shorter than its keys")
    behind, ahead = (size if (size := call.get(f"{side}_window_size", -1)) >= 0 else None for side in ("left", "right"))
    band = behind, 0 if call.get("is_causal") else ahead
    if len(queries.shape) == 4:
        return products.attention(builder, queries, keys, values, mask, band)
    queries = _in_heads(builder, queries, call.get("q_num_heads"))
    keys, values = (_in_heads(builder, it, call.get("kv_num_heads")) for it in (keys, values))
    x = movement.transpose(builder, products.attention(builder, queries, keys, values, mask, band), [0, 2, 1, 3])
    return movement.reshape(builder, x, (*x.shape[:2], x.shape[2] * x.shape[3]))


def _in_heads(builder: Builder, x: Operand, heads: int) -> Operand:
    batch, tokens, features = x.shape
    if isinstance(x, Constant):
        return Constant((batch, heads, tokens, features // heads), x.weights, names=x.names)
    return movement.transpose(
        builder, movement.reshape(builder, x, (batch, tokens, heads, features // heads)), [0, 2, 1, 3]
    )


HANDLERS = {
    "MatMul": _matmul,
    "MatMulNBits": _packed_matmul,
    "Gemm": _gemm,
    "Einsum": lambda builder, call: products.einsum(builder, call.get("equation"), *_factors(call, call.inputs)),
    "Attention": _attention,
}
