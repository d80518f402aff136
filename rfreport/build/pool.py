"""Runs jobs in worker processes, or in this one where a pool would not pay."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Protocol, TypeVar

T = TypeVar("T")


class Runner(Protocol):
    def __call__(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]: ...


@contextmanager
def workers(count: int) -> Iterator[Runner]:
    """A function from tasks to their results, in the order that they finish."""
    if count < 2:
        yield lambda tasks: (task() for task in tasks)
        return

    def run(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        waiting, running = iter(tasks), set[Future[T]]()
        # Only a few at a time, so that memory does not grow with the number of networks.
        while running := running | {pool.submit(task) for task in islice(waiting, 2 * count - len(running))}:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)

    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, initializer=_start_worker, initargs=gc.get_threshold()[:1]) as pool:
        try:
            yield run
        finally:
            # Workers hold no files, and ending them spares both a wait and a slow interpreter shutdown.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()


def _start_worker(gc_threshold: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.set_threshold(gc_threshold)


def _exit_with_parent() -> None:
    """An orphan would wait for work forever, and keep the folder's lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
