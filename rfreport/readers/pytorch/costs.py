"""The multiply-adds of a recorded op, from its shapes alone: for ops that become no ordinary layer."""

from math import prod

from rfreport.network.base import Size
from rfreport.readers.pytorch.counts import CROPS
from rfreport.readers.pytorch.products import FACTORS
from rfreport.readers.pytorch.recording import AtenCall
from rfreport.readers.pytorch.remainder import PRODUCT_NAME


def macs_of(call: AtenCall) -> int | None:
    """For the whole batch. None where it may cost something, and how much is not known."""
    arguments, result = call.arguments, call.outputs[0].shape
    op = call.op
    if "::" in op:
        return 0 if op in (*CROPS, "torchvision::nms") else None
    if op in FACTORS:
        return prod(result) * int(arguments[FACTORS[op][0]].shape[-1])
    if op == "linear":
        return prod(result) * int(arguments["weight"].shape[-1])
    if op.lstrip("_").startswith("conv") and "groups" in arguments:
        transposed = arguments.get("transposed") or "transpose" in op
        return int(prod(arguments["input"].shape if transposed else result) * prod(arguments["weight"].shape[1:]))
    if op == "scaled_dot_product_attention":
        queries, keys = arguments["query"].shape, arguments["key"].shape
        return int(prod(result[:-1]) * keys[-2] * (queries[-1] + result[-1]))
    if op == "einsum" and len(arguments["tensors"]) <= 2:
        return _einsum_macs(arguments["equation"], [it.shape for it in arguments["tensors"]], result)
    return None if PRODUCT_NAME.search(op) else 0


def _einsum_macs(equation: str, shapes: list[Size], result: Size) -> int:
    """For each value of the result, the lengths that both operands have and that are summed over."""
    terms, _, kept = equation.replace(" ", "").partition("->")
    lengths = []
    for term, shape in zip(terms.split(","), shapes):
        before, _, after = term.partition("...")
        lengths.append(dict(zip(before, shape)) | dict(zip(after[::-1], shape[::-1])))
    summed = [length for letter, length in lengths[0].items() if letter in lengths[-1] and letter not in kept]
    return prod(result) * prod(summed) if summed and len(shapes) == 2 else 0
