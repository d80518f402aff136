"""Asking git about a repository. Nothing here writes to one."""

import os
import subprocess
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from rfreport.errors import InputError

FOLDER_MODE, LINK_MODE, SUBMODULE_MODE = "040000", "120000", "160000"
# git sets these for a hook. They fit the hook's own folder and repository, and mislead anywhere else.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX")


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def _git(*arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], capture_output=True, env=_environment())


def is_withheld(root: Path, file: Path) -> bool:
    """Whether git may have a file that it has not checked out: in an absent submodule, or a sparse checkout."""
    folder = next(folder for folder in file.parents if folder.is_dir())
    try:
        listed = _git("--literal-pathspecs", "-C", root, "ls-files", "-tsz", "--", folder).stdout
    except OSError:  # no git to ask
        return False
    for line in filter(None, os.fsdecode(listed).split("\0")):
        details, _, name = line.partition("\t")
        tag, mode, *_ = details.split()
        if root / name == file and tag == "S":
            return True
        if root / name == folder and mode == SUBMODULE_MODE and not (folder / ".git").exists():
            return True
    return False


def is_ignored(root: Path, file: Path) -> bool:
    """No clone has such a file, so its absence says nothing."""
    try:
        return _git("-C", root, "check-ignore", "--quiet", "--", file).returncode == 0
    except OSError:
        return False


def _listed_files(root: Path, *arguments: str) -> list[Path]:
    try:
        listed = _git("-C", root, *arguments).stdout
    except OSError:
        return []
    return [root / name for name in os.fsdecode(listed).split("\0") if name]


def project_files(root: Path) -> list[Path]:
    """All that git tracks or could track. Some may have been deleted, or not be checked out."""
    return _listed_files(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")


def files_committed_with(root: Path, path: Path) -> list[Path]:
    """Every file of the last commit that changed a path."""
    try:
        commit = _git("--literal-pathspecs", "-C", root, "rev-list", "-1", "HEAD", "--", path).stdout.decode().strip()
    except OSError:
        return []
    return _listed_files(root, "ls-tree", "-rz", "--name-only", commit) if commit else []


class TreeEntry(NamedTuple):
    mode: str
    object: str


class Repository:
    def __init__(self, root: Path, git_folder: Path) -> None:
        self.root = root
        self._git_folder = git_folder
        self._options = ("--git-dir", git_folder, "--work-tree", root)
        self._batch: subprocess.Popen[bytes] | None = None

    @classmethod
    def around(cls, path: Path) -> "Repository":
        """The innermost one whose work tree holds an absolute path."""
        start = next(folder for folder in (path, *path.parents) if os.path.isdir(folder))  # noqa: PTH112
        git_folder, work_tree = os.environ.get("GIT_DIR"), os.environ.get("GIT_WORK_TREE")
        try:
            found = _git("-C", start, "rev-parse", "--show-toplevel", "--absolute-git-dir")
        except OSError as error:
            raise InputError(f"`--against` needs git, which cannot be run: {error.strerror}; install it") from None
        lines = [Path(line).resolve() for line in os.fsdecode(found.stdout).splitlines()]
        if git_folder and work_tree:
            # Only the environment ties a work tree with no `.git` to its repository.
            root = Path(work_tree).resolve()
            if start.is_relative_to(root) and (found.returncode or not lines[0].is_relative_to(root)):
                return cls(root, Path(git_folder).resolve())
        if found.returncode:
            said = os.fsdecode(found.stderr).strip().partition("\n")[0]
            raise InputError(f"`--against` needs a path in a git repository, and git says: {said}", path)
        return cls(*lines)

    def superproject(self) -> "Repository | None":
        found = os.fsdecode(_git("-C", self.root, "rev-parse", "--show-superproject-working-tree").stdout).strip("\n")
        return Repository.around(Path(found)) if found else None

    def submodule(self, folder: Path) -> "Repository | None":
        """None if it is not checked out. git keeps the objects of one that has since been removed."""
        if (folder / ".git").exists():
            return Repository.around(folder)
        kept = self._git_folder / "modules" / folder.relative_to(self.root)
        return Repository(folder, kept) if kept.is_dir() and not folder.exists() else None

    def commit(self, ref: str) -> str | None:
        found = _git(*self._options, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return None if found.returncode else found.stdout.decode().strip()

    def tree(self, commit: str) -> dict[Path, dict[str, TreeEntry]]:
        """The entries of each folder of a commit."""
        listed = _git(*self._options, "ls-tree", "-rtz", "--full-tree", commit).stdout
        folders: dict[str, dict[str, TreeEntry]] = {"": {}}
        for line in filter(None, os.fsdecode(listed).split("\0")):
            details, _, path = line.partition("\t")
            mode, _, object_name = details.split()
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder, {})[name] = TreeEntry(mode, object_name)
        return {self.root / folder: entries for folder, entries in folders.items()}

    def renames(self, commit: str) -> dict[Path, Path]:
        """The name in a commit of each file that git takes for renamed since, in the index or in the work tree.

        The likeness asked for is low, since one edit is a large share of a short config.
        """
        found: dict[Path, Path] = {}
        for where in ([], ["--cached"]):
            options = ["-z", "--find-renames=25%", "--diff-filter=R", "--name-status", *where]
            listed = _git("-C", self.root, *self._options, "diff-index", *options, commit).stdout
            words = os.fsdecode(listed).split("\0")  # a status, the old name and the new, for each file
            found |= {self.root / new: self.root / old for old, new in zip(words[1::3], words[2::3])}
        return found

    def ignored(self) -> list[Path]:
        """What git ignores in the work tree. A folder stands for all that is in it."""
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return _listed_files(self.root, *map(str, self._options), *listing)

    def changed_since(self, commit: str) -> list[Path]:
        """The files that differ from a commit's, or are new and not ignored."""
        options = list(map(str, self._options))
        # Not `diff`, which refreshes the index. This one lists a file that was only touched, too.
        touched = _listed_files(self.root, *options, "diff-index", "-z", "--name-only", commit)
        return touched + _listed_files(self.root, *options, "ls-files", "-z", "--others", "--exclude-standard")

    def copy_blob(self, name: str, target: IO[bytes], cleanup: ExitStack) -> None:
        """One git process serves all, until `cleanup` ends it."""
        if self._batch is None:
            command = ["git", *map(str, self._options), "cat-file", "--batch"]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment())
            self._batch = cleanup.enter_context(process)
        requests, answers = self._batch.stdin, self._batch.stdout
        assert requests and answers
        requests.write(f"{name}\n".encode())
        requests.flush()
        length = answers.readline().strip().rpartition(b" ")[2]
        if not length.isdigit():
            raise InputError(f"git lacks the object {name}; fetch the revision in full", self.root)
        left = int(length)
        while chunk := answers.read(min(left, 2**20)):
            left -= target.write(chunk)
        answers.readline()

    @cached_property
    def lfs_objects(self) -> Path:
        """Linked work trees share them."""
        common = _git(*self._options, "rev-parse", "--git-common-dir").stdout
        return Path(os.fsdecode(common).strip("\n")).absolute() / "lfs" / "objects"
