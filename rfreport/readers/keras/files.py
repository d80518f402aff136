"""The description inside a `.keras` archive, an HDF5 file or a JSON file."""

import json
import re
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

from rfreport import limits
from rfreport.errors import InputError, Position
from rfreport.files import check_readable, read_bytes

_ZIP, _HDF5 = b"PK", b"\x89H"
_HDF5_SECONDS = 20
_SAVE_AGAIN = "copy it again, or save it with `model.save`"


def read(path: Path) -> Any:
    """By content, not by name: Keras 2 wrote HDF5 to files named `.keras`."""
    check_readable(path)
    with path.open("rb") as file:
        start = file.read(2)
    is_text = start not in (_ZIP, _HDF5)
    if is_text and path.suffix.lower() != ".json":
        raise InputError(f"this is neither a Keras archive nor an HDF5 file; {_SAVE_AGAIN}", path)
    content = read_bytes(path, limits.TEXT_MODEL_BYTES) if is_text else (_unzip if start == _ZIP else _attribute)(path)
    if len(content) > limits.TEXT_MODEL_BYTES:
        raise InputError(f"its description has over {limits.TEXT_MODEL_BYTES:,} bytes, which is the limit", path)
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        where = Position(str(path), error.lineno, error.colno) if is_text else path
        raise InputError(
            f"not valid JSON: {error.msg}; check that the file is whole, and holds only the JSON", where
        ) from None
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not text; save the file as UTF-8", path) from None
    except (RecursionError, ValueError):
        raise InputError(
            "its JSON is nested too deeply, or has too long a number; is it the right file?", path
        ) from None


def keras_version(path: Path) -> tuple[int, ...] | None:
    """The major and minor version that saved an archive. Other files do not say."""
    try:
        written = re.search(rb'"keras_version": *"(\d{1,3})\.(\d{1,3})', _unzip(path, "metadata.json"))
    except InputError:
        return None
    return tuple(map(int, written.groups())) if written else None


def _unzip(path: Path, name: str = "config.json") -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            member = archive.getinfo(name)
            # The other methods unpack without a bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("Keras does not compress it this way")
            with archive.open(member) as file:
                return file.read(limits.TEXT_MODEL_BYTES + 1)
    except KeyError:
        raise InputError(f"this archive has no `{name}`, so it is no Keras model; use `model.save`", path) from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"the archive is cut short or damaged ({error}); {_SAVE_AGAIN}", path) from None


def _attribute(path: Path) -> bytes:
    command = [sys.executable, "-P", str(Path(__file__).with_name("hdf5.py")), str(path)]
    try:
        content = subprocess.run(command, capture_output=True, check=True, timeout=_HDF5_SECONDS).stdout
    except subprocess.TimeoutExpired:
        raise InputError(f"the HDF5 file was not read in {_HDF5_SECONDS} seconds; {_SAVE_AGAIN}", path) from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashes HDF5's library"
        raise InputError(f"the HDF5 file is cut short or damaged ({cause}); {_SAVE_AGAIN}", path) from None
    if not content:
        remedy = "save the whole model with `model.save`, or its description with `model.to_json`"
        raise InputError(f"this HDF5 file holds no model, at most its weights; {remedy}", path)
    return content
