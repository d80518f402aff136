"""Writing a file that the user names: whole, and never over an input, a config or a model."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rfreport import limits
from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES
from rfreport.readers.formats import MODEL_SUFFIXES

# These may lead to a plain file, which the shell has opened and which must not be swapped for another.
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")
_KERAS_KEY = re.compile(rb'"class_name"\s*:')


def save(path: Path, content: bytes, inputs: Iterable[Path], replace_config: bool = False) -> None:
    """`inputs` are the files that the content was made from, as `files.recording_reads` collects them."""
    with _explained(path):
        if path.is_file():
            _refuse_loss(path, inputs, replace_config)
        if _DESCRIPTOR.fullmatch(path.absolute().as_posix()) or (path.exists() and not path.is_file()):
            with path.open("ab") as stream:
                stream.write(content)
        else:
            _put_whole(Path(os.path.realpath(path)), content)  # a link stays a link


def create(path: Path, content: bytes) -> bool:
    """Write a file unless something has its name. Returns whether it was written."""
    if os.path.lexists(path):
        return False
    with _explained(path):
        _put_whole(path, content)
    return True


def _refuse_loss(path: Path, inputs: Iterable[Path], replace_config: bool) -> None:
    if any(os.path.isfile(file) and path.samefile(file) for file in inputs):  # noqa: PTH113
        raise InputError("this file is one of the inputs; give another to write to", path)
    suffixes = {path.suffix.lower(), path.resolve().suffix.lower()}
    if suffixes.intersection(CONFIG_SUFFIXES) and not replace_config:
        raise InputError("this file is a config; give another to write to", path)
    if any(_is_model(path, suffix) for suffix in suffixes):
        raise InputError("this file is a model; give another to write to", path)
    if not os.access(path, os.W_OK):
        raise InputError("this file is read-only; give another to write to", path)


def _is_model(path: Path, suffix: str) -> bool:
    if suffix == ".json":  # a Keras model, or only an earlier diff
        with path.open("rb") as file:
            return _KERAS_KEY.search(file.read(limits.TEXT_MODEL_BYTES)) is not None
    return suffix in (*MODEL_SUFFIXES, ".py")


def _put_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".rfreport-") as folder:
        staged = Path(folder, "new")
        staged.write_bytes(content)
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = "free some space, check the permissions, or choose another place"
        raise InputError(f"cannot be written: {error.strerror}; {remedy}", path) from None
