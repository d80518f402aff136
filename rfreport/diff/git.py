"""A path as it was in a git revision, copied to a scratch folder. The work tree and the index are only read."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from rfreport.config.source import Map, load
from rfreport.config.words import plain_word
from rfreport.diff.saved import FINDINGS_FILE, LAYERS_FILE, SUMMARY_FILE
from rfreport.errors import InputError, Position
from rfreport.files import CONFIG_SUFFIXES

_NAMING_KEYS = ("extends", "model", "baseline")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})")
_CHUNK = 2**20


@contextmanager
def revision(ref: str, path: Path) -> Iterator["Revision"]:
    """`path` tells which repository is meant."""
    start = next(folder for folder in (path, *path.parents) if os.path.isdir(folder))  # noqa: PTH112
    found = _git(start, "rev-parse", "--show-toplevel", "--git-common-dir")
    if found.returncode:
        said = os.fsdecode(found.stderr).strip().partition("\n")[0]
        raise InputError(f"`--against` needs a path in a git repository, and git says: {said}", path)
    root, store = os.fsdecode(found.stdout).splitlines()
    commit = _git(start, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if commit.returncode:
        raise InputError(f"git knows no revision `{ref}`; check the name or, in a shallow clone, fetch it first")
    command = ["git", "-C", root, "cat-file", "--batch", "--follow-symlinks"]
    with (
        TemporaryDirectory(prefix="rfreport-") as scratch,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch,
    ):
        assert batch.stdin and batch.stdout
        pipes = batch.stdin, batch.stdout
        yield Revision(ref, commit.stdout.decode().strip(), Path(root), start / store, Path(scratch).resolve(), pipes)


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", "--literal-pathspecs", "-C", folder, *arguments], capture_output=True)
    except OSError as error:
        raise InputError(f"`--against` needs git, which cannot be run: {error.strerror}; install it") from None


class Revision:
    def __init__(
        self, ref: str, commit: str, root: Path, store: Path, scratch: Path, pipes: tuple[IO[bytes], IO[bytes]]
    ) -> None:
        self.ref = ref
        self._commit = commit
        self._root = root.resolve()
        self._store = store
        self._scratch = scratch
        self._requests, self._answers = pipes
        self._asked: set[Path] = set()

    def fetch(self, path: Path) -> Path | None:
        """The copy of an absolute path, beside all that it needs; None if the revision has nothing there to read."""
        listed = _git(self._root, "ls-tree", "-rz", "--name-only", self._commit, "--", str(path)).stdout
        inside = [self._root / os.fsdecode(name) for name in listed.split(b"\0") if name]
        tables = (LAYERS_FILE, FINDINGS_FILE, SUMMARY_FILE)
        pending = [path, *(file for file in inside if file.name in tables or file.suffix.lower() in CONFIG_SUFFIXES)]
        if path / LAYERS_FILE in pending:
            pending.append(path.parent / SUMMARY_FILE)
        while pending:
            file = Path(os.path.normpath(pending.pop()))
            if file not in self._asked:
                self._asked.add(file)
                if self._copy(file) and file.suffix.lower() in CONFIG_SUFFIXES:
                    pending += self._named_by(file)
        return self._mirrored(path) if self._mirrored(path).exists() else None

    def explained(self, error: InputError) -> InputError:
        """The same error, with `REF:path` in place of the scratch folder."""

        def named(text: str) -> str:
            return text.replace(f"{self._mirrored(self._root)}{os.sep}", f"{self.ref}:").replace(str(self._scratch), "")

        where = error.where and Position(named(error.where.file), *error.where[1:])
        return InputError(named(error.message), where)

    def _mirrored(self, path: Path) -> Path:
        # The whole path is kept, so that `../..` in a config stays inside the scratch folder.
        return self._scratch.joinpath(*path.parts[1:])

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

    def _copy(self, file: Path) -> bool:
        copy = self._mirrored(file)
        if not file.is_relative_to(self._root):  # it has no history, so both sides read today's
            return os.path.isfile(file) and self._link(copy, file)  # noqa: PTH113
        name = os.fsencode(file.relative_to(self._root).as_posix())
        if b"\n" in name:
            return False
        self._requests.write(b"%s:%s\n" % (self._commit.encode(), name))
        self._requests.flush()
        *heading, length = self._answers.readline().split() or [b""]
        if not length.isdigit():  # missing
            return False
        left = int(length)
        if heading[-1] != b"blob":  # a folder, or a link that leads out of the repository
            target = self._answers.read(left + 1)[:-1]
            return heading[-1] == b"symlink" and self._link(copy, self._root / os.fsdecode(target))
        first = self._answers.read(min(left, _CHUNK))
        left -= len(first)
        if (stored := self._in_lfs(first)) and not left:
            self._link(copy, stored)
        else:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as output:
                output.write(first)
                while chunk := self._answers.read(min(left, _CHUNK)):
                    left -= output.write(chunk)
        self._answers.readline()
        return True

    def _in_lfs(self, content: bytes) -> Path | None:
        """The file that a Git LFS pointer stands for, if it has been fetched."""
        oid = pointer[1].decode() if (pointer := _LFS_POINTER.match(content)) else ""
        stored = self._store / "lfs" / "objects" / oid[:2] / oid[2:4] / oid
        return stored if stored.is_file() else None

    @staticmethod
    def _link(copy: Path, target: Path) -> bool:
        if not target.is_file():
            return False
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.symlink_to(target)
        return True
