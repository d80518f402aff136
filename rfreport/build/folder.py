"""The output folder. All writing and removing goes through here: whole files, rfreport's own, one build at a time."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from rfreport.build.digests import file_digest
from rfreport.build.marks import looks_ours
from rfreport.build.names import CACHE_FOLDER, SOURCE_FILE, is_safe
from rfreport.errors import InputError

CACHE_FILE = "cache.json"


def not_ours(path: Path) -> InputError:
    return InputError("rfreport did not write this, and leaves it alone; move it, or choose a folder with -o", path)


class OutputFolder:
    """A file is given by its report's name, which is empty for the index, and its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / CACHE_FOLDER
        self._staging = self._state / "staging"

    def subfolders(self) -> list[str]:
        if not self.path.is_dir():
            return []
        entries = os.scandir(self.path)
        return sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False) and is_safe(entry.name))

    def has(self, name: str, file: str) -> bool:
        """Whether the file is there, and is rfreport's."""
        path = self.path / name / file
        if file == SOURCE_FILE or looks_ours(path):
            return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113
        written = self._first_manifest.get("reports", {}).get(name, {}).get("outputs", {})
        if not name:
            written = self._first_manifest.get("index", {})
        digests = [output["files"][file] for output in written.values() if file in output["files"]]
        return bool(digests) and not path.is_symlink() and file_digest(path) in digests

    def is_taken(self, name: str, file: str) -> bool:
        """Whether something of the user's has this name."""
        return os.path.lexists(self.path / name / file) and not self.has(name, file)

    def holds(self, name: str, file: str, table: bytes) -> bool:
        """Whether a table is there with this content. git may have given it Windows line ends."""
        return self.has(name, file) and (self.path / name / file).read_bytes().replace(b"\r\n", b"\n") == table

    def first_version_sources(self) -> dict[str, str]:
        """The absolute paths that version 0.1.0 last built from, by report."""
        return {name: report["source"] for name, report in self._first_manifest.get("reports", {}).items()}

    @cached_property
    def _first_manifest(self) -> dict[str, Any]:
        """Version 0.1.0 wrote no source files, and its pages may have any template. This is all that it left."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            manifest = json.loads((self._state / "manifest.json").read_bytes())["manifest"]
            return {part: dict(manifest[part]) for part in ("reports", "index")}
        return {}

    def read_cache(self) -> bytes:
        with suppress(OSError):
            return (self._state / CACHE_FILE).read_bytes()
        return b""

    def write_cache(self, content: bytes) -> None:
        self._put(self._state, {CACHE_FILE: content})

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[bool]:
        """Needed for writing. Gives whether another build had to be waited for."""
        from filelock import FileLock, Timeout

        if self._state.is_symlink():
            raise not_ours(self._state)
        self._state.mkdir(parents=True, exist_ok=True)
        lock, waited = FileLock(self._state / "lock"), False
        try:
            lock.acquire(timeout=0)
        except Timeout:
            on_wait()
            lock.acquire()
            waited = True
        try:
            self._staging.mkdir(exist_ok=True)
            self._put(self._state, {".gitignore": b"*\n"})
            yield waited
        finally:
            shutil.rmtree(self._staging, ignore_errors=True)
            lock.release()

    def write(self, name: str, files: dict[str, bytes]) -> list[str]:
        """Put files in place, in their order. Returns those that were left out because their names are taken."""
        taken = [file for file in files if self.is_taken(name, file)]
        self._put(self.path / name, {file: content for file, content in files.items() if file not in taken})
        return taken

    def create(self, file: str, content: bytes) -> None:
        """Write a file that is the user's to edit from then on."""
        if not os.path.lexists(self.path / file):
            self._put(self.path, {file: content})

    def _put(self, folder: Path, files: dict[str, bytes]) -> None:
        """Each file is whole, and none is in place before all are on the disk."""
        for file, content in files.items():
            (self._staging / file).write_bytes(content)
        folder.mkdir(exist_ok=True)
        for file in files:
            (self._staging / file).replace(folder / file)

    def remove(self, name: str, files: tuple[str, ...]) -> list[str]:
        """Remove those of the files that are rfreport's, and a report's folder once it is empty. Returns them."""
        removed = [file for file in files if self.has(name, file)]
        for file in removed:
            (self.path / name / file).unlink()
        if name and removed:
            with suppress(OSError):
                (self.path / name).rmdir()
        return removed
