"""Makes `type(x) is torch.Tensor` true of a hollow tensor, so that the model's code takes its usual branch.

No class can answer for `type()`. So for the length of a pass, `type` is shadowed in those of the model's source files
that have a function naming both `type` and `Tensor`.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import torch

from rfreport.readers.pytorch.hollow import Hollow


class _AsBuiltinType(type):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        found = type(*arguments, **keywords)
        return torch.Tensor if found is Hollow else found

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, type)


class _Type(type, metaclass=_AsBuiltinType):
    pass


@contextmanager
def exact_types(parts: Iterable[Any]) -> Iterator[None]:
    """`parts` are the model's modules."""
    names = {base.__module__ for kind in set(map(type, parts)) for base in kind.__mro__}
    files = [vars(sys.modules[name]) for name in names if name in sys.modules and name.split(".")[0] != "torch"]
    shadowed = [space for space in files if "type" not in space and _asks_for_exact_types(space)]
    for space in shadowed:
        space["type"] = _Type
    try:
        yield
    finally:
        for space in shadowed:
            del space["type"]


def _asks_for_exact_types(space: dict[str, Any]) -> bool:
    members = list(space.values())
    own_classes = [it for it in members if issubclass(type(it), type) and it.__module__ == space["__name__"]]
    members += [member for kind in own_classes for member in vars(kind).values()]
    functions = [member for member in members if type(member) is FunctionType]
    return any({"type", "Tensor"}.issubset(function.__code__.co_names) for function in functions)
