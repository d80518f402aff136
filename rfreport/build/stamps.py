"""What a report was made from, by content. A stale report is a wrong result, so no time stamp is trusted."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import rfreport
from rfreport.errors import InputError
from rfreport.files import find_model, package_folder


class Inputs(TypedDict):
    files: dict[str, str]  # digests by path
    lookups: list[tuple[str, str, str]]  # a name, the config that uses it, and the file that it led to


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of(value: object) -> str:
    return digest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return None


def _tree_digest(folder: Path, pattern: str) -> str:
    files = [folder] if folder.is_file() else sorted(folder.rglob(pattern))
    kept = [path for path in files if "__pycache__" not in path.parts and path.is_file()]
    return digest_of([(path.relative_to(folder).as_posix(), file_digest(path)) for path in kept])


def program_stamp() -> str:
    """The version, and the source too, which changes within a version in a checkout."""
    return digest_of([rfreport.__version__, _tree_digest(Path(rfreport.__file__).parent, "*.py")])


def style_stamps(templates: Path | None, paper: str) -> dict[str, str]:
    """For each format, all that decides how it looks."""
    looks = digest_of([_tree_digest(folder, "*") for folder in (package_folder("templates"), templates) if folder])
    return {"csv": "plain", "html": f"{looks} {paper}", "pdf": f"{looks} {paper}"}


def take(files: Iterable[Path], references: Iterable[tuple[str, Path | None]], read_at: int) -> Inputs | None:
    """Stamp files that were read after the time `read_at`; None if one has changed since."""
    digests = {}
    for path in files:
        content = file_digest(path)
        if content is None or path.stat().st_ctime_ns > read_at:
            return None
        digests[str(path.absolute())] = content
    besides = [(name, beside.absolute()) for name, beside in references if beside]
    return Inputs(files=digests, lookups=[(name, str(beside), _lookup(name, beside)) for name, beside in besides])


def _lookup(name: str, beside: Path) -> str:
    try:
        return str(find_model(name, beside))
    except InputError:
        return ""


def unchanged(inputs: Inputs | None, seen: dict[str, str | None]) -> bool:
    """`seen` keeps the digests of files that many configs extend."""
    if inputs is None:
        return False
    seen.update({path: file_digest(Path(path)) for path in inputs["files"] if path not in seen})
    same_files = all(seen[path] == content for path, content in inputs["files"].items())
    return same_files and all(_lookup(name, Path(beside)) == found for name, beside, found in inputs["lookups"])
