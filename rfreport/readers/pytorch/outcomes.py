"""What an op returns, worked out without data and remembered by the op and its arguments' shapes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from msgspec import Struct

from rfreport.network.base import Size
from rfreport.readers.pytorch.forms import OpSchema, TensorForm, schema_of
from rfreport.readers.pytorch.shortcuts import shortcut
from rfreport.readers.pytorch.view_shortcuts import view_of

_META = torch.device("meta")
FAKE_QUANTIZERS = ("fake_quantize_per_tensor_affine", "fake_quantize_per_channel_affine")


class OpResult(Struct, frozen=True):
    """One thing that an op returns."""

    form: Any  # a TensorForm; anything else is returned as it is
    argument: str | None = None  # the one that it is a view of
    is_argument: bool = False  # it is that very tensor


class OpOutcome:
    __slots__ = ("container", "results", "shapes", "viewed")

    def __init__(self, results: tuple[OpResult, ...], container: Callable[..., Any] | None) -> None:
        self.results = results
        self.container = container  # `list` or `tuple`; None for a single result
        self.shapes: list[Size] = [it.form.shape for it in results if type(it.form) is TensorForm]
        self.viewed = results[0].argument if results else None  # the argument of which it returns views


@lru_cache(maxsize=16384, typed=True)
def outcome_of(schema: OpSchema, keywords: tuple[str, ...], *given: Any) -> OpOutcome:
    """What an op returns, or the error that it raises.

    `given` has a TensorForm for each tensor and a tuple for each list. Its last items are passed by `keywords`.
    """
    by_position = len(given) - len(keywords)
    names = (*schema.arguments[:by_position], *keywords)
    by_name = schema.defaults | dict(zip(names, given))
    if not schema.written and (form := view_of(schema.name, by_name)):
        return OpOutcome((OpResult(form, "self"),), None)
    if form := shortcut(schema.name, by_name):
        if not schema.written:
            return OpOutcome((OpResult(form),), None)
        if schema.written == ("self",) and form.shape == given[0].shape:
            return OpOutcome((OpResult(given[0], "self", is_argument=True),), None)
    arguments = dict(zip(names, map(_on_meta, given)))
    if "device" in schema.arguments:
        arguments["device"] = _META
    if "pin_memory" in arguments:
        arguments["pin_memory"] = None
    tensors = {name: it for name, it in arguments.items() if isinstance(it, torch.Tensor)}
    args = [arguments.pop(name) for name in names[:by_position]]
    returned = _STAND_INS.get(schema.name, _run)(schema.function, args, arguments)
    if isinstance(returned, list | tuple):
        results = tuple(_result(it, tensors) for it in returned)
        if not schema.written and len({it.argument for it in results}) > 1:
            # No op mixes views with new tensors, but a meta kernel may return an argument in place of its copy.
            results = tuple(OpResult(it.form) for it in results)
        return OpOutcome(results, list if isinstance(returned, list) else tuple)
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


def _istft(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """It looks at its window's values, so its size follows its docs."""
    given = dict(zip(schema_of(function).arguments, args)) | kwargs
    x, length = given["self"], given["n_fft"]
    whole = (x.shape[-1] - 1) * (given.get("hop_length") or length // 4) + length
    samples = given.get("length") or whole - (length // 2 * 2 if given.get("center", True) else 0)
    return (x if given.get("return_complex") else x.real).new_empty(*x.shape[:-2], samples)


def _traced_convolution(_function: Any, args: list[Any], _kwargs: dict[str, Any]) -> Any:
    """PyTorch 2.6 has no meta kernel for it. Its last arguments only choose an algorithm."""
    return torch.convolution(*args[:9])


def _like_input(_function: Any, args: list[Any], _kwargs: dict[str, Any]) -> Any:
    return torch.empty_like(args[0])


_STAND_INS = {
    "_convolution": _traced_convolution,
    "istft": _istft,
    "view": _view,
    **dict.fromkeys(("lstm", "gru", "rnn_tanh", "rnn_relu"), _recurrent),
    **dict.fromkeys(FAKE_QUANTIZERS, _like_input),
}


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
