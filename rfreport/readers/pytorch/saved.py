"""Which tensors PyTorch's autograd saves of each op, on the CPU. An op that is not listed is not known."""

from collections.abc import Callable
from math import prod
from typing import Any

import torch
from msgspec import Struct

from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.hollow import form_of


class Extra(Struct, frozen=True):
    """A tensor that only the backward pass reads: a copy, a mask, indices or statistics."""

    values: int
    like: Any = None  # the tensor that it follows in having a batch or not; None for one without
    dtype: Any = None  # None: that of the activations


class RanOp(Struct, frozen=True):
    given: dict[str, Any]  # the arguments, by name
    results: list[Any]
    in_place: bool
    needs_gradient: Callable[[Any], bool]

    @property
    def x(self) -> Any:
        return next(iter(self.given.values()))


Saved = list[Any] | None  # tensors and `Extra`s; None if that is not known
Rule = Callable[[RanOp], Saved]


def copy_of(tensor: Any) -> Extra:
    return Extra(prod(form_of(tensor).shape), tensor)


def _as_contiguous(tensor: Any) -> Any:
    return tensor if form_of(tensor).is_contiguous else copy_of(tensor)


def _input(op: RanOp) -> Saved:
    """An op that overwrites its input copies it first."""
    return [copy_of(op.x) if op.in_place else op.x]


def _input_unless_in_place(op: RanOp) -> Saved:
    return [op.x]  # which is then its output


def _all_tensors(op: RanOp) -> Saved:
    return [*(_input(op) or ()), *list(op.given.values())[1:]]


def _arguments(*names: str) -> Rule:
    return lambda op: [op.given.get(name) for name in names]


def _factors(op: RanOp, left: Any, right: Any, as_read: Callable[[Any], Any]) -> Saved:
    """Each factor is needed for the gradient of the other."""
    return [as_read(own) for own, other in ((left, right), (right, left)) if op.needs_gradient(other)]


def _mul(op: RanOp) -> Saved:
    return _factors(op, op.x, op.given["other"], lambda it: copy_of(it) if op.in_place and it is op.x else it)


def _div(op: RanOp) -> Saved:
    divisor = op.given["other"]
    return _all_tensors(op) if op.needs_gradient(divisor) else [divisor]


def _pow(op: RanOp) -> Saved:
    by_tensor = isinstance(op.given["exponent"], torch.Tensor)
    return [*(_all_tensors(op) or ()), *op.results * by_tensor]


def _linear(op: RanOp) -> Saved:
    def as_rows(tensor: Any) -> Any:
        return _as_contiguous(tensor) if len(form_of(tensor).shape) > 2 else tensor

    return _factors(op, op.x, op.given["weight"], as_rows)


def _matmul(op: RanOp) -> Saved:
    """Stacks of matrices are broadcast and made one stack, which may take a copy."""
    left, right = op.x, op.given["other"]
    result = op.results[0]
    stack = form_of(result).shape[:-2]

    def as_stack(tensor: Any) -> Any:
        form = form_of(tensor)
        shape, strides = form.shape, form.strides
        if len(shape) <= 2:
            return tensor
        if len(form_of(right).shape) <= 2:
            return _as_contiguous(tensor)
        transposed = TensorForm((*shape[:-2], shape[-1], shape[-2]), (*strides[:-2], strides[-1], strides[-2]), None)
        if prod(shape[:-2]) == prod(stack) and (form.is_contiguous or transposed.is_contiguous):
            return tensor
        return Extra(prod(stack) * prod(shape[-2:]), result)

    return _factors(op, left, right, as_stack)


def _product_of(left: str, right: str) -> Rule:
    return lambda op: _factors(op, op.given[left], op.given[right], lambda it: it)


def _einsum(op: RanOp) -> Saved:
    operands = op.given["tensors"]
    if len(operands) == 1:
        return []
    return _factors(op, operands[0], operands[1], _as_contiguous) if len(operands) == 2 else None


def _conv(op: RanOp) -> Saved:
    """Where `same` needs more padding after than before, it reads a padded copy."""
    x, weight = op.x, op.given["weight"]
    if op.given.get("padding") == "same":
        kernel, shape = form_of(weight).shape[2:], form_of(x).shape
        dilations = [*op.given.get("dilation", [1])] * len(kernel)
        odd = [dilation * (taps - 1) % 2 for taps, dilation in zip(kernel, dilations)]
        if any(odd):
            lengths = [length + more for length, more in zip(shape[-len(odd) :], odd)]
            x = Extra(prod(shape[: -len(odd)]) * prod(lengths), x)
    return [x, weight]


def _max_pool(op: RanOp) -> Saved:
    if len(op.results) > 1:
        return [op.x, op.results[1]]
    return [op.x, Extra(prod(form_of(op.results[0]).shape), op.results[0], torch.int64)]


def _adaptive_average(op: RanOp) -> Saved:
    return [] if set(op.given["output_size"]) == {1} else [op.x]  # to one position, it is a mean


def _pad(op: RanOp) -> Saved:
    return [op.x] if op.given.get("mode") in ("reflect", "replicate") else []


def _batch_norm(op: RanOp) -> Saved:
    return [op.x, Extra(2 * form_of(op.x).shape[1])]


def _instance_norm(op: RanOp) -> Saved:
    return [_as_contiguous(op.x), Extra(2 * prod(form_of(op.x).shape[:2]), op.x)]


def _group_norm(op: RanOp) -> Saved:
    return [op.x, Extra(2 * form_of(op.x).shape[0] * op.given["num_groups"], op.x)]


def _layer_norm(op: RanOp) -> Saved:
    rows = prod(form_of(op.x).shape[: -len(op.given["normalized_shape"])])
    return [op.x, op.given.get("weight"), Extra(2 * rows, op.x)]


def _extreme(op: RanOp) -> Saved:
    """`max` and `min`: of two tensors, along a dimension, or of all values."""
    if "other" in op.given:
        return _all_tensors(op)
    return op.results[1:] or [op.x, *op.results]


def _attention(op: RanOp) -> Saved:
    """The fused kernel keeps no scores. Other arguments make PyTorch spell the op out, in ways that vary."""
    query, key, value = (op.given[name] for name in ("query", "key", "value"))
    forms = [form_of(it) for it in (query, key, value)]
    mask = op.given.get("attn_mask")
    alike = all(len(it.shape) == 4 and it.strides[-1] == 1 and it.shape[-1] == forms[0].shape[-1] for it in forms)
    if not alike or mask is not None or op.given.get("dropout_p"):
        return None
    return [query, key, value, *op.results, Extra(prod(forms[0].shape[:-1]), query)]


def _each(rule: Rule, names: str) -> dict[str, Rule]:
    """A `#` stands for 1, 2 and 3."""
    return {name.replace("#", dims): rule for name in names.split() for dims in "123"}


RULES: dict[str, Rule] = {
    **_each(
        lambda _: [],
        "add sub rsub neg sum mean cumsum clone _to_copy copy fill zero cat stack repeat roll flip tril triu floor "
        "ceil round trunc sign reshape _unsafe_view constant_pad_nd pixel_shuffle pixel_unshuffle channel_shuffle "
        "im2col col2im upsample_nearest#d _upsample_nearest_exact#d upsample_linear1d upsample_bilinear2d "
        "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa contiguous",
    ),
    **_each(
        _input,
        "abs sin cos atan erf log log1p log2 log10 square gelu silu mish hardswish hardsigmoid hardtanh relu6 softplus "
        "hardshrink softshrink threshold glu var var_mean avg_pool#d reflection_pad#d replication_pad#d "
        "_adaptive_avg_pool#d",
    ),
    **_each(_input_unless_in_place, "leaky_relu elu selu celu"),
    **_each(
        lambda op: op.results,
        "relu sigmoid tanh exp expm1 sqrt rsqrt reciprocal softmax _softmax log_softmax _log_softmax",
    ),
    **_each(lambda op: [op.x, *op.results], "std std_mean amax amin norm linalg_vector_norm logsumexp prod"),
    **_each(
        _all_tensors,
        "prelu clamp clamp_min clamp_max maximum minimum atan2 gather grid_sampler grid_sampler_#d "
        "torchvision::deform_conv2d",
    ),
    **_each(_conv, "conv#d conv_transpose#d convolution _convolution"),
    **_each(_max_pool, "max_pool#d max_pool#d_with_indices adaptive_max_pool#d"),
    **_each(_adaptive_average, "adaptive_avg_pool#d"),
    **_each(_arguments("indices"), "max_unpool#d embedding"),
    **_each(_extreme, "max min"),
    **_each(lambda op: op.results[1:], "sort topk"),
    "index": lambda op: list(op.given["indices"]),
    "index_select": _arguments("index"),
    "where": _arguments("condition"),
    "masked_fill": _arguments("mask"),
    "log_sigmoid": lambda op: [op.x, copy_of(op.x)],
    "mul": _mul,
    "div": _div,
    "pow": _pow,
    "addcmul": _product_of("tensor1", "tensor2"),
    "mm": _product_of("self", "mat2"),
    "bmm": _product_of("self", "mat2"),
    "addmm": _product_of("mat1", "mat2"),
    "baddbmm": _product_of("batch1", "batch2"),
    "linear": _linear,
    "matmul": _matmul,
    "einsum": _einsum,
    "pad": _pad,
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "group_norm": _group_norm,
    "layer_norm": _layer_norm,
    "scaled_dot_product_attention": _attention,
}
