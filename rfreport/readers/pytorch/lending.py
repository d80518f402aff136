"""Borrowing a user's module for one pass, and giving it back as it was.

The module itself runs, not a copy, since its hooks, bound methods and closures point at it. Each parameter is exchanged
for a stand-in without data, so nothing can read or change a weight, wherever it lives.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod
from typing import Any

import torch
from torch import nn

from rfreport.readers.pytorch.aliases import Alias
from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.hollow import CPU, Hollow
from rfreport.readers.pytorch.recording import Recorded
from rfreport.readers.pytorch.state import SavedState

_WRAPPERS = (nn.DataParallel, nn.parallel.DistributedDataParallel)


def unwrapped(module: Any) -> Any:
    """The model inside `DataParallel`, its distributed form and `torch.compile`."""
    while True:
        if isinstance(module, _WRAPPERS):
            module = module.module
        elif "_orig_mod" in module._modules:
            module = module._orig_mod
        else:
            return module


class Loan:
    def __init__(self, module: Any) -> None:
        self.parts = list(module.named_modules())
        holders = Counter(id(child) for _, part in self.parts for child in part._modules.values())
        self.held_twice = {child for child, count in holders.items() if count > 1}
        self.paths = {id(part): path.replace("._orig_mod", "") for path, part in self.parts}
        self.dtype: Any = None  # of its first parameter that is a float
        self._stand_ins: dict[int, Any] = {}  # by the id of the tensor that each stands for
        self._counts: dict[str, int | None] = {}  # of each parameter; None while it is lazy
        self._originals: list[Any] = []  # kept alive, so that their ids stay theirs
        self._weights: set[Alias] = set()
        self._frozen: set[Alias] = set()

    @property
    def params(self) -> int | None:
        counts = list(self._counts.values())
        return None if None in counts else sum(filter(None, counts))

    def is_trained(self, alias: Alias) -> bool | None:
        """None unless it is a parameter's. A module that is frozen throughout was only made ready for inference."""
        if alias not in self._weights:
            return None
        return alias not in self._frozen or len(self._frozen) == len(self._weights)

    @contextmanager
    def lent(self) -> Iterator[None]:
        with ExitStack() as stack:
            state = SavedState()
            stack.callback(state.restore)
            for _, part in self.parts:
                state.save_module(part)
            for _, part in self.parts:
                self._exchange_tensors(part)
            self.dtype = self.dtype or torch.get_default_dtype()
            yield

    def stand_in(self, parameter: Any, name: str | None = None) -> Any:
        """Also for a parameter that the pass reaches by another way than its module, or makes itself."""
        if id(parameter) not in self._stand_ins:
            self._originals.append(parameter)
            if name:
                self._stand_ins[id(parameter)] = weight = self._weight(name, TensorForm.of(parameter))
                if not parameter.requires_grad:
                    self._frozen.add(weight.alias)
            else:
                self._stand_ins[id(parameter)] = hollow_constant(TensorForm.of(parameter))
        return self._stand_ins[id(parameter)]

    def _exchange_tensors(self, part: Any) -> None:
        prefix = f"{self.paths[id(part)]}.".lstrip(".")
        if isinstance(part, torch.jit.ScriptModule):  # its tensors are held in C++, and are exchanged as ops get them
            for name, parameter in part.named_parameters(recurse=False):
                self.stand_in(parameter, prefix + name)
            return
        for name, parameter in part._parameters.items():
            if issubclass(type(parameter), nn.UninitializedParameter):
                self._counts[prefix + name] = None
                part._parameters[name] = _lazy(parameter, part._parameters, name, partial(self._weight, prefix + name))
            elif parameter is not None:
                part._parameters[name] = self.stand_in(parameter, prefix + name)
        for name, buffer in part._buffers.items():
            if issubclass(type(buffer), nn.UninitializedBuffer):
                part._buffers[name] = _lazy(buffer, part._buffers, name, hollow_constant)
            elif buffer is not None:
                part._buffers[name] = _buffer_stand_in(buffer)
        if isinstance(part, nn.DataParallel):
            part.device_ids = []  # it then calls its module as it is
        vars(part).pop("_compiled_call_impl", None)

    def _weight(self, name: str, form: TensorForm) -> Hollow:
        if self.dtype is None and form.dtype.is_floating_point:
            self.dtype = form.dtype
        self._counts[name] = count = prod(form.shape)
        weight = hollow_constant(form, {name: count})
        weight._is_param = True  # what `isinstance(weight, nn.Parameter)` looks at
        self._weights.add(weight.alias)
        return weight


def _lazy(tensor: Any, holder: dict[str, Any], key: str, make: Callable[[TensorForm], Hollow]) -> Any:
    """For a tensor of a lazy layer: one that gives way to a stand-in once its shape is known."""

    def materialize(shape: Any, *_args: Any, **_kwargs: Any) -> None:
        holder[key] = make(TensorForm.contiguous(tuple(shape), tensor.dtype))

    lazy = type(tensor)(requires_grad=False, device=CPU, dtype=tensor.dtype)
    lazy.materialize = materialize
    return lazy


def hollow_constant(form: TensorForm, weights: dict[str, int] | None = None) -> Hollow:
    return Hollow.of(form, Alias(Recorded(form.shape, False, weights or {})))


def _buffer_stand_in(buffer: Any) -> Any:
    """A buffer keeps its values, since it may be a mask or a table of indices."""
    if buffer.is_meta:
        return hollow_constant(TensorForm.of(buffer))
    return buffer.detach() if buffer.is_cpu else buffer.detach().cpu()
