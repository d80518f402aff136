"""Digests of content. A stale report is a wrong result, so no time stamp is taken to show that a file is unchanged."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

from rfreport import version
from rfreport.files import package_folder

FileDigests = dict[str, str | None]  # by absolute path; None where there is no file to read


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str | None:
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None


def _listing_digest(folder: str) -> str | None:
    """For code that lists a folder, as to import all that is in it."""
    try:
        return digest_of(sorted(path.name for path in Path(folder).iterdir() if path.name != "__pycache__"))
    except (OSError, ValueError):
        return None


def _tree_digest(folder: Path, pattern: str) -> str:
    files = [folder] if folder.is_file() else sorted(folder.rglob(pattern))
    kept = [path for path in files if "__pycache__" not in path.parts and path.is_file()]
    return digest_of([(path.relative_to(folder).as_posix(), file_digest(path)) for path in kept])


def program_digest() -> str:
    """The version, and the source too, which changes within a version in a checkout."""
    source = _tree_digest(Path(version.__file__).parent, "*.py")
    return digest_of([version.__version__, str(package_folder("configs")), source])


def style_digest(templates: Path | None, paper: str) -> str:
    """How pages look, but for the files that a stylesheet refers to: those are recorded as they are read."""
    folders = [folder for folder in (package_folder("templates"), templates) if folder]
    return digest_of([paper, [(str(folder.absolute()), _tree_digest(folder, "*")) for folder in folders]])


class InputHasher:
    """Hashes each input once in a build, however many reports are made from it."""

    def __init__(self) -> None:
        self._started = time.time_ns()
        self._known: FileDigests = {}

    def digest(self, path: str) -> str | None:
        if path not in self._known:
            self._known[path] = file_digest(Path(path)) or _listing_digest(path)
        return self._known[path]

    def unchanged(self, digests: FileDigests | None) -> bool:
        return digests is not None and all(self.digest(path) == content for path, content in digests.items())

    def as_read(self, paths: Iterable[Path]) -> FileDigests | None:
        """None if one of the files has changed during this build, so that what was read of it is not known."""
        digests: FileDigests = {}
        for path in paths:
            digests[str(path)] = self.digest(str(path))
            if os.path.isfile(path) and path.stat().st_ctime_ns > self._started:  # noqa: PTH113
                return None
        return digests
