"""The values of a mask that was not kept real, since it is large or has weights added to it."""

from math import prod
from typing import Any

import numpy as np
import torch

from rfreport.readers.builder.values import Array
from rfreport.readers.pytorch.recording import Recorded, values_in

_LARGEST = 2**26
_LOWEST_BIAS = -30
_LEARNED_OPS = ("linear", "matmul", "mm", "addmm", "embedding")  # no mask comes through these
_PICKS = ("index", "index_select", "gather")  # one comes through their table, and not through their indices


def with_weights_of_one(value: Recorded) -> Array | None:
    """A constant's values, if all that is learned in it were 1. None if they cannot be worked out."""
    if not _may_hold_mask(value):
        return np.ones((1,) * len(value.shape), np.float32)
    try:
        return as_array(_replayed(value))
    except (AttributeError, RuntimeError, TypeError, ValueError):  # not every recorded op can be called again
        return None


def as_array(tensor: Any) -> Array | None:
    if tensor.layout is not torch.strided or tensor.is_quantized:
        return None
    array: Array = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    return array


def _may_hold_mask(value: Recorded) -> bool:
    if (data := value.data) is not None:
        if data.dtype == torch.bool or not data.numel():
            return bool(data.numel())
        if data.is_complex():
            return False
        if data.min().item() < _LOWEST_BIAS:
            return True
        return not data.max().item() > 1 and bool(((data == 0) | (data == 1)).all())
    if not value.weights:
        return True
    if value.recipe is None or value.recipe[0] in _LEARNED_OPS:
        return False
    op, arguments, _ = value.recipe
    return any(map(_may_hold_mask, [arguments["self"]] if op in _PICKS else values_in(arguments)))


def _replayed(value: Any) -> Any:
    if isinstance(value, list):
        return [_replayed(item) for item in value]
    if not isinstance(value, Recorded):
        return value
    if value.data is not None:
        return value.data
    if prod(value.shape) > _LARGEST:
        raise ValueError
    if not _may_hold_mask(value):
        return torch.ones(value.shape)
    if value.recipe is None or value.recipe[0].startswith(("rand", "empty", "bernoulli")):
        raise ValueError
    op, arguments, index = value.recipe
    given = {name: _replayed(it) for name, it in arguments.items() if name != "device"}
    if op in ("zero", "fill", "copy"):  # recorded without the tensor that they overwrite
        return torch.as_tensor(given.get("value", given.get("src", 0.0))).expand(value.shape)
    if op == "assign":
        return _assigned(given["self"], given["src"], given["region"])
    result = getattr(torch.ops.aten, op)(**given)
    return result if isinstance(result, torch.Tensor) else result[index]


def _assigned(old: Any, new: Any, region: dict[int, range]) -> Any:
    ranges = [region.get(place, range(length)) for place, length in enumerate(old.shape)]
    result = old.clone()
    result[tuple(slice(it.start, it.stop, it.step) for it in ranges)] = new
    return result
