"""Constants that take pairs out of attention.

A model hides a pair by adding a very low number to its score, by writing one there, or by multiplying it by 0. Each of
these is noted as a `Mask` on the scores, and `scores` decides later whether it acts on the result.

A layer can only say which keys a query meets axis by axis. So `allowed_on_axes` gives the mask a dimension for each
factor of the queries and keys, and projects the allowed pairs onto each axis. They always lie within the product of
those projections, so if there are as many of them as the product holds, the two are equal. If not, there is no answer.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from msgspec.structs import replace

from rfreport.readers.builder import layouts
from rfreport.readers.builder.attention import relations
from rfreport.readers.builder.core import Builder
from rfreport.readers.builder.layouts import CHANNEL, KEY, Dim, Factor
from rfreport.readers.builder.values import Array, Constant, Mask, Operand, Tensor, varying_dims
from rfreport.readers.model import NotUnderstoodError

_MASKING_SCORE = -100  # or less
# The sum of a mask and a bias shows as scores below the first of these, and none from there up to the second.
_GAP = (-70, -30)
_BIAS_WORDS = ("bias", "pos", "table")


def is_low(values: Array) -> Array:
    """Where an added constant leaves a pair no weight after the softmax."""
    low: Array = values <= _GAP[0]
    if 0 < np.count_nonzero(low) < np.count_nonzero(values <= _GAP[1]):
        low = values <= _MASKING_SCORE
    return low


def may_be_masked(x: Tensor, constant: Constant) -> bool:
    """Whether a constant may differ from one key to the next, as a mask does."""
    spans = varying_dims(x, constant)
    if any(factor.role <= KEY for dim in spans for factor in dim):
        return True
    keys_are_lost = x.layer.holds_scores and not any(factor.role == KEY for dim in x.layout for factor in dim)
    return keys_are_lost and bool(spans)


def with_constant(builder: Builder, x: Tensor, constant: Constant, function: str) -> Tensor:
    """Note the pairs that are taken out by adding a constant, subtracting it or multiplying by it."""
    if function not in ("add", "sub", "mul"):
        return x
    values = constant.as_mask
    if values is None:
        is_bias = any(word in name for name in constant.names for word in _BIAS_WORDS) and not builder.knows_weights
        if is_bias or not x.layer.holds_scores:
            return x
        return hide(builder, x, None, zeroes=function == "mul")
    if function == "mul":
        is_mask = not constant.weights or values.any()  # a table of weights may start as zeros
        return hide(builder, x, values == 0, zeroes=True) if is_mask else x
    if values.dtype == np.bool_:
        return x
    return hide(builder, x, is_low(values if function == "add" else -values), zeroes=False)


def as_learned(x: Tensor, constant: Constant) -> Constant:
    """What is learned in a file's constant that is added to scores.

    A mask is not. And an exporter spreads a table of biases over all pairs, so that each bias is there many times.
    """
    if not constant.weights or constant.as_mask is None or constant.as_mask.shape != constant.shape:
        return constant
    values = constant.as_mask.astype(np.float64)
    low = is_low(values)
    if np.isin(values[~low], (0, 1)).all() and values.any():
        return Constant(constant.shape)
    name, count = max(constant.weights.items(), key=lambda it: it[1])
    if count < constant.count or not values.any():
        return constant
    heads = [-back for back, dim in enumerate(x.layout[::-1][: values.ndim], 1) if _counts_heads(dim)]
    shape = prod(values.shape[place] for place in heads), -1
    rows, hidden = (np.moveaxis(it, heads, range(len(heads))).reshape(shape) for it in (values, low))
    return Constant(constant.shape, constant.weights | {name: np.unique(rows[:, ~hidden.any(axis=0)], axis=1).size})


def _counts_heads(dim: Dim) -> bool:
    return all(factor.role == CHANNEL for factor in dim)


def filled(builder: Builder, x: Tensor, where: Constant, value: Constant | float, invert: bool = False) -> Tensor:
    """Note the pairs that are taken out by writing a value where a condition holds, or with `invert` where it fails."""
    if not may_be_masked(x, where):
        return x
    values = value.as_mask if isinstance(value, Constant) else np.asarray(value)
    if values is not None and values.any() and not is_low(values).all():
        return x
    hidden = None if where.as_mask is None or values is None else where.as_mask.astype(bool) ^ invert
    return hide(builder, x, hidden, zeroes=values is not None and not values.any())


def chosen(builder: Builder, x: Tensor, condition: Operand, first: Operand | float, second: Operand | float) -> Tensor:
    """As `filled`, for the result of `numpy.where`."""
    if isinstance(condition, Constant) and not isinstance(first, Tensor):
        return filled(builder, x, condition, first)
    if isinstance(condition, Constant) and not isinstance(second, Tensor):
        return filled(builder, x, condition, second, invert=True)
    return x


def banded(builder: Builder, x: Tensor, behind: int | None, ahead: int | None, zeroes: bool = False) -> Tensor:
    """Leave a band around the diagonal of the last two dimensions. None is no limit."""
    queries, keys = x.shape[-2:]
    outside = ~relations.in_band(np.arange(1 - queries, keys), behind, ahead)
    if not outside.any() or not x.layer.holds_scores:
        return x
    hidden = np.lib.stride_tricks.sliding_window_view(outside, keys)[::-1]
    limits = [side for side in (behind, ahead) if side is not None]
    return _with_mask(builder, x, Mask(hidden, x.layout, zeroes, (behind, ahead) if min(limits) >= 0 else None))


def triangle(builder: Builder, x: Tensor, diagonal: int, upper: bool) -> Tensor:
    """As `numpy.triu` or `numpy.tril`, on scores."""
    if not x.layer.holds_scores and not x.layer.sees_all:
        raise NotUnderstoodError("it blanks a part of the map")
    behind, ahead = (-diagonal, None) if upper else (None, diagonal)
    return banded(builder, x, behind, ahead, zeroes=True)


def hide(builder: Builder, x: Tensor, hidden: Array | None, zeroes: bool) -> Tensor:
    """`hidden` broadcasts to `x`, and is None where the values are not known."""
    if hidden is not None and not np.count_nonzero(hidden):
        return x
    if not x.layer.holds_scores:
        if x.layer.sees_all or zeroes:  # a taper's zeros are weights like any others
            return x
        raise NotUnderstoodError("it masks some of the samples of a window")
    # A query reads its own position in any case, so a mask of that pair alone changes no field.
    if hidden is not None and _is_diagonal(hidden):
        return x
    return _with_mask(builder, x, Mask(hidden, x.layout, zeroes))


def _is_diagonal(hidden: Array) -> bool:
    if hidden.ndim < 2 or hidden.shape[-1] != hidden.shape[-2]:
        return False
    return bool(np.count_nonzero(hidden) == np.count_nonzero(hidden.diagonal(axis1=-2, axis2=-1)))


def _with_mask(builder: Builder, x: Tensor, mask: Mask) -> Tensor:
    layer = builder.add("pointwise", [x.layer])
    layer.mask, layer.masked = mask, True
    return replace(x, layer=layer)


def allowed_on_axes(masks: Sequence[Mask], keys: Dim, size: Sequence[int]) -> list[Array] | None:
    """For each axis, which keys of its window each query meets. None if the masks do not act on each axis alone.

    `keys` are the factors that KEY counts through, and `size` is that of the queries. A pair counts if any head has it.
    """
    by_axis: list[Array] = []
    for mask in masks:
        own = _on_axes(mask, keys, size)
        if own is None:
            return None
        by_axis = [ours & theirs for ours, theirs in zip(own, by_axis or own)]
    return by_axis


def _on_axes(mask: Mask, keys: Dim, size: Sequence[int]) -> list[Array] | None:
    by_factor = _by_factor(mask, keys)
    if by_factor is None:
        return None
    allowed, of_queries, of_keys = by_factor
    factors = (*of_queries, *of_keys)
    parts = _projections(allowed, factors, size)
    if mask.zeroes or (parts and all(part.any(axis=1).all() for part in parts)):
        return parts
    # A softmax spreads evenly over a row that is masked whole.
    blank = ~allowed.any(axis=tuple(range(len(of_queries), len(factors))), keepdims=True)
    return _projections(allowed | blank, factors, size)


def _projections(allowed: Array, factors: Dim, size: Sequence[int]) -> list[Array] | None:
    """The allowed pairs on each axis, if their product is all of them."""
    parts = [
        _any_along(allowed, [order for order, factor in enumerate(factors) if factor.role != axis])
        for axis in range(len(size))
    ]
    if np.count_nonzero(allowed) != prod(map(np.count_nonzero, parts)):
        return None
    return [
        np.broadcast_to(part, [factor.length for factor in factors if factor.role == axis]).reshape(size[axis], -1)
        for axis, part in enumerate(parts)
    ]


def _any_along(allowed: Array, dims: list[int]) -> Array:
    """One dimension at a time, the outermost in memory first: numpy is many times as slow along short inner ones."""
    for dim in sorted(dims, key=lambda dim: -allowed.strides[dim]):
        if allowed.shape[dim] > 1:
            allowed = np.asarray(allowed.any(axis=dim, keepdims=True))
    return allowed.squeeze(tuple(dims))


def _by_factor(mask: Mask, keys: Dim) -> tuple[Array, Dim, Dim] | None:
    """What a mask allows, with a dimension for each factor of the queries' axes and then of the keys' axes.

    Where the mask is the same for all windows, it stays 1 long.
    """
    if mask.hidden is None or layouts.extent(mask.layout, KEY) != prod(factor.length for factor in keys):
        return None
    if any(factor.role <= KEY for factor in keys):
        return None
    shape = (1,) * (len(mask.layout) - mask.hidden.ndim) + mask.hidden.shape
    factors = [factor for dim in mask.layout for factor in dim]
    lengths = [factor.length if length > 1 else 1 for dim, length in zip(mask.layout, shape) for factor in dim]
    allowed, kept = _sorted(~mask.hidden.reshape(lengths), factors, lambda role: role >= 0 or role == KEY)
    of_keys = sum(factor.role == KEY for factor in kept)  # they come first
    rest = allowed.shape[of_keys:]
    allowed = np.broadcast_to(allowed, (*(factor.length for factor in kept[:of_keys]), *rest))
    allowed = np.moveaxis(allowed.reshape(-1, *rest), 0, -1).reshape(*rest, *(factor.length for factor in keys))
    of_channels = tuple(order for order, factor in enumerate(keys, len(rest)) if factor.role < 0)
    if of_channels and (allowed.any(axis=of_channels) != allowed.all(axis=of_channels)).any():
        return None  # those channels may have been positions
    allowed, key_factors = _sorted(allowed, keys, lambda role: role >= 0)
    return allowed, kept[of_keys:], key_factors


def _sorted(allowed: Array, factors: Sequence[Factor], matters: Callable[[int], bool]) -> tuple[Array, Dim]:
    """Order the last dimensions, which are `factors`, by role and from the outermost in. Others are united."""
    first = allowed.ndim - len(factors)
    others = [order for order, factor in enumerate(factors, first) if not matters(factor.role)]
    kept = [factor for factor in factors if matters(factor.role)]
    order = sorted(range(len(kept)), key=lambda it: (kept[it].role, -kept[it].step))
    united = _any_along(allowed, others)
    return united.transpose(*range(first), *(first + it for it in order)), tuple(kept[it] for it in order)
