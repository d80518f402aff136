"""Running other people's code without letting it show."""

import io
import logging
import os
import random
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO, Any

import numpy as np
import torch

_STDOUT = 1
# What a pass changes belongs to the process. Two that overlapped would each put back what the other had set.
_one_at_a_time = threading.RLock()


def _unlock_in_child() -> None:
    global _one_at_a_time
    _one_at_a_time = threading.RLock()  # the thread that held it does not exist here


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


@contextmanager
def quiet() -> Iterator[None]:
    """No warnings, logs or printing, and no mark on the random numbers."""
    with _one_at_a_time, warnings.catch_warnings(), _no_logs(), _no_stdout(), _same_random_numbers():
        warnings.simplefilter("ignore")
        yield


@contextmanager
def _no_logs() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(level)


@contextmanager
def _no_stdout() -> Iterator[None]:
    """The descriptor is closed off too, since C++, TorchScript and log handlers do not go through `sys.stdout`."""
    _flush_stdout()
    with open(os.devnull, "w", encoding="utf-8") as nowhere:  # noqa: PTH123
        original = os.dup(_STDOUT)
        os.dup2(nowhere.fileno(), _STDOUT)
        muted = _MutedOutput(sys.stdout, nowhere)
        try:
            with redirect_stdout(muted):
                yield
        finally:
            _flush_stdout()
            os.dup2(original, _STDOUT)
            os.close(original)
            muted.unmute()


class _MutedOutput:
    """Drops what this thread writes, and holds back what others do. Whoever keeps it has the real stream afterwards."""

    def __init__(self, real: IO[str] | None, nowhere: IO[str]) -> None:
        self._real = real or io.StringIO()
        self._target = nowhere
        self._thread = threading.get_ident()
        self._held: list[str] = []
        self._lock = threading.Lock()

    def write(self, text: str) -> int:
        with self._lock:
            if self._target is self._real:
                return self._real.write(text)
            if threading.get_ident() != self._thread:
                self._held.append(text)
            return len(text)

    def flush(self) -> None:
        if self._target is self._real:
            self._real.flush()

    def unmute(self) -> None:
        with self._lock:
            self._target = self._real
            if self._held:
                self._real.write("".join(self._held))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


def _flush_stdout() -> None:
    if sys.__stdout__:
        sys.__stdout__.flush()


@contextmanager
def _same_random_numbers() -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices=devices):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
