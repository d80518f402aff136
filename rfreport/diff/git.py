"""A path as it was in a git revision, copied to a scratch folder. The work tree and the index are only read."""

import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rfreport.config.source import Map, load
from rfreport.config.words import plain_word
from rfreport.diff.generated import harmless_files
from rfreport.diff.repository import FOLDER_MODE, LINK_MODE, SUBMODULE_MODE, Repository, TreeEntry
from rfreport.errors import InputError, Position
from rfreport.files import CONFIG_SUFFIXES
from rfreport.output_names import FINDINGS_FILE, LAYERS_FILE, SUMMARY, VARIANTS_FILE
from rfreport.readers.code.past import PastTree, reading_past

_NAMING_KEYS = ("extends", "model", "baseline")
_TABLES = (LAYERS_FILE, FINDINGS_FILE, SUMMARY, VARIANTS_FILE)
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})")
_MOST_LINKS = 40  # in a row, as on Linux


@contextmanager
def revision(ref: str, path: Path) -> Iterator["Revision"]:
    """`ref` is one of the repository that the command is run in, if `path` lies in that or in a submodule of it."""
    repositories = [Repository.around(path)]
    while not Path.cwd().is_relative_to(repositories[-1].root) and (outer := repositories[-1].superproject()):
        repositories.append(outer)
    if not Path.cwd().is_relative_to(repositories[-1].root):
        del repositories[1:]
    for repository in reversed(repositories):  # a name that only the submodule knows is its own
        if commit := repository.commit(ref):
            with ExitStack() as cleanup:
                scratch = cleanup.enter_context(TemporaryDirectory(prefix="rfreport-"))
                past = Revision(ref, repository, commit, Path(scratch).resolve(), cleanup)
                with reading_past(PastTree(ref, repository.root, Path(scratch).resolve()), cache(past.fetch_all)):
                    yield past
            return
    remedy = "check the name; in a shallow clone fetch it first, and in a new repository commit first"
    raise InputError(f"git knows no revision `{ref}`; {remedy}")


class _PastFolder(NamedTuple):
    repository: Repository
    entries: dict[str, TreeEntry]


class Revision:
    """The file system as it would be with the revision checked out, submodules included.

    What lies outside the repository has no history, so both sides read today's. Files are copied as they are asked for.
    """

    def __init__(self, ref: str, repository: Repository, commit: str, scratch: Path, cleanup: ExitStack) -> None:
        self.ref = ref
        self._root = repository.root
        self._renames = cache(partial(repository.renames, commit))
        self._scratch = scratch
        self._cleanup = cleanup
        self._folders: dict[Path, _PastFolder] = {}
        self._fetched: set[Path] = set()
        self._commits: dict[Repository, str] = {}
        self._add_tree(repository, commit)

    def fetch(self, path: Path) -> Path | None:
        """The copy of an absolute path, beside all that it needs; None if the revision has nothing there to read."""
        pending = [path, *self._networks_in(path, set())]
        if path / LAYERS_FILE in pending:
            pending.append(path.parent / SUMMARY)
        found = any([self.fetch_file(file) for file in pending])  # noqa: C419 - all are to be fetched
        return self._mirrored(path) if found else None

    def fetch_all(self) -> None:
        """Copy every file, submodules included: code may read any of them, in ways that cannot be seen."""
        pending = [self._root]
        while pending:
            folder = pending.pop()
            self._resolve(folder)
            for name, entry in self._folders[folder].entries.items():
                if entry.mode == LINK_MODE:
                    self._fetch_link(folder / name)
                elif self._is_folder(folder / name):
                    pending += [folder / name] if folder / name in self._folders else []
                else:
                    self._copy(folder / name)
        for repository, commit in self._commits.items():
            for file in harmless_files(repository, commit) if repository.root.is_dir() else ():
                self._lend(file)

    def _lend(self, file: Path) -> None:
        """Give the copy one of today's files, unless the revision has its own, or lacks the package."""
        copy = self._mirrored(file)
        owner = file.parent.parent if file.parent.suffix == ".egg-info" else file.parent
        if owner in self._folders and not os.path.lexists(copy):
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(file, copy)

    def _fetch_link(self, link: Path) -> None:
        real = self._resolve(link)
        if real and not real.is_relative_to(self._root):  # it has no history, so it is read where it is
            self._mirrored(link).unlink()
            self._mirrored(link).symlink_to(real)

    def fetch_folder(self, folder: Path) -> Path:
        """The copy of an absolute folder, even if the revision lacks it."""
        self._mirrored(folder).mkdir(parents=True, exist_ok=True)
        return self._mirrored(folder)

    def fetch_file(self, path: Path) -> bool:
        """Copy one file and, if it is a config, those that it names. Returns whether the revision has it."""
        pending = [path]
        while pending:
            file = pending.pop()
            folder, real = self._resolve(file.parent), self._resolve(file)
            if folder is None or real is None or self._is_folder(real) or folder / file.name in self._fetched:
                continue
            self._fetched.add(folder / file.name)
            self._copy(real)
            if file.suffix.lower() in CONFIG_SUFFIXES:
                pending += self._named_by(folder / file.name)
        return self._mirrored(path).is_file()

    def fetch_renamed(self, path: Path) -> Path | None:
        """The copy of a file or a report's folder that had another name in the revision."""
        file = path / LAYERS_FILE if path.is_dir() else path
        was = self._renames().get(file.parent.resolve() / file.name)
        if was is None or was.suffix.lower() not in (file.suffix.lower(), *CONFIG_SUFFIXES):
            return None
        return self.fetch(was.parent if path.is_dir() else was)

    def explained(self, error: InputError) -> InputError:
        """The same error, with `REF:path` in place of the scratch folder."""

        def named(text: str) -> str:
            return text.replace(f"{self._mirrored(self._root)}{os.sep}", f"{self.ref}:").replace(str(self._scratch), "")

        message = named(error.message)
        if str(self._scratch) in str(error):
            message = message.replace("git lfs pull", f"git lfs fetch origin {self.ref}")
        return type(error)(message, error.where and Position(named(error.where.file), *error.where[1:]))

    def _mirrored(self, path: Path) -> Path:
        # The whole path is kept, so that `../..` in a config stays inside the scratch folder.
        return self._scratch.joinpath(*path.parts[1:])

    def _networks_in(self, folder: Path, entered: set[Path]) -> Iterator[Path]:
        """The configs and tables at any depth, as `build` would find them."""
        real = self._resolve(folder)
        if real is None or real in entered or not self._is_folder(real):
            return
        entered.add(real)
        names = self._folders[real].entries if real in self._folders else [path.name for path in real.iterdir()]
        for path in (folder / name for name in names if not name.startswith(".")):
            if path.name in _TABLES or path.suffix.lower() in CONFIG_SUFFIXES:
                yield path
            yield from self._networks_in(path, entered)

    def _named_by(self, config: Path) -> Iterator[Path]:
        try:
            content = load(self._mirrored(config))
        except InputError:  # reported when the config is used
            return
        for key, value in content.items() if isinstance(content, Map) else ():
            if plain_word(key) in _NAMING_KEYS and isinstance(value, str) and value.strip().isprintable():
                named = config.parent / value.strip()
                if Path(value.strip()).is_absolute() and named.is_relative_to(self._root):
                    where = Position(str(self._mirrored(config)), (content.where(key) or Position("")).line)
                    remedy = "which would be read as it is today; use a relative path"
                    raise self.explained(InputError(f"`{key}` is an absolute path, {remedy}", where))
                yield from (Path(f"{named}{suffix}") for suffix in ("", *CONFIG_SUFFIXES))

    def _resolve(self, path: Path, links: int = 0) -> Path | None:
        """Where a path led, or None if nowhere. The folders and links on its way are made in the scratch folder."""
        here = Path(path.anchor)
        for part in path.parts[1:]:
            if links > _MOST_LINKS or not self._is_folder(here):
                return None
            self._mirrored(here).mkdir(exist_ok=True)
            if part == "..":
                here = here.parent
                continue
            here = here / part
            if not self._exists(here):
                return None
            if target := self._link_target(here):
                real = self._resolve(here.parent / target, links + 1)
                if real is None:
                    return None
                if not self._mirrored(here).is_symlink():
                    self._mirrored(here).symlink_to(self._mirrored(real))
                here = real
        if self._is_folder(here):
            self._mirrored(here).mkdir(exist_ok=True)
        return here

    def _entry(self, path: Path) -> TreeEntry | None:
        folder = self._folders.get(path.parent)
        return folder.entries.get(path.name) if folder else None

    def _exists(self, path: Path) -> bool:
        if path.parent in self._folders:
            return self._entry(path) is not None
        return os.path.lexists(path)

    def _is_folder(self, path: Path) -> bool:
        if path in self._folders:
            return True
        entry = self._entry(path)
        if entry is None:
            return os.path.isdir(path)  # noqa: PTH112
        if entry.mode == SUBMODULE_MODE:
            self._add_submodule(path, entry.object)
        return entry.mode in (FOLDER_MODE, SUBMODULE_MODE)

    def _link_target(self, path: Path) -> Path | None:
        entry = self._entry(path)
        if entry is None:
            return path.readlink() if path.is_symlink() else None
        if entry.mode != LINK_MODE:
            return None
        target = io.BytesIO()
        self._folders[path.parent].repository.copy_blob(entry.object, target, self._cleanup)
        return Path(os.fsdecode(target.getvalue()))

    def _add_tree(self, repository: Repository, commit: str) -> None:
        self._commits[repository] = commit
        self._folders |= {path: _PastFolder(repository, entries) for path, entries in repository.tree(commit).items()}

    def _add_submodule(self, path: Path, commit: str) -> None:
        outer = self._folders[path.parent].repository
        repository = outer.submodule(path)
        if repository is None:  # it is empty today too
            self._folders[path] = _PastFolder(outer, {})
        elif repository.commit(commit):
            self._add_tree(repository, commit)
        else:
            message = f"this submodule lacks {commit}, its commit in {self.ref}; run `git fetch origin {commit}` in it"
            raise InputError(message, path)

    def _copy(self, file: Path) -> None:
        copy, entry = self._mirrored(file), self._entry(file)
        if os.path.lexists(copy):
            return
        if entry is None:
            copy.symlink_to(file)
            return
        repository = self._folders[file.parent].repository
        with copy.open("w+b") as content:
            repository.copy_blob(entry.object, content, self._cleanup)
            content.seek(0)
            pointer = _LFS_POINTER.match(content.read(1024))
        if pointer:
            name = pointer[1].decode()
            if (stored := repository.lfs_objects / name[:2] / name[2:4] / name).is_file():
                copy.unlink()
                copy.symlink_to(stored)
