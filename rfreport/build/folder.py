"""The output folder. All writing and removing goes through here: whole files, rfreport's own, one build at a time."""

import csv
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from rfreport.build.digests import file_digest
from rfreport.build.marks import is_edited, looks_ours
from rfreport.errors import InputError
from rfreport.output_names import ATTRIBUTES_FILE, CACHE_FOLDER, SOURCE_FILE, SUMMARY, is_safe
from rfreport.text import unguarded

CACHE_FILE = "cache.json"
MERGE_RULE = f"/{SUMMARY} merge=union".encode()


def not_ours(path: Path) -> InputError:
    return InputError("rfreport did not write this, and leaves it alone; move it, or choose a folder with -o", path)


class _FirstManifest(NamedTuple):
    """The cache of version 0.1.0, which wrote no source files, and no marks in pages that may have any template."""

    sources: dict[str, str]  # by report
    digests: dict[tuple[str, str], str]  # by report and file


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
        if os.path.islink(path) or not os.path.isfile(path):  # noqa: PTH113, PTH114
            return False
        if file == SUMMARY and self._has_users_summary:
            return False
        if file == SOURCE_FILE or looks_ours(path):
            return True
        written = self._first_manifest.digests.get((name, file))
        return written is not None and written == file_digest(path)

    @cached_property
    def _has_users_summary(self) -> bool:
        """One that was saved from `show` has the heading too, but lists no report that is here."""
        path, attributes = self.path / SUMMARY, self.path / ATTRIBUTES_FILE
        if not looks_ours(path) or (attributes.is_file() and MERGE_RULE in attributes.read_bytes()):
            return False
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()[1:]
        with suppress(csv.Error):
            return {unguarded(cells[0]) for cells in csv.reader(lines) if cells}.isdisjoint(self.subfolders())
        return True

    def is_taken(self, name: str, file: str) -> bool:
        """Whether something of the user's has this name."""
        return os.path.lexists(self.path / name / file) and not self.has(name, file)

    def holds(self, name: str, file: str, table: bytes) -> bool:
        """Whether a table is there with this content. git may have given it Windows line ends."""
        return self.has(name, file) and (self.path / name / file).read_bytes().replace(b"\r\n", b"\n") == table

    def first_version_sources(self) -> dict[str, str]:
        """The absolute paths that version 0.1.0 last built from, by report."""
        return self._first_manifest.sources

    @cached_property
    def _first_manifest(self) -> _FirstManifest:
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            manifest = json.loads((self._state / "manifest.json").read_bytes())["manifest"]
            found = _FirstManifest({name: str(it["source"]) for name, it in manifest["reports"].items()}, {})
            outputs = {name: it["outputs"] for name, it in manifest["reports"].items()} | {"": manifest["index"]}
            for name, forms in outputs.items():
                for form in forms.values():
                    found.digests.update({(name, file): digest for file, digest in form["files"].items()})
            return found
        return _FirstManifest({}, {})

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

    def keep_edits(self, name: str, file: str) -> Path | None:
        """Copy an HTML page of ours that someone has edited to a name that no build touches. Returns the copy."""
        path = self.path / name / file
        if path.suffix != ".html" or not self.has(name, file) or not is_edited(page := path.read_bytes()):
            return None
        copies = (path.with_suffix(f".edited-{number}.html") for number in count(1))
        copy = next(it for it in copies if not os.path.lexists(it))
        self._put(copy.parent, {copy.name: page})
        return copy

    def add_merge_rule(self) -> None:
        """The file is the user's to edit from then on."""
        if self.has("", SUMMARY) and not os.path.lexists(self.path / ATTRIBUTES_FILE):
            self._put(self.path, {ATTRIBUTES_FILE: b"# Two branches may each add a network's rows.\n%s\n" % MERGE_RULE})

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
