"""Whether the code that a pass did not get to could run a convolution or a matrix product.

Where Python reads a value, the pass must end. The totals still hold if nothing that follows costs anything. So the rest
of each running function is searched, on every branch and around every loop, and so is each function that it names. A
module with weights counts as a cost, and so does any name of a product. A search that grows too long finds a cost too.
"""

import dis
import re
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

from rfreport.readers.pytorch.sites import is_users

# The names of ops and functions that convolve or multiply matrices.
PRODUCT_NAME = re.compile(
    r"conv(olution|\dd|_t)|matmul|einsum|attention|lstm|gru|rnn|matrix_(power|exp)|bilinear$|(^|_)linear$"
    r"|^_?(b?mm|mv|v?dot|inner|add(mm|mv|bmm)|baddbmm|tensordot|multi_dot|trilinear|cdist\w*|\w+_mm)$"
)
_MOST_SEARCHED = 500
_KNOWN_BY_NAME = frozenset({"torch", "numpy", *sys.stdlib_module_names})
_LOADS_A_VARIABLE = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME", "LOAD_CLOSURE", "STORE_FAST_LOAD_FAST")
_NOT_RESOLVED = object()


def may_cost(frames: Iterable[FrameType]) -> bool:
    search = _Search()
    for frame in frames:
        code = frame.f_code
        if is_users(code.co_filename) or code.co_name == "forward":
            scope = ChainMap(dict(frame.f_locals), frame.f_globals)
            if search.in_code(_still_to_run(code, frame.f_lasti), scope):
                return True
    return False


def _still_to_run(code: CodeType, offset: int) -> list[dis.Instruction]:
    """From the start of the outermost loop around `offset`."""
    instructions = list(dis.get_instructions(code))
    for instruction in reversed(instructions):
        if "JUMP_BACKWARD" in instruction.opname and instruction.offset >= offset:
            offset = min(offset, instruction.argval)
    return [instruction for instruction in instructions if instruction.offset >= offset]


class _Search:
    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}  # each is kept, so that its id stays its own

    def in_code(self, instructions: list[dis.Instruction], scope: Mapping[str, Any]) -> bool:
        for instruction in instructions:
            argument = instruction.argval
            if instruction.opname == "BINARY_OP" and "@" in instruction.argrepr:
                return True
            if instruction.opcode in dis.hasname and PRODUCT_NAME.search(argument):
                return True
            if isinstance(argument, CodeType) and self.in_code(list(dis.get_instructions(argument)), scope):
                return True
        return any(map(self._in_object, _named_objects(instructions, scope)))

    def _in_object(self, it: Any) -> bool:
        if id(it) in self._seen or isinstance(it, torch.Tensor | ModuleType | str | int | float):
            return False
        self._seen[id(it)] = it
        if len(self._seen) > _MOST_SEARCHED:
            return True
        if isinstance(it, torch.nn.Module):
            has_weights = next(it.parameters(), None) is not None
            return has_weights or any(map(self._in_object, (it.forward, *it.children())))
        if isinstance(it, Mapping | list | tuple):
            return any(map(self._in_object, it.values() if isinstance(it, Mapping) else it))
        if isinstance(it, partial):
            return self._in_object((it.func, it.args, it.keywords))
        if isinstance(it, MethodType):
            return self._in_function(it.__func__, it.__self__)
        if isinstance(it, FunctionType):
            return self._in_function(it)
        if not callable(it):
            return False
        if isinstance(it, type):
            return any(self._in_function(member) for member in vars(it).values())
        return bool(PRODUCT_NAME.search(getattr(it, "__name__", ""))) or self._in_function(type(it).__call__, it)

    def _in_function(self, function: Any, owner: Any = _NOT_RESOLVED) -> bool:
        if not isinstance(function, FunctionType):
            return False
        code = function.__code__
        if str(function.__module__).partition(".")[0] in _KNOWN_BY_NAME and code.co_name != "forward":
            return bool(PRODUCT_NAME.search(function.__name__))
        variables = dict(zip(code.co_varnames[:1], [owner]))
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            variables[name] = _attribute(cell, "cell_contents")
        return self.in_code(list(dis.get_instructions(code)), ChainMap(variables, function.__globals__))


def _named_objects(instructions: list[dis.Instruction], scope: Mapping[str, Any]) -> Iterator[Any]:
    """What each dotted name, such as `self.head.forward`, stands for."""
    named = _NOT_RESOLVED
    for instruction in instructions:
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            named = _attribute(named, instruction.argval)
        elif instruction.opname == "STORE_ATTR":
            named = _NOT_RESOLVED
        elif instruction.opname != "EXTENDED_ARG":
            yield named
            named = _NOT_RESOLVED
            if instruction.opname.startswith(_LOADS_A_VARIABLE):
                # Since Python 3.13, one instruction may load two.
                *others, last = instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval]
                yield from (scope.get(name) for name in others)
                named = scope.get(last, _NOT_RESOLVED)
    yield named


def _attribute(owner: Any, name: str) -> Any:
    if owner is _NOT_RESOLVED or isinstance(owner, torch.Tensor):
        return _NOT_RESOLVED
    try:
        found = getattr(owner, name)
    except Exception:  # a property may raise anything
        return _NOT_RESOLVED
    # A method of a container, or one of PyTorch's such as `children`, may hand out whatever its owner holds.
    maker = str(getattr(found, "__module__", None) or "builtins").partition(".")[0]
    is_method = getattr(found, "__self__", None) is owner and not isinstance(owner, ModuleType)
    return owner if is_method and maker in _KNOWN_BY_NAME else found
