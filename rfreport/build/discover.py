"""The networks that a list of paths stands for, and the report that each would write."""

import os
from collections.abc import Sequence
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


def by_report(sources: list[Source]) -> dict[str, Source]:
    """Sources by the name of their report, in the order of the names."""
    named: dict[str, Source] = {}
    for source in sources:
        name, where = report_name(source), Path(source)
        if not is_safe(name):
            raise InputError(f"`{name}` cannot be the name of a report's folder; rename the file", where)
        # Names that differ only in case are one folder on macOS and Windows.
        if (other := named.setdefault(name.casefold(), source)) is not source:
            raise InputError(f"this and `{other}` would both write the report `{name}`; rename one of them", where)
    return {report_name(source): source for _, source in sorted(named.items())}
