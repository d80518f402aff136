"""The output folder: whole files only, one build at a time, and a manifest of what is there."""

import csv
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

from rfreport.build.discover import INDEX_FILES, is_safe
from rfreport.build.stamps import Inputs, digest, digest_of, file_digest
from rfreport.text import unguarded

CSV_TABLES = ("layers", "conventions", "ports", "findings")
REPORT_FILES = {"csv": tuple(f"{table}.csv" for table in CSV_TABLES), "html": ("report.html",), "pdf": ("report.pdf",)}


class Output(TypedDict):
    """The files of one format."""

    content: str  # for the index: a stamp of what it shows
    style: str  # a stamp of what decided their looks; empty if they must be made again
    files: dict[str, str]  # digests by name


class Record(TypedDict):
    """All that a later build needs of a network, so that it does not load it again."""

    source: str
    program: str
    inputs: Inputs | None
    outputs: dict[str, Output]
    summary: str  # its own summary.csv
    entry: dict[str, Any] | None  # for the index
    errors: list[str]
    warnings: int


class Manifest(TypedDict):
    reports: dict[str, Record]
    index: dict[str, Output]


def _seal(manifest: Manifest) -> str:
    """Differs if the manifest was damaged, or written with other fields."""
    return digest_of([list(Record.__annotations__), manifest])


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / ".rfreport"

    def manifest(self) -> Manifest:
        """An empty one if it is missing or damaged, which only costs a full build."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((self._state / "manifest.json").read_bytes())
            if stored["digest"] == _seal(stored["manifest"]):
                manifest: Manifest = stored["manifest"]
                return manifest
        return Manifest(reports={}, index={})

    def save(self, manifest: Manifest) -> None:
        stored = {"digest": _seal(manifest), "manifest": manifest}
        self.write(self._state.name, {"manifest.json": json.dumps(stored, sort_keys=True).encode()})

    def listed(self) -> dict[str, list[str]]:
        """The lines of summary.csv by network. In a fresh clone this is the only trace of earlier builds."""
        try:
            header, *lines = (self.path / INDEX_FILES["csv"]).read_text(encoding="utf-8").splitlines()
            names = [unguarded(row[0]) if row else "" for row in csv.reader(lines)]
        except (OSError, ValueError, csv.Error):
            return {}
        listed: dict[str, list[str]] = {}
        for name, line in zip(names, lines) if header.startswith("network,input,output,") else ():
            if is_safe(name):
                listed.setdefault(name, [header]).append(line)
        return listed

    def holds(self, name: str, output: Output | None, style: str) -> bool:
        """Whether an output was made in this style, and is still there as written."""
        if output is None or output["style"] != style:
            return False
        return all(file_digest(self.path / name / file) == content for file, content in output["files"].items())

    @contextmanager
    def locked(self, on_wait: Callable[[], None]) -> Iterator[None]:
        from filelock import FileLock, Timeout

        staging = self._state / "staging"
        self._state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._state / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            staging.mkdir(exist_ok=True)
            self.write(self._state.name, {".gitignore": b"*\n"})
            yield
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            lock.release()

    def write(self, name: str, files: dict[str, bytes]) -> dict[str, str]:
        """Put files in a report's folder, each whole and none before all are on the disk. Returns their digests."""
        staging = self._state / "staging"
        for file, content in files.items():
            (staging / file).write_bytes(content)
        (self.path / name).mkdir(exist_ok=True)
        for file in files:
            (staging / file).replace(self.path / name / file)
        return {file: digest(content) for file, content in files.items()}

    def remove(self, name: str, forms: Iterable[str] = REPORT_FILES) -> None:
        """Remove a report's own files, and its folder if nothing else is in it."""
        folder = self.path / name
        if folder.is_dir():
            for file in (file for form in forms for file in REPORT_FILES[form]):
                (folder / file).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
