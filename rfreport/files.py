"""Finding and opening the files that users name."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from pathlib import Path

from rfreport.errors import InputError, Position, UnavailableError
from rfreport.references import ZOOS
from rfreport.text import suggestion

CONFIG_SUFFIXES = (".yaml", ".yml")
_LFS_POINTER = b"version https://git-lfs"
_recordings: ContextVar[tuple[set[Path], ...]] = ContextVar("recordings", default=())


@contextmanager
def recording_reads() -> Iterator[set[Path]]:
    """Collect the files that the work inside depends on: those it read, and those it looked for in vain.

    `build` makes a report again when one of them changes or appears, and no command writes over one.
    """
    paths: set[Path] = set()
    token = _recordings.set((*_recordings.get(), paths))
    try:
        yield paths
    finally:
        _recordings.reset(token)


def note_read(path: Path) -> None:
    """To be called for each user's file that is opened without `check_readable` or `read_bytes`."""
    for paths in _recordings.get():
        paths.add(path.absolute())


def _is_file(path: Path) -> bool:
    note_read(path)
    return path.is_file()


def package_folder(name: str) -> Path:
    """The folder of the shipped `configs` or `templates`."""
    return Path(str(files(f"rfreport.{name}")))


@cache
def _shipped() -> dict[str, Path]:
    return {config.stem: config for config in sorted(package_folder("configs").glob("*.yaml"))}


def report_name(source: Path | str) -> str:
    """A file's stem, or the name after `torchvision:` or `model.py:`."""
    if isinstance(source, Path):
        return source.stem.removesuffix(".keras")
    return source.partition(":")[2] if source.startswith(ZOOS) else source.rpartition(":")[2]


def find_model(reference: str, beside: Path | None = None, where: Position | None = None) -> Path:
    """Resolve a path, a neighbouring config's name or a shipped network's name, in that order."""
    path = beside.parent / reference if beside else Path(reference)
    try:
        if _is_file(path):
            return path
        for suffix in CONFIG_SUFFIXES:
            neighbour = Path(f"{path}{suffix}")
            if _is_file(neighbour) and not (beside and neighbour.samefile(beside)):
                return neighbour
        is_folder = path.is_dir()
    except OSError as error:
        raise UnavailableError(f"cannot open `{reference}`: {error.strerror}; check the path", where) from None
    shipped = _shipped()
    if reference in shipped:
        return shipped[reference]
    if beside and reference == beside.stem:
        raise InputError(f"`{reference}` is this config itself, which goes in a circle; name another", where)
    if is_folder:
        raise InputError(f"`{path}` is a folder; name one config or model file", where)
    if path.suffix or path.name != reference:
        raise UnavailableError(f"there is no file `{path}`; check the path", where)
    raise InputError(f"`{reference}` is neither a file nor a shipped network: {suggestion(reference, shipped)}", where)


def check_readable(path: Path, limit: int | None = None) -> None:
    """Refuse a file that is missing, empty, too large, or only a pointer to the real one."""
    note_read(path)
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(len(_LFS_POINTER))
    except OSError as error:
        message = f"cannot be opened: {error.strerror}; check the path and its permissions"
        raise UnavailableError(message, path) from None
    if not size:
        raise InputError("the file is empty; it should describe a network", Position(str(path), 1, 1))
    if head == _LFS_POINTER:
        message = "this is a Git LFS pointer, not the file itself; run `git lfs pull`"
        raise UnavailableError(message, Position(str(path), 1))
    if limit is not None and size > limit:
        raise InputError(f"the file has {size:,} bytes, and the limit is {limit:,}; is it the right file?", path)


def read_bytes(path: Path, limit: int) -> bytes:
    check_readable(path, limit)
    return path.read_bytes()
