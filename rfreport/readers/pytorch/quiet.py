"""Running other people's code without letting it show."""

import logging
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import numpy as np
import torch

_STDOUT = 1


@contextmanager
def quiet() -> Iterator[None]:
    """No warnings, logs or printing, and no mark on the random numbers."""
    with warnings.catch_warnings(), _no_logs(), _no_stdout(), _same_random_numbers():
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
        try:
            with redirect_stdout(nowhere):
                yield
        finally:
            _flush_stdout()
            os.dup2(original, _STDOUT)
            os.close(original)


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
