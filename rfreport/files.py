"""Finding and opening the files that users name."""

from importlib.resources import files
from pathlib import Path

from rfreport.errors import InputError, Position
from rfreport.text import suggestion

CONFIG_SUFFIXES = (".yaml", ".yml")
ZOOS = ("torchvision:", "timm:")
_LFS_POINTER = b"version https://git-lfs"


def package_folder(name: str) -> Path:
    """The folder of the shipped `configs` or `templates`."""
    return Path(str(files(f"rfreport.{name}")))


def report_name(source: Path | str) -> str:
    """A file's stem, or the name after `torchvision:`."""
    return source.stem.removesuffix(".keras") if isinstance(source, Path) else source.partition(":")[2]


def find_model(reference: str, beside: Path | None = None, where: Position | None = None) -> Path:
    """Resolve a path, a neighbouring config's name or a shipped network's name, in that order."""
    path = beside.parent / reference if beside else Path(reference)
    try:
        if path.is_file():
            return path
        for suffix in CONFIG_SUFFIXES:
            neighbour = Path(f"{path}{suffix}")
            if neighbour.is_file() and not (beside and neighbour.samefile(beside)):
                return neighbour
        is_folder = path.is_dir()
    except OSError as error:
        raise InputError(f"cannot open `{reference}`: {error.strerror}; check the path", where) from None
    shipped = {config.stem: config for config in sorted(package_folder("configs").glob("*.yaml"))}
    if reference in shipped:
        return shipped[reference]
    if beside and reference == beside.stem:
        raise InputError(f"`{reference}` is this config itself, which goes in a circle; name another", where)
    if is_folder:
        raise InputError(f"`{path}` is a folder; name one config or model file", where)
    if path.suffix or path.name != reference:
        raise InputError(f"there is no file `{path}`; check the path", where)
    raise InputError(f"`{reference}` is neither a file nor a shipped network: {suggestion(reference, shipped)}", where)


def check_readable(path: Path, limit: int | None = None) -> None:
    """Refuse a file that is missing, empty, too large, or only a pointer to the real one."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(len(_LFS_POINTER))
    except OSError as error:
        raise InputError(f"cannot be opened: {error.strerror}; check the path and its permissions", path) from None
    if not size:
        raise InputError("the file is empty; it should describe a network", Position(str(path), 1, 1))
    if head == _LFS_POINTER:
        raise InputError("this is a Git LFS pointer, not the file itself; run `git lfs pull`", Position(str(path), 1))
    if limit is not None and size > limit:
        raise InputError(f"the file has {size:,} bytes, and the limit is {limit:,}; is it the right file?", path)


def read_bytes(path: Path, limit: int) -> bytes:
    check_readable(path, limit)
    return path.read_bytes()
