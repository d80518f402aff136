"""Files that git ignores, and that a revision's code may have as they are today.

Any ignored file could have been generated from an edited one, and would then hide the edit. Two kinds cannot: one that
states a version, and a compiled extension whose sources are as they were.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from rfreport.diff.repository import Repository

_VERSION_FILE = re.compile(r"_*((git|scm)_)?version_*(\.py|\.txt)?", re.IGNORECASE)
_EXTENSIONS = (".so", ".pyd")
_COMPILED_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".pyx", ".pxd", ".pxi", ".rs")


def harmless_files(repository: Repository, commit: str) -> Iterator[Path]:
    extensions = []
    for path in repository.ignored():
        if path.suffix == ".egg-info":  # where `importlib.metadata.version` looks
            yield from path.glob("PKG-INFO")
        elif _VERSION_FILE.fullmatch(path.name) and path.is_file():
            yield path
        elif path.suffix in _EXTENSIONS and path.is_file() and not _is_compiled_python(path):
            extensions.append(path)
    if extensions and not any(file.suffix in _COMPILED_SOURCES for file in repository.changed_since(commit)):
        yield from extensions


def _is_compiled_python(extension: Path) -> bool:
    """It would be imported in place of the revision's own module."""
    return extension.with_name(f"{extension.name.partition('.')[0]}.py").exists()
