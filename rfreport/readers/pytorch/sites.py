"""Where in a model an op was called: in which module, and on which line of the user's code."""

import dis
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from traceback import walk_tb
from types import FrameType
from typing import Any

import torch

from rfreport.errors import Position
from rfreport.readers.pytorch.recording import CallSite

_MODULE_CALL = torch.nn.Module._call_impl.__code__
_TORCH = f"{Path(torch.__file__).parent}{os.sep}"
_READER = f"{Path(__file__).parent}{os.sep}"

# PyTorch's functions that read a size only to check what their layer's own rule covers.
_CHECKS_ONLY = ("batch_norm", "instance_norm", "group_norm")
_AROUND_A_TEST = ("TO_BOOL", "NOT_TAKEN", "EXTENDED_ARG")  # instructions of some versions of Python
_LONGEST_MESSAGE = 200


class SiteFinder:
    """Reads the call stack, which costs less than hooks would, and adds nothing to the module."""

    def __init__(self, paths: dict[int, str], outermost: FrameType) -> None:
        self._paths = paths  # of each module, by its id
        self._outermost = outermost  # the frame that calls the model

    def here(self) -> CallSite:
        return self._site(self._stack())

    def size_read(self, place: int | None) -> tuple[CallSite, list[int] | None]:
        """Who asks a tensor for its size, and which of its dimensions matter to them."""
        frame = next(frame for frame, _ in self._stack() if not frame.f_code.co_filename.startswith(_READER))
        code, site = frame.f_code, self.here()
        if not is_users(code.co_filename):
            if code.co_name in _CHECKS_ONLY:
                return site, []
            if code.co_name.startswith("adaptive_"):  # it keeps the lengths that are given as None
                size = frame.f_locals["output_size"]
                lengths = size if isinstance(size, list | tuple) else []
                return site, [place for place, length in enumerate(lengths, -len(lengths)) if length is None]
        site = site._replace(line=site.line or Position(code.co_filename, frame.f_lineno))
        return site, None if place is None else [place]

    def module_argument(self) -> Any:
        """What the innermost module was called with, if that is a single thing."""
        for frame, _ in self._stack():
            if frame.f_code is _MODULE_CALL and id((given := frame.f_locals)["self"]) in self._paths:
                return given["args"][0] if len(given["args"]) == 1 and not given["kwargs"] else None
        return None

    def asserted(self) -> bool | None:
        """If an `assert` statement asks for a tensor's truth, the answer that lets the code go on."""
        frame = next(frame for frame, _ in self._stack() if not frame.f_code.co_filename.startswith(_READER))
        ahead = (it for it in dis.get_instructions(frame.f_code) if it.offset >= frame.f_lasti)
        steps = list(islice((it for it in ahead if it.opname not in _AROUND_A_TEST), 2))
        if len(steps) < 2 or not steps[0].opname.startswith("POP_JUMP"):
            return None
        fails = steps[1].opname == "LOAD_ASSERTION_ERROR" or steps[1].argrepr == "AssertionError"
        return steps[0].opname.endswith("IF_TRUE") if fails else None

    def frames(self) -> list[FrameType]:
        return [frame for frame, _ in self._stack()]

    def of_error(self, error: BaseException) -> CallSite:
        return self._site(reversed(list(walk_tb(error.__traceback__))))

    def _stack(self) -> Iterator[tuple[FrameType, int]]:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self._outermost:
            yield frame, 0
            frame = frame.f_back

    def _site(self, frames: Iterable[tuple[FrameType, int]]) -> CallSite:
        """`frames` go from the innermost outward, each with its line, or with 0 for the one that it is on now."""
        module, line = None, None
        shared = None  # a module without weights may be held by several others, as one activation is by all blocks
        for frame, number in frames:
            code = frame.f_code
            if code is _MODULE_CALL:
                running = frame.f_locals["self"]
                if shared is not None:
                    module, shared = self._path_within(running, shared), None
                elif module is None:
                    module = self._paths.get(id(running))
                    shared = running if module and not running._parameters and not running._modules else None
            elif line is None and is_users(code.co_filename):
                line = Position(code.co_filename, number or frame.f_lineno)
            if line and module is not None and shared is None:
                break
        return CallSite(module or "", line)

    def _path_within(self, caller: Any, part: Any) -> str:
        """A module's path by way of the one that calls it, if that one holds it."""
        name = next((name for name, child in caller._modules.items() if child is part), None)
        if name is None or id(caller) not in self._paths:
            return self._paths[id(part)]
        return f"{self._paths[id(caller)]}.{name}".lstrip(".")


@cache
def is_users(file: str) -> bool:
    """Whether code is the model's own, or a library's other than PyTorch."""
    return not file.startswith((_TORCH, _READER))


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
