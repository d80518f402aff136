"""The shapes that an op gives, worked out without data and remembered by the op and its arguments' shapes."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch

from rfreport.network.base import Size

_META = torch.device("meta")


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


class OpResult(NamedTuple):
    """One thing that an op returns."""

    form: Any  # a TensorForm; anything else is returned as it is
    argument: str | None = None  # the one that it is a view of
    is_argument: bool = False  # it is that very tensor


class OpOutcome(NamedTuple):
    results: tuple[OpResult, ...]
    container: Callable[..., Any] | None  # `list` or `tuple`; None for a single result


@lru_cache(maxsize=16384, typed=True)
def outcome_of(function: Any, keywords: tuple[str, ...], *given: Any) -> OpOutcome:
    """What an op returns, or the error that it raises.

    `given` has a TensorForm for each tensor and a tuple for each list. Its last items are passed by `keywords`.
    """
    schema = schema_of(function)
    by_position = len(given) - len(keywords)
    names = (*schema.arguments[:by_position], *keywords)
    arguments = dict(zip(names, map(_on_meta, given)))
    if "device" in schema.arguments:
        arguments["device"] = _META
    if "pin_memory" in arguments:
        arguments["pin_memory"] = None
    tensors = {name: it for name, it in arguments.items() if isinstance(it, torch.Tensor)}
    args = [arguments.pop(name) for name in names[:by_position]]
    returned = _STAND_INS.get(schema.name, _run)(function, args, arguments)
    if isinstance(returned, list | tuple):
        return OpOutcome(tuple(_result(it, tensors) for it in returned), list if isinstance(returned, list) else tuple)
    return OpOutcome((_result(returned, tensors),), None)


def _run(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def _view(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Strides on the meta device are not always those of a real one, so they are no reason to fail."""
    try:
        return function(*args, **kwargs)
    except RuntimeError:
        return args[0].reshape(args[1])


def _recurrent(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """One step stands for all, which PyTorch would go through in turn."""
    if function._overloadname != "input":
        return function(*args, **kwargs)
    x, time = args[0], int(args[-1])  # the last says whether the batch comes first
    y, *states = function(x.narrow(time, 0, 1), *args[1:], **kwargs)
    return (y.new_empty(*x.shape[:2], y.shape[2]), *states)


_STAND_INS = {"view": _view, **dict.fromkeys(("lstm", "gru", "rnn_tanh", "rnn_relu"), _recurrent)}


def _on_meta(argument: Any) -> Any:
    if isinstance(argument, TensorForm):
        return torch.empty_strided(argument.shape, argument.strides, dtype=argument.dtype, device=_META)
    if isinstance(argument, tuple):
        return [_on_meta(item) for item in argument]
    return argument


def _result(returned: Any, arguments: dict[str, Any]) -> OpResult:
    if not isinstance(returned, torch.Tensor):
        return OpResult(returned)
    for name, argument in arguments.items():
        if torch._C._is_alias_of(returned, argument):
            return OpResult(TensorForm.of(returned), name, returned is argument)
    return OpResult(TensorForm.of(returned))
