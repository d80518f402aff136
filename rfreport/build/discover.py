"""The networks that a list of paths stands for, and the report that each would write."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rfreport.errors import InputError
from rfreport.files import CONFIG_SUFFIXES, ZOOS, find_model, report_name
from rfreport.text import printable

Source = Path | str
INDEX_FILES = {"csv": "summary.csv", "html": "index.html", "pdf": "index.pdf"}


def find_sources(paths: Sequence[str | Path]) -> list[Source]:
    """Each path is a config, a model file, a shipped network's name, or a folder, searched at any depth for configs."""
    found: dict[Source, Source] = {}
    if not paths and not Path("configs").is_dir():
        raise InputError("there is no `configs` folder here; name a config or a folder, or run `rfreport init`")
    for given in map(str, paths or ["configs"]):
        if given.startswith(ZOOS):
            found[given] = given
        else:
            for path in _configs_in(Path(given)) if os.path.isdir(given) else [find_model(given)]:  # noqa: PTH112
                found.setdefault(path.parent.resolve() / path.name, path)
    return list(found.values())


def _configs_in(folder: Path) -> list[Path]:
    configs = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        configs += [Path(parent, name) for name in files if name[0] != "." and name.lower().endswith(CONFIG_SUFFIXES)]
    if not configs:
        raise InputError("this folder has no .yaml or .yml file; name a model file, or run `rfreport init`", folder)
    return sorted(configs)


def is_safe(name: str) -> bool:
    """Whether a name makes one plain folder inside the output folder."""
    plain = name == printable(name) and not set(name) & set("/\\") and Path(name).name == name
    return plain and name[:1] not in ("", ".") and name.lower() not in INDEX_FILES.values()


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
