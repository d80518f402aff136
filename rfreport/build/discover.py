"""The networks that a list of paths stands for, and the report that each would write."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from rfreport.errors import InputError, UnavailableError
from rfreport.files import CONFIG_SUFFIXES, find_model, report_name
from rfreport.output_names import is_safe
from rfreport.references import names_python_model
from rfreport.text import printable

Source = Path | str  # a file, or a name such as `timm:resnet18` or `model.py:Net`
OnError = Callable[[InputError], None]
DEFAULT_FOLDER = "configs"


def _raise(error: InputError) -> None:
    raise error


def find_sources(paths: Sequence[str | Path], on_unreadable: OnError = _raise) -> list[Source]:
    """Each path is a config, a model file, a shipped network's name, or a folder, searched at any depth for configs."""
    if not paths and not Path(DEFAULT_FOLDER).is_dir():
        raise InputError("there is no `configs` folder here; name a config or a folder, or run `rfreport init`")
    found: dict[Source, Source] = {}
    for typed in paths or [DEFAULT_FOLDER]:
        given = str(typed)
        if isinstance(typed, str) and names_python_model(given):
            found[given] = typed
            continue
        files = _configs_in(Path(given), on_unreadable) if os.path.isdir(given) else [find_model(given)]  # noqa: PTH112
        for path in files:
            found.setdefault(path.parent.resolve() / path.name, path)
    return list(found.values())


def _configs_in(folder: Path, on_unreadable: OnError) -> list[Path]:
    errors: list[InputError] = []
    configs = sorted(path for path in files_in(folder, errors.append) if path.suffix.lower() in CONFIG_SUFFIXES)
    for error in errors:
        on_unreadable(error)
    if not configs and not errors:
        raise InputError("this folder has no .yaml or .yml file; name a model file, or run `rfreport init`", folder)
    return configs


def files_in(top: Path, on_unreadable: OnError) -> Iterator[Path]:
    """At any depth, but for hidden ones. Links are followed last, and each folder is entered once."""
    pending, entered = deque([top]), set[str]()
    while pending:
        folder = pending.popleft()
        if (real := os.path.realpath(folder)) in entered:
            continue
        entered.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            message = f"this folder cannot be searched: {error.strerror}; check it and its permissions"
            on_unreadable(UnavailableError(message, folder))
            continue
        for entry in entries:
            path = folder / entry.name
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.appendleft(path)
            elif entry.is_symlink() and _may_be_folder(path):
                pending.append(path)
            else:
                yield path


def _may_be_folder(link: Path) -> bool:
    if os.path.exists(link):  # noqa: PTH110
        return link.is_dir()
    return not link.suffix


def by_report(sources: Iterable[Source]) -> tuple[dict[str, Source], dict[str, InputError]]:
    """Sources by the name of their report, in the order of the names; and the names that cannot be used."""
    alike: dict[str, list[Source]] = {}
    for source in sources:  # names that differ only in case are one folder on macOS and Windows
        alike.setdefault(report_name(source).casefold(), []).append(source)
    named: dict[str, Source] = {}
    refused: dict[str, InputError] = {}
    for _, (first, *others) in sorted(alike.items()):
        name = report_name(first)
        if others:
            message = f"this and `{others[0]}` would both write the report `{name}`; rename one of them"
            refused |= dict.fromkeys(map(report_name, (first, *others)), InputError(message, Path(first)))
        elif is_safe(name):
            named[name] = first
        else:
            message = f"`{name}` cannot be the name of a report's folder; rename the file"
            refused[printable(name)] = InputError(message, Path(first))
    return named, refused
