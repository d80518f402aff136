"""What a module's attributes hold, saved so that whatever a pass assigns can be undone."""

from collections import OrderedDict, deque
from collections.abc import Callable
from operator import is_
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import nn

_CONTAINERS = (dict, list, set, deque, tuple)
_STATELESS = frozenset({bool, int, float, str, type(None), nn.Parameter, torch.Tensor})
_NO_STATE = (nn.Module, torch.Tensor, type, ModuleType, FunctionType, MethodType)
_DEEPEST_STATE = 4  # below a module; further down are things such as a trainer's loggers, which others may be changing
_TABLES = frozenset({dict, OrderedDict, set})


class SavedState:
    """Containers are refilled rather than replaced, since others may share them."""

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
        if isinstance(container, dict):
            self._filled[id(container)] = container, dict(container)
            container = container.values()
        elif not isinstance(container, tuple):
            self._filled[id(container)] = container, list(container)
        empty = self._empty
        for item in container if depth else ():
            kind = type(item)
            if kind in _TABLES and not item:
                empty.append(item)
            elif kind in _STATELESS or (kind is tuple and _STATELESS.issuperset(map(type, item))):
                continue
            elif issubclass(kind, _CONTAINERS):
                self._save(item, depth - 1)
            elif not issubclass(kind, _NO_STATE) and type(getattr(item, "__dict__", None)) is dict:
                self._save(vars(item), depth - 1)

    def restore(self) -> None:
        for container in filter(None, self._empty):
            container.clear()
        for container, contents in self._filled.values():
            _refill(container, contents)
        for undo in self._undo:
            undo()


def _refill(container: Any, contents: Any) -> None:
    """One that has not changed is not touched, since it may be read-only."""
    unchanged = len(container) == len(contents) and all(map(is_, container, contents))
    if unchanged and type(contents) is dict:
        unchanged = all(map(is_, container.values(), contents.values()))
    if not unchanged:
        container.clear()
        if isinstance(container, (dict, set)):
            container.update(contents)
        else:
            container.extend(contents)


def _script_attributes(module: Any) -> list[str]:
    described = torch._C.ConcreteModuleType.from_jit_type(module._c._type())
    return [*{"training", *described.get_attributes(), *dict(module.named_buffers(recurse=False))}]
