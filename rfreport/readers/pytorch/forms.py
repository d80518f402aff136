"""All that is known of a tensor without its values, and of an op without its arguments."""

from functools import cache, lru_cache
from math import prod
from typing import Any

import torch
from msgspec import Struct

from rfreport.network.base import Size

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class TensorForm(Struct, frozen=True, cache_hash=True, gc=False):
    """All of a tensor but its values. Strides decide whether a reshape copies, and so whether a write goes through."""

    shape: Size
    strides: Size
    dtype: Any

    @classmethod
    def of(cls, tensor: Any) -> "TensorForm":
        if tensor.layout is not torch.strided:
            return cls.contiguous(tuple(tensor.shape), tensor.dtype)
        return cls(tuple(tensor.shape), tensor.stride(), tensor.dtype)

    @staticmethod
    @lru_cache(maxsize=1024)
    def contiguous(shape: Size, dtype: Any) -> "TensorForm":
        strides, step = [], 1
        for length in reversed(shape):
            strides.append(step)
            step *= max(length, 1)
        return TensorForm(shape, tuple(reversed(strides)), dtype)

    @property
    def is_contiguous(self) -> bool:
        """As PyTorch has it: a dimension of length 1 may have any stride."""
        step = 1
        for length, stride in zip(reversed(self.shape), reversed(self.strides)):
            if length != 1 and stride != step:
                return False
            step *= max(length, 1)
        return True

    def completed(self, shape: Size) -> Size | None:
        """A shape for the same values, with its -1 worked out. None unless it plainly is one."""
        count = prod(self.shape)
        if shape.count(-1) == 1 and 0 not in shape:
            shape = tuple([count // -prod(shape) if length == -1 else length for length in shape])
        return shape if shape and self.shape and min(shape) > 0 and prod(shape) == count else None

    def viewed_as(self, shape: Size) -> "TensorForm | None":
        """None if that takes a copy.

        Neighbouring dimensions whose values are evenly spaced in memory make one run. A view exists if the new
        dimensions, from the innermost outward, fill each run in turn exactly.
        """
        runs = [[1, self.strides[-1]]]  # the count and the spacing of each
        for length, stride in zip(reversed(self.shape), reversed(self.strides)):
            if length > 1 and stride != runs[-1][0] * runs[-1][1]:
                runs.append([1, stride])
            runs[-1][0] *= length
        strides, pending = [], list(shape)
        for count, spacing in runs:
            filled = 1
            while pending and (filled < count or pending[-1] == 1):
                strides.append(filled * spacing)
                filled *= pending.pop()
            if filled != count:
                return None
        return TensorForm(shape, tuple(reversed(strides)), self.dtype)


def lists_tensors(argument: Any) -> bool:
    """Of an op's argument. Its lists are of one type, and most are sizes; one of indices may hold None too."""
    if not isinstance(argument, (list, tuple)) or not argument or type(argument[0]) is int:
        return False
    return any(isinstance(item, torch.Tensor) for item in argument)


def tensors_in(value: Any) -> list[Any]:
    """Of an op's argument or result."""
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, (list, tuple)) else []


class OpSchema(Struct, eq=False):
    function: Any
    name: str
    arguments: tuple[str, ...]
    defaults: dict[str, Any]
    written: tuple[str, ...]  # the arguments that it changes
    reshapes_in_place: bool  # as `squeeze_` does
    reads_values: bool  # its result is a Python number, or has a shape that values decide
    is_composite: bool  # PyTorch defines it by other ops
    is_pointwise: bool

    def targets(self, given: dict[str, Any]) -> list[Any]:
        """The tensors that it writes to."""
        return [tensor for name in self.written for tensor in tensors_in(given.get(name))]


@cache
def schema_of(function: Any) -> OpSchema:
    schema, tags, full_name = function._schema, function.tags, function.name()
    arguments = {it.name: it for it in schema.arguments}
    written = tuple(name for name, it in arguments.items() if it.is_write) if schema.is_mutable else ()
    name = schema.name.removeprefix("aten::")
    if written and not name.endswith("__"):
        name = name.removesuffix("_")
    return OpSchema(
        function,
        name,
        tuple(arguments),
        {name: it.default_value for name, it in arguments.items() if it.has_default_value()},
        written,
        torch.Tag.inplace_view in tags,
        torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags,
        torch._C._dispatch_has_kernel(full_name)
        and torch._C._dispatch_has_kernel_for_dispatch_key(full_name, COMPOSITE),
        torch.Tag.pointwise in tags,
    )
