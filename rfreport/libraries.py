"""What is installed, as opposed to the user's project. Nothing here imports a library."""

import hashlib
import os
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path

_INSTALLED = ("site-packages", "dist-packages")
_RECORDS = ("METADATA", "PKG-INFO", "RECORD")


@cache
def _library_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    folders += [site.getusersitepackages(), str(Path(__file__).parent)]
    return tuple(f"{spell(folder)}{os.sep}" for folder in folders for spell in (str, os.path.realpath))


def is_installed(path: str) -> bool:
    """Whether an absolute path is Python's, rfreport's or an installed package's. An editable install's is not."""
    folder = f"{path}{os.sep}"
    return any(f"{os.sep}{name}{os.sep}" in folder for name in _INSTALLED) or folder.startswith(_library_folders())


def environment_digest(search_path: list[str]) -> str:
    """Changes with Python, with any installed package, and with the folders that imports search.

    A package's list of files holds their hashes, so one that is installed again under the same version counts too.
    """
    digest = hashlib.sha256(repr([sys.version, sys.prefix, Path.cwd(), os.environ.get("PYTHONPATH")]).encode())
    for folder in map(Path, search_path):
        records = sorted(folder.glob("*.pth"))
        records += [package / name for package in sorted(folder.glob("*.*-info")) for name in _RECORDS]
        for record in records:
            with suppress(OSError):
                digest.update(record.read_bytes())
    return digest.hexdigest()[:32]
