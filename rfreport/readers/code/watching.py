"""Notes what a model's code reads. It changes the process for good, so it is only for a model's own."""

import os
import sys
import sysconfig
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from stat import S_ISDIR
from types import FrameType
from typing import Any

from rfreport.libraries import is_installed

_NOT_FILES = ("/dev/", "/proc/", "/sys/")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class ReadWatcher:
    """Collects the files that are opened, and those that the project's code tests for or lists."""

    def __init__(self) -> None:
        self.reads: set[Path] = set()
        self.packages: set[str] = set()  # on the old side of a diff: those imported from outside the revision
        self._written: set[str] = set()

    def start(self) -> None:
        sys.addaudithook(self._on_event)
        os.stat = self._watched(os.stat)  # Python has no audit event for this, on which `exists` rests

    def note(self, path: Any) -> None:
        if (file := _absolute(path)) and file not in self._written and not is_installed(file):
            self.reads.add(Path(file))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if flags & (os.O_TRUNC | os.O_EXCL):  # what it reads back later is its own
                self._written.add(_absolute(path) or "")
            elif not flags & os.O_WRONLY:
                self.note(path)
        elif event in ("os.listdir", "os.scandir") and _is_projects(sys._getframe(1)):
            self.note(arguments[0] or ".")
        elif event == "ctypes.dlopen" and os.sep in str(arguments[0]):
            self.note(arguments[0])

    def _watched(self, stat: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
        @wraps(stat)
        def watched(path: Any, **options: Any) -> os.stat_result:
            is_folder = False
            try:
                result = stat(path, **options)
                is_folder = S_ISDIR(result.st_mode)
                return result
            finally:
                if not is_folder and _is_projects(sys._getframe(1)):
                    self.note(path)

        for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if stat in supporting:
                supporting.add(watched)
        return watched


def _absolute(path: Any) -> str | None:
    """None for a descriptor or a device. A `..` after a link leads to the parent of the link's target."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    file = os.fsdecode(path)
    file = os.path.realpath(file) if ".." in file else os.path.abspath(file)  # noqa: PTH100
    return None if file.startswith(_NOT_FILES) else file


def _is_projects(frame: FrameType | None) -> bool:
    """Whether the project's code made a call, by itself or through the standard library, but not by an import."""
    while frame:
        file = frame.f_code.co_filename
        if frame.f_globals.get("__name__", "").startswith(("importlib._bootstrap", "importlib.metadata", "_frozen")):
            return False
        if not file.startswith(("<frozen", _STANDARD_LIBRARY)) or "site-packages" in file:
            return not is_installed(file)
        frame = frame.f_back
    return False
