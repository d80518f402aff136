"""Running a git revision's code, and making sure that none of today's takes its place.

The whole revision is copied to a scratch folder. The current folder, the search path and each import that leads into
the work tree are turned to that copy. Whatever still reaches the work tree is refused, since it could hide an edit.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from rfreport.errors import InputError
from rfreport.libraries import is_installed

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class PastTree(NamedTuple):
    ref: str
    root: Path  # of the work tree
    scratch: Path  # stands for the file system's root

    @property
    def copy(self) -> Path:
        return self.scratch.joinpath(*self.root.parts[1:])

    def is_todays(self, path: str) -> bool:
        real = os.path.realpath(path)
        return Path(real).is_relative_to(self.root) and not (is_installed(real) or self._is_aside(Path(real)))

    def _is_aside(self, path: Path) -> bool:
        """The scratch folder may lie in the work tree, and git keeps the revision's LFS files there."""
        return path.is_relative_to(self.scratch) or ".git" in path.relative_to(self.root).parts

    def is_copied(self, path: str) -> bool:
        return Path(path).absolute().is_relative_to(self.scratch)

    def then(self, path: str) -> str:
        """The copy of a path in the work tree; any other path as it is."""
        if not self.is_todays(path):
            return path
        return str(self.copy / Path(os.path.realpath(path)).relative_to(self.root))

    def refuse_leaks(self, reads: Iterable[Path], imported: Iterable[str]) -> None:
        """`reads` are the files that the code read or looked for, and `imported` the packages from elsewhere."""
        for path in sorted(reads):
            if self.is_todays(str(path)):
                raise self._refusal(f"reads `{path}` as it is today; find that file from `__file__`")
            if path.is_relative_to(self.scratch) and not path.is_relative_to(self.copy) and not path.exists():
                outside = Path(self.root.anchor) / path.relative_to(self.scratch)
                if outside.exists():
                    raise self._refusal(f"needs `{outside}`, which git has no history of; name it by its absolute path")
        if imported and (copies := self._own_packages().intersection(imported)):
            remedy = "install the project from this work tree, with `pip install --editable`"
            raise self._refusal(f"imports an installed copy of `{min(copies)}`, not that revision's; {remedy}")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"cannot compare with {self.ref}: its code {cause}")

    def _own_packages(self) -> set[str]:
        """The names under which a copy of this project may be installed."""
        names: set[str] = set()
        for project in {file.parent for name in _PROJECT_FILES for file in self.copy.rglob(name)}:
            for folder in (project, project / "src"):
                names.update(file.parent.name for file in folder.glob("*/__init__.py"))
            names.update(path.stem for path in project.glob("src/*"))
        for package in distributions():
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            url = urlparse(origin.get("url", ""))
            is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
            if is_copy and url.scheme == "file" and self.is_todays(url2pathname(url.path)):
                names.update(file.parts[0].removesuffix(".py") for file in package.files or ())
        return names


_open: ContextVar[tuple[PastTree, Callable[[], None]] | None] = ContextVar("past", default=None)


@contextmanager
def reading_past(tree: PastTree, fetch_all: Callable[[], None]) -> Iterator[None]:
    """Within this, code that is named from the tree's scratch folder is the revision's."""
    token = _open.set((tree, fetch_all))
    try:
        yield
    finally:
        _open.reset(token)


def past_tree_of(folder: Path) -> PastTree | None:
    """The revision that a folder is a copy from, with all its files in place; None for one of today's."""
    if opened := _open.get():
        tree, fetch_all = opened
        if folder.absolute().is_relative_to(tree.scratch):
            fetch_all()
            return tree
    return None
