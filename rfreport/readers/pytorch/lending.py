"""Borrowing a user's module for one pass, and giving it back as it was.

The module itself runs, not a copy, since its hooks, bound methods and closures point at it. Each parameter is exchanged
for a stand-in without data, so nothing can read or change a weight, wherever it lives.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import nn

from rfreport.readers.pytorch.aliases import Alias
from rfreport.readers.pytorch.forms import TensorForm
from rfreport.readers.pytorch.hollow import CPU, Hollow
from rfreport.readers.pytorch.recording import Recorded

_WRAPPERS = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_CONTAINERS = (dict, list, set, deque)
_PLAIN_VALUES = frozenset({bool, int, float, str, type(None)})
_NO_STATE = (nn.Module, torch.Tensor, type, ModuleType, FunctionType, MethodType)
_DEEPEST_STATE = 4  # below a module; further down are things such as a trainer's loggers, which others may be changing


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
        self.paths = {id(part): path.replace("._orig_mod", "") for path, part in self.parts}
        self.dtype: Any = None  # of its first parameter that is a float
        self._stand_ins: dict[int, Any] = {}  # by the id of the tensor that each stands for
        self._counts: dict[str, int | None] = {}  # of each parameter; None while it is lazy
        self._originals: list[Any] = []  # kept alive, so that their ids stay theirs

    @property
    def params(self) -> int | None:
        counts = list(self._counts.values())
        return None if None in counts else sum(filter(None, counts))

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
                self._stand_ins[id(parameter)] = self._weight(name, TensorForm.of(parameter))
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
            if isinstance(parameter, nn.UninitializedParameter):
                self._counts[prefix + name] = None
                part._parameters[name] = _lazy(parameter, part._parameters, name, partial(self._weight, prefix + name))
            elif parameter is not None:
                part._parameters[name] = self.stand_in(parameter, prefix + name)
        for name, buffer in part._buffers.items():
            if isinstance(buffer, nn.UninitializedBuffer):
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


class SavedState:
    """What modules' attributes hold. Containers are refilled rather than replaced, since others may share them."""

    def __init__(self) -> None:
        self._empty: list[Any] = []  # most are: a module has a dozen tables of hooks
        self._filled: dict[int, tuple[Any, Any]] = {}  # each container, and a copy of it
        self._undo: list[Callable[[], None]] = []

    def save_module(self, module: Any) -> None:
        self._save(vars(module), _DEEPEST_STATE)
        if isinstance(module, nn.modules.lazy.LazyModuleMixin):  # it changes its class once it has run
            kind = type(module)
            self._undo.append(lambda: object.__setattr__(module, "__class__", kind))
        elif isinstance(module, torch.jit.ScriptModule):
            for name in _script_attributes(module):
                self._save_script_attribute(module._c, name)

    def _save_script_attribute(self, compiled: Any, name: str) -> None:
        value = compiled.getattr(name)
        self._undo.append(lambda: compiled.setattr(name, value))

    def _save(self, container: Any, depth: int) -> None:
        if id(container) in self._filled:
            return
        is_dict = isinstance(container, dict)
        if not isinstance(container, tuple):
            self._filled[id(container)] = container, list(container.items() if is_dict else container)
        if not depth:
            return
        for item in container.values() if is_dict else container:
            if type(item) in _PLAIN_VALUES:
                continue
            if isinstance(item, _CONTAINERS):
                if item:
                    self._save(item, depth - 1)
                else:
                    self._empty.append(item)
            elif isinstance(item, tuple):
                self._save(item, depth - 1)
            elif not isinstance(item, _NO_STATE) and type(getattr(item, "__dict__", None)) is dict:
                self._save(vars(item), depth - 1)

    def restore(self) -> None:
        for container in self._empty:
            if container:
                container.clear()
        for container, contents in self._filled.values():
            _refill(container, contents)
        for undo in self._undo:
            undo()


def _refill(container: Any, contents: list[Any]) -> None:
    """One that has not changed is not touched, since it may be read-only."""
    if isinstance(container, dict):
        if len(container) != len(contents) or any(container.get(key, _refill) is not old for key, old in contents):
            container.clear()
            for key, value in contents:
                container[key] = value
    elif len(container) != len(contents) or any(new is not old for new, old in zip(container, contents)):
        container.clear()
        if isinstance(container, set):
            container.update(contents)
        else:
            container.extend(contents)


def _script_attributes(module: Any) -> list[str]:
    described = torch._C.ConcreteModuleType.from_jit_type(module._c._type())
    return [*{"training", *described.get_attributes(), *dict(module.named_buffers(recurse=False))}]
