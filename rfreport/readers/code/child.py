"""What runs in a model's own process: it makes the module, reads it, and answers until its pipe is closed."""

import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from msgspec.structs import asdict, replace

from rfreport.errors import InputError, Position, UnavailableError
from rfreport.libraries import is_installed
from rfreport.readers.code.importing import import_target
from rfreport.readers.code.past import PastTree
from rfreport.readers.code.watching import ReadWatcher
from rfreport.readers.model import Model
from rfreport.references import CodeReference
from rfreport.text import suggestion

_SLOW_TO_IMPORT = ("torch", "torchvision", "timm", "numpy", "rfreport")


class ModelOrder(NamedTuple):
    """The first message. Each later one is the name of a function of the Model, and its arguments."""

    reference: CodeReference
    args: dict[str, Any]
    past: PastTree | None
    read: Callable[[Any], Model]  # from a module


class Answer(NamedTuple):
    result: Any  # or the InputError to raise
    reads: set[Path]
    packages: set[str]  # on the old side of a diff: those imported from outside the revision
    slow_imports: list[str]


class RemoteFunction:
    """In the Model that is sent back, this stands for a function, which stays here."""


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    _detach()
    order: ModelOrder = pickle.load(requests)
    server = _ModelServer(order)
    work: Callable[[], Any] = server.open
    while True:
        answers.write(pickle.dumps(server.answer(work)))
        answers.flush()
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            return
        work = partial(getattr(server.model, function), *arguments)


def _detach() -> None:
    """No input, no output, and no life after the parent's."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", errors="replace", closefd=False)  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_without, args=(os.getppid(),), daemon=True).start()


def _exit_without(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


class _ModelServer:
    def __init__(self, order: ModelOrder) -> None:
        self.model: Model | None = None
        self._order = order
        self._watcher = ReadWatcher()

    def answer(self, work: Callable[[], Any]) -> Answer:
        before = set(sys.modules)
        try:
            result = work()
        except InputError as error:
            result = type(error)(error.message, error.where or self._order.reference.where)
        except BaseException as error:
            result = self._explained(error)
        slow = [
            name
            for name, module in list(sys.modules.items())
            if name not in before and name.partition(".")[0] in _SLOW_TO_IMPORT
            if is_installed(getattr(module, "__file__", None) or "")
        ]
        reads, self._watcher.reads = self._watcher.reads, set()
        packages, self._watcher.packages = self._watcher.packages, set()
        return Answer(result, reads, packages, slow)

    def open(self) -> Model:
        import numpy as np
        import torch

        from rfreport.readers.pytorch.devices import OnCpu

        torch.set_num_threads(1)  # a pool of threads does not survive a fork
        for seed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
            seed(0)  # a network that is drawn at random must still give the same CSVs each time
        self._watcher.start()
        reference = self._order.reference
        with OnCpu():
            module = self._made()
        if not isinstance(module, torch.nn.Module):
            remedy = "name a module's class, or a function that returns a module"
            raise InputError(f"`{reference}` gives a `{type(module).__name__}`, not a `torch.nn.Module`; {remedy}")
        self.model = self._order.read(module)
        return replace(self.model, **{key: RemoteFunction() for key, it in asdict(self.model).items() if callable(it)})

    def _made(self) -> Any:
        import torch

        named, reference = self._named(), self._order.reference
        if not isinstance(named, torch.nn.Module):
            return named(**self._order.args)
        if self._order.args:
            raise InputError(f"`{reference}` is a module that is already made; name its class, or remove the arguments")
        return named

    def _named(self) -> Any:
        reference = self._order.reference
        found: Any = import_target(reference, self._order.past, self._watcher)
        for name in reference.name.split("."):
            if not hasattr(found, name):
                known = [key for key, value in vars(found).items() if callable(value) and not key.startswith("_")]
                advice = suggestion(name, known, "name a module's class, or a function that returns a module")
                raise InputError(f"`{reference.target}` has no `{reference.name}`: {advice}")
            found = getattr(found, name)
        if not callable(found):
            raise InputError(f"`{reference}` is a `{type(found).__name__}`; name a module's class, or a function")
        return found

    def _explained(self, error: BaseException) -> InputError:
        """One line, at the innermost place in the user's own files."""
        reference, past = self._order.reference, self._order.past
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        own = [Position(file, line) for file, line in frames if not (file.startswith("<") or is_installed(file))]
        said = str(error).strip().partition("\n")[0][:300]
        remedy = "correct the code"
        if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
            own.append(Position(error.filename, error.lineno or 0))
            said = error.msg
        elif isinstance(error, SystemExit):
            said = f"the code exits with `{error.code}`"
            remedy = 'put what only a script does, such as parsing arguments, under `if __name__ == "__main__":`'
        elif isinstance(error, ImportError | OSError):
            remedy = "install or fetch what is missing"
            if past:
                remedy = f"{past.ref} has only what was committed: commit the file, or keep it outside the repository"
        elif isinstance(error, TypeError) and not own:
            remedy = "check `args` in the config, or `--arg`"
        # What is missing on this machine says nothing about the network.
        is_lacking = isinstance(error, ModuleNotFoundError | OSError | MemoryError) or not own
        kind = UnavailableError if is_lacking or "CUDA" in said or "NVIDIA" in said else InputError
        message = f"`{reference}` fails with {type(error).__name__}: {said.rstrip('.')}; {remedy}"
        return kind(message, own[-1] if own else reference.where)


def serve_on_standard_streams() -> None:
    serve(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
