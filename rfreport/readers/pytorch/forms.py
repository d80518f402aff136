"""All that is known of a tensor without its values, and of an op without its arguments."""

from functools import cache
from typing import Any, NamedTuple

import torch

from rfreport.network.base import Size


class TensorForm(NamedTuple):
    """All of a tensor but its values. Strides decide whether a reshape copies, and so whether a write goes through."""

    shape: Size
    strides: Size
    dtype: Any

    @classmethod
    def of(cls, tensor: Any) -> "TensorForm":
        if tensor.layout is not torch.strided:
            return cls.contiguous(tuple(tensor.shape), tensor.dtype)
        return cls(tuple(tensor.shape), tensor.stride(), tensor.dtype)

    @classmethod
    def contiguous(cls, shape: Size, dtype: Any) -> "TensorForm":
        strides, step = [], 1
        for length in reversed(shape):
            strides.append(step)
            step *= max(length, 1)
        return cls(shape, tuple(reversed(strides)), dtype)


def lists_tensors(argument: Any) -> bool:
    """Of an op's argument. Its lists are of one type, and most are sizes; one of indices may hold None too."""
    if not isinstance(argument, (list, tuple)) or not argument or type(argument[0]) is int:
        return False
    return any(isinstance(item, torch.Tensor) for item in argument)


class OpSchema(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    defaults: dict[str, Any]
    written: tuple[str, ...]  # the arguments that it changes
    reshapes_in_place: bool  # as `squeeze_` does
    reads_values: bool  # its result is a Python number, or has a shape that values decide
    is_composite: bool  # PyTorch defines it by other ops
    is_pointwise: bool


@cache
def schema_of(function: Any) -> OpSchema:
    schema, tags = function._schema, function.tags
    written = tuple(it.name for it in schema.arguments if it.alias_info and it.alias_info.is_write)
    name = schema.name.removeprefix("aten::")
    if written and not name.endswith("__"):
        name = name.removesuffix("_")
    defaults = {it.name: it.default_value for it in schema.arguments if it.has_default_value()}
    return OpSchema(
        name,
        tuple(it.name for it in schema.arguments),
        defaults,
        written,
        torch.Tag.inplace_view in tags,
        torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags,
        torch._C._dispatch_has_kernel(function.name())
        and torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), "CompositeImplicitAutograd"),
        torch.Tag.pointwise in tags,
    )
