"""A process for one model's code.

Code leaves its mark on a process: modules, registries, patched libraries, the current folder. So each model gets a
process of its own, and two configs or two revisions cannot get each other's code. On Linux that is a fork of this one,
which has imported PyTorch once for all of them.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from rfreport.errors import InputError, UnavailableError
from rfreport.files import note_read
from rfreport.readers.code.child import Answer, ModelOrder, serve

_MOST_IDLE = 4
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from rfreport.readers.code.child import serve_on_standard_streams; serve_on_standard_streams()"
)
_running: "weakref.WeakSet[ModelProcess]" = weakref.WeakSet()
_slow_imports: dict[str, None] = {}  # parts of libraries that earlier models needed, in their order


class ModelProcess:
    """It ends when it is no longer referred to."""

    def __init__(self, order: ModelOrder) -> None:
        self._order = order
        for generation in (1, 2):  # with PyTorch imported, a full collection takes longer than reading most models
            if len(_running) >= _MOST_IDLE:
                gc.collect(generation)
        self._requests, self._answers, kill = _forked() if _can_fork() else _spawned()
        self._end = weakref.finalize(self, _end, os.getpid(), kill, self._requests, self._answers)
        _running.add(self)

    def ask(self, message: Any) -> Any:
        reference = self._order.reference
        try:
            self._requests.write(pickle.dumps(message))
            self._requests.flush()
            answer: Answer = pickle.load(self._answers)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self._end()
            cause = "it crashed, called `os._exit` or ran out of memory"
            raise UnavailableError(f"`{reference}` ended its process: {cause}; try it alone", reference.where) from None
        except BaseException:  # the answer may still come, and would be taken for the next
            self._end()
            raise
        _slow_imports.update(dict.fromkeys(answer.slow_imports))
        for path in answer.reads:
            note_read(path)
        if self._order.past:
            self._order.past.refuse_leaks(answer.reads, answer.packages)
        if isinstance(answer.result, InputError):
            raise answer.result
        return answer.result


def _can_fork() -> bool:
    return sys.platform == "linux" and Path("/proc/self/fd").is_dir() and not sys.modules["torch"].cuda.is_initialized()


def _forked() -> tuple[IO[bytes], IO[bytes], Callable[[], None]]:
    (requests_out, requests_in), (answers_out, answers_in) = os.pipe(), os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in _slow_imports:
            with suppress(Exception):  # this only saves time
                import_module(name)
        _slow_imports.clear()
        pid = os.fork()
    if not pid:
        try:
            gc.freeze()  # the parent's garbage is not this process's to clean up
            gc.enable()  # the parent may have paused it
            _drop_pipes(but=(2, requests_out, answers_in))
            serve(os.fdopen(requests_out, "rb"), os.fdopen(answers_in, "wb"))
        finally:
            os._exit(0)
    os.close(requests_out)
    os.close(answers_in)

    def kill() -> None:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)

    return os.fdopen(requests_in, "wb"), os.fdopen(answers_out, "rb"), kill


def _drop_pipes(but: tuple[int, ...]) -> None:
    """A copy of the parent's end of a pipe would keep the other end, such as git, waiting for ever."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for link in list(Path("/proc/self/fd").iterdir()):
        if int(link.name) not in but and (link.is_fifo() or link.is_socket()):
            os.dup2(nowhere, int(link.name))  # not closed, since objects here still hold its number


def _spawned() -> tuple[IO[bytes], IO[bytes], Callable[[], None]]:
    command = [sys.executable, "-c", _BOOTSTRAP, *sys.path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdin and process.stdout

    def kill() -> None:
        process.kill()
        process.wait()

    return process.stdin, process.stdout, kill


def _end(parent: int, kill: Callable[[], None], *pipes: IO[bytes]) -> None:
    if os.getpid() == parent:
        for step in (kill, *(pipe.close for pipe in pipes)):
            with suppress(OSError):
                step()
