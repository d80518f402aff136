"""Matrix products, attention and embeddings."""

from msgspec.structs import replace

from rfreport.readers.builder import elementwise, grid, products
from rfreport.readers.builder.core import Builder, give_weights
from rfreport.readers.builder.moving import movement
from rfreport.readers.builder.values import Tensor
from rfreport.readers.model import NotUnderstoodError
from rfreport.readers.pytorch.calls import BoundCall, Handler

# The names of each op's two factors.
FACTORS = {
    "matmul": ("self", "other"),
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "mv": ("self", "vec"),
    "dot": ("self", "tensor"),
    "addmm": ("mat1", "mat2"),
    "baddbmm": ("batch1", "batch2"),
}


def _linear(builder: Builder, call: BoundCall) -> Tensor:
    return products.linear(builder, call["input"], call["weight"], call["bias"])


def _matmul(builder: Builder, call: BoundCall) -> Tensor:
    left, right = FACTORS[call.op]
    product = products.matmul(builder, call[left], call[right])
    if left != "self":
        addend = call["self"]
        if call["beta"]:  # at 0, it is only there to give a shape
            return elementwise.combine(builder, "add", [product, addend])
    return product


def _einsum(builder: Builder, call: BoundCall) -> Tensor:
    equation, operands = call["equation"].replace(" ", ""), call["tensors"]
    call.covered("path")
    terms, arrow, result = equation.partition("->")
    if not arrow:  # the result then has the letters that occur once, in the order of the alphabet
        once = sorted(letter for letter in terms if letter.isalpha() and terms.count(letter) == 1)
        result = ("..." if "..." in terms else "") + "".join(once)
    if len(operands) == 2:
        return products.einsum(builder, f"{terms}->{result}", *operands)
    if len(operands) == 1 and terms.isalpha() and sorted(terms) == sorted(result):
        return movement.transpose(builder, operands[0], [terms.index(letter) for letter in result])
    raise NotUnderstoodError("it is not a product of two tensors")


def _attention(builder: Builder, call: BoundCall) -> Tensor:
    call.covered("enable_gqa")
    band = None, 0 if call["is_causal"] else None
    return products.attention(builder, call["query"], call["key"], call["value"], call["attn_mask"], band)


def _embedding(builder: Builder, call: BoundCall) -> Tensor:
    """Each index, such as a class at a pixel, becomes a row of the table."""
    table, indices = call.constant("weight"), call["indices"]
    x = movement.unsqueeze(builder, indices, [-1])
    x = grid.with_length(builder, x, x.rank - 1, table.shape[1])
    if x.layer is indices.layer:
        x = replace(x, layer=builder.add("pointwise", [x.layer]))
    give_weights(x.layer, table)
    return x


HANDLERS: dict[str, Handler] = {
    "linear": _linear,
    **dict.fromkeys(FACTORS, _matmul),
    "einsum": _einsum,
    "scaled_dot_product_attention": _attention,
    "embedding": _embedding,
}
