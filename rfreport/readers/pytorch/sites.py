"""Where in a model an op was called: in which module, and on which line of the user's code."""

import dis
import os
from collections.abc import Iterator
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, Literal

import torch
from msgspec import Struct

from rfreport.errors import Position
from rfreport.libraries import is_installed
from rfreport.readers.pytorch.recording import CallSite

_MODULE_CALL = torch.nn.Module._call_impl.__code__
_TORCH = f"{Path(torch.__file__).parent}{os.sep}"
_READER = f"{Path(__file__).parent}{os.sep}"

# PyTorch's functions that read a size only to check what their layer's own rule covers.
_CHECKS_ONLY = ("batch_norm", "instance_norm", "group_norm")
_AROUND_A_TEST = ("TO_BOOL", "NOT_TAKEN", "EXTENDED_ARG")  # instructions of some versions of Python
_LONGEST_MESSAGE = 200


class _ModuleCall(Struct, frozen=True):
    """A module that is running, and the lines that lead to it."""

    module: Any
    path: str
    users_line: Position | None
    op_line: Position | None  # the innermost that is not PyTorch's

    def site(self) -> CallSite:
        return CallSite(self.path, self.users_line or self.op_line, self.op_line)


class _Unwound(Struct, frozen=True):
    """The frames that an error passed through, which have since moved on or ended."""

    callers: dict[FrameType, FrameType]
    lines: dict[FrameType, int]


class SiteFinder:
    """Reads the call stack, which costs less than hooks would, and adds nothing to the module."""

    def __init__(self, paths: dict[int, str], held_twice: set[int], outermost: FrameType) -> None:
        self.caller: FrameType | None = None  # the frame that called the latest op; the recorder sets it
        self._paths = paths  # of each module, by its id
        self._held_twice = held_twice  # the ids of those that have another path too
        self._outermost = outermost  # the frame that calls the model
        self._calls: dict[FrameType, _ModuleCall] = {}  # by the frame of each call of a module
        # Python searches a function for a frame's line. Code is slow to hash, so it goes by its id, and is kept alive.
        self._lines: dict[tuple[int, int], tuple[Position, CodeType]] = {}

    def here(self) -> CallSite:
        return self._innermost(self.caller).site()

    def forget(self) -> None:
        """The frames hold the pass's tensors."""
        self.caller = None
        self._calls.clear()

    def size_read(self, place: int | None) -> tuple[CallSite, list[int] | None]:
        """Who asks a tensor for its size, and which of its dimensions matter to them."""
        frame = self._asking_frame()
        code, site = frame.f_code, self.here()
        if not is_users(code.co_filename):
            if code.co_name in _CHECKS_ONLY:
                return site, []
            if code.co_name.startswith("adaptive_"):  # it keeps the lengths that are given as None
                size = frame.f_locals["output_size"]
                lengths = size if isinstance(size, list | tuple) else []
                return site, [place for place, length in enumerate(lengths, -len(lengths)) if length is None]
        if not site.line:
            site = CallSite(site.module, self._line_of(frame))
        return site, None if place is None else [place]

    def module_argument(self) -> Any:
        """What the innermost module was called with, if that is a single thing."""
        for frame in self.frames():
            if frame.f_code is _MODULE_CALL and id((given := frame.f_locals)["self"]) in self._paths:
                return given["args"][0] if len(given["args"]) == 1 and not given["kwargs"] else None
        return None

    def asserted(self) -> bool | None:
        """If an `assert` statement asks for a tensor's truth, the answer that lets the code go on."""
        frame = self._asking_frame()
        ahead = (it for it in dis.get_instructions(frame.f_code) if it.offset >= frame.f_lasti)
        steps = list(islice((it for it in ahead if it.opname not in _AROUND_A_TEST), 2))
        if len(steps) < 2 or not steps[0].opname.startswith("POP_JUMP"):
            return None
        fails = steps[1].opname == "LOAD_ASSERTION_ERROR" or steps[1].argrepr == "AssertionError"
        return steps[0].opname.endswith("IF_TRUE") if fails else None

    def frames(self) -> Iterator[FrameType]:
        """From the innermost outward."""
        frame = self.caller
        while frame and frame is not self._outermost:
            yield frame
            frame = frame.f_back

    def _asking_frame(self) -> FrameType:
        frame = self.caller
        while frame and frame.f_code.co_filename.startswith(_READER):
            frame = frame.f_back
        assert frame
        return frame

    def of_error(self, error: BaseException) -> CallSite:
        self.forget()
        lines = dict(walk_tb(error.__traceback__))
        return self._innermost(next(reversed(lines), None), _Unwound(dict(pairwise(reversed(lines))), lines)).site()

    def _innermost(self, frame: FrameType | None, unwound: _Unwound | None = None) -> _ModuleCall:
        """The stack above a running module cannot change, so it is read once for all the ops of that call."""
        users_line = op_line = None
        while frame and frame is not self._outermost:
            code = frame.f_code
            if code is _MODULE_CALL:
                if not (call := self._calls.get(frame)):
                    caller = self._innermost(unwound.callers.get(frame) if unwound else frame.f_back, unwound)
                    call = self._calls[frame] = self._called(frame.f_locals["self"], caller)
                return _ModuleCall(call.module, call.path, users_line or call.users_line, op_line or call.op_line)
            author = _author_of(code.co_filename)
            if (author == "user" and not users_line) or (author == "library" and not op_line):
                line = Position(code.co_filename, unwound.lines[frame]) if unwound else self._line_of(frame)
                users_line = line if author == "user" else users_line
                op_line = op_line or line
            frame = unwound.callers.get(frame) if unwound else frame.f_back
        return _ModuleCall(None, "", users_line, op_line)

    def _line_of(self, frame: FrameType) -> Position:
        code = frame.f_code
        step = id(code), frame.f_lasti
        if not (known := self._lines.get(step)):
            known = self._lines[step] = Position(code.co_filename, frame.f_lineno), code
        return known[0]

    def _called(self, module: Any, caller: _ModuleCall) -> _ModuleCall:
        path = self._paths.get(id(module), caller.path)
        # A module without weights may be held by several others, as one activation is by all blocks.
        is_shared = id(module) in self._held_twice and not (module._parameters or module._modules)
        if is_shared and caller.module is not None:
            path = self._path_within(caller.module, module)
        return _ModuleCall(module, path, caller.users_line, caller.op_line)

    def _path_within(self, caller: Any, part: Any) -> str:
        """A module's path by way of the one that calls it, if that one holds it."""
        name = next((name for name, child in caller._modules.items() if child is part), None)
        if name is None or id(caller) not in self._paths:
            return self._paths[id(part)]
        return f"{self._paths[id(caller)]}.{name}".lstrip(".")


@cache
def _author_of(file: str) -> Literal["pytorch", "library", "user"]:
    if file.startswith((_TORCH, _READER)):
        return "pytorch"
    return "library" if is_installed(file) else "user"


def is_users(file: str) -> bool:
    """Whether code is the model's own, or a library's other than PyTorch."""
    return _author_of(file) != "pytorch"


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` made an error, rather than a mistake in the code."""
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    return bool(traceback and dis.opname[traceback.tb_frame.f_code.co_code[traceback.tb_lasti]] == "RAISE_VARARGS")


def gist(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    if not lines:
        return type(error).__name__
    line = lines[-1] if "TorchScript" in lines[0] else lines[0]
    return f"{type(error).__name__}: {line[:_LONGEST_MESSAGE].rstrip('. ')}"
