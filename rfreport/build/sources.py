"""The source of a report: how it is written down beside the CSVs, and when it is known to be gone."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from rfreport.build.discover import DEFAULT_FOLDER, Source, files_in
from rfreport.files import CONFIG_SUFFIXES, package_folder, report_name
from rfreport.output_names import SOURCE_FILE
from rfreport.references import ZOOS, code_reference


def _file_of(source: Source) -> Source:
    """The file of `FILE.py:NAME`; any other source as it is."""
    code = code_reference(source) if isinstance(source, str) else None
    return code.file if code and code.file else source


def exists(source: Source) -> bool:
    """Anything but a plain "no such file" counts as yes."""
    source = _file_of(source)
    if isinstance(source, str):
        return True
    try:
        source.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass
    return True


def is_same(one: Source, other: Source) -> bool:
    """Links to one config from two folders are two networks, since `extends` starts at the link."""
    if isinstance(one, str) and isinstance(other, str) and report_name(one) == report_name(other):
        one, other = _file_of(one), _file_of(other)
    if isinstance(one, str) or isinstance(other, str) or one == other:
        return one == other
    try:
        return report_name(one) == report_name(other) and one.samefile(other) and one.parent.samefile(other.parent)
    except OSError:
        return False


def shown(source: Source) -> str:
    """From the current folder, where it lies inside that."""
    if Path(source).is_relative_to(Path.cwd()):
        return str(Path(source).relative_to(Path.cwd()))
    return str(source)


class SourceTree:
    """The project around an output folder: its git work tree, or else the folder that holds it."""

    def __init__(self, output: Path, named: Iterable[Source], searched: Iterable[Path]) -> None:
        output = _absolute(output)
        work_tree = next((folder for folder in output.parents if os.path.lexists(folder / ".git")), None)
        self._in_git = work_tree is not None
        self.root = (work_tree or output.parent).resolve()
        self._output = self._placed(output)
        self._named = [source for source in named if isinstance(source, Path)]
        self._searched = [self._placed(folder) for folder in searched]
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def _placed(self, path: Path) -> Path:
        """An absolute path that keeps the links inside the project, which a clone has too, and no others."""
        path = _absolute(path)
        if path.is_relative_to(self.root):
            return path
        for folder in reversed((path, *path.parents)):
            if (real := Path(os.path.realpath(folder))).is_relative_to(self.root):
                return real / path.relative_to(folder)
        return path.parent.resolve() / path.name

    def record(self, name: str, source: Source) -> bytes:
        """The content of a report's source file: the same wherever the project is, and wherever the build is run."""
        if isinstance(source, str):
            file = _file_of(source)
            if isinstance(file, Path):
                entry = {"code": f"{self._from_report(name, file)}:{name}"}
            else:
                entry = {"zoo" if source.startswith(ZOOS) else "module": source}
        elif source.absolute().parent == self._shipped and self._shipped.parent != self.root:
            entry = {"shipped": name}
        else:
            entry = {"file": self._from_report(name, source)}
        return f"{json.dumps(entry)}\n".encode()

    def _from_report(self, name: str, file: Path) -> str:
        path = self._placed(file.parent) / file.name
        with suppress(ValueError):  # no relative path leads to another drive
            path = Path(os.path.relpath(path, self._output / name))
        return path.as_posix()

    @cached_property
    def _shipped(self) -> Path:
        return package_folder("configs")

    def recorded(self, name: str) -> list[Source]:
        """What a folder's source file names: one source, or two after a merge conflict.

        A source with another name is passed over, since the folder is then a copy that someone made of a report.
        """
        try:
            lines = (self._output / name / SOURCE_FILE).read_bytes().splitlines()
        except OSError:
            return []
        sources: list[Source] = []
        for line in lines:
            with suppress(ValueError):
                match json.loads(line):
                    case {"zoo": str(model)} | {"module": str(model)}:
                        sources.append(model)
                    case {"code": str(code)}:
                        sources.append(os.path.normpath(self._output / name / code))
                    case {"shipped": str(network)}:
                        sources.append(self._shipped / f"{network}.yaml")
                    case {"file": str(path)}:
                        sources.append(Path(os.path.normpath(self._output / name / path)))
        return [source for source in sources if report_name(source) == name]

    def rebased(self, sources: dict[str, str]) -> dict[str, Path]:
        """Absolute paths from before the project was perhaps moved or copied, as they are now.

        Its old place shows where a path ends as that of a config of this build does. Paths outside it are dropped.
        """
        paths = {name: Path(source) for name, source in sources.items()}
        old_roots = [self.root] if any(path.is_relative_to(self.root) for path in paths.values()) else []
        for source in map(self._placed, self._named):
            old = paths.get(report_name(source))
            if old and source.is_relative_to(self.root):
                ending = source.relative_to(self.root).parts
                if old.parts[-len(ending) :] == ending:
                    old_roots.append(Path(*old.parts[: -len(ending)]))
        return {
            name: self.root / path.relative_to(old_roots[0])
            for name, path in paths.items()
            if old_roots and path.is_relative_to(old_roots[0])
        }

    def is_gone(self, source: Source) -> bool:
        """Whether a source was deleted, and has not merely been moved, or left behind by this copy of the project."""
        source = _file_of(source)
        if isinstance(source, str) or exists(source):
            return False
        searched = any(source.is_relative_to(folder) for folder in self._searched)
        if not searched and not source.is_relative_to(self.root):
            return False
        if any(folder.is_symlink() and not folder.exists() for folder in source.parents):
            return False
        if self.namesakes(report_name(source), source) or self.is_misplaced(source):
            return False
        real = Path(os.path.realpath(source))
        if not (self._in_git and real.is_relative_to(self.root)):
            return True
        from rfreport.diff.repository import is_ignored, is_withheld

        return not is_withheld(self.root, real) and (searched or not is_ignored(self.root, real))

    def is_misplaced(self, source: Source) -> bool:
        """Whether a source may only seem to be missing, since the output folder has been moved to another depth.

        Its recorded path then leads nowhere, but the same steps down from the top of the project lead to a file.
        """
        file = _file_of(source)
        if isinstance(file, str) or exists(file) or any(map(file.is_relative_to, self._searched)):
            return False
        fork = next((folder for folder in file.parents if self._output.is_relative_to(folder)), file.parent)
        tops = [top for top in (self.root, Path.cwd()) if self._output.is_relative_to(top)]
        return any(exists(top / file.relative_to(fork)) for top in tops)

    def committed_configs(self, name: str) -> list[Path]:
        """The configs of a report's name that the project had when the report was last committed."""
        if not self._in_git:
            return []
        from rfreport.diff.repository import files_committed_with

        files = files_committed_with(self.root, self._output / name)
        configs = [file for file in files if file.suffix.lower() in CONFIG_SUFFIXES and report_name(file) == name]
        return [config for config in configs if any(map(config.is_relative_to, self._source_folders))]

    def has_possible_source(self, name: str) -> bool:
        """Whether any config or model file of the project could have made a report of this name."""
        from rfreport.diff.repository import is_withheld
        from rfreport.readers.formats import READERS

        files = [it for it in self._project_files.get(name, ()) if it.suffix.lower() in (*CONFIG_SUFFIXES, *READERS)]
        return any(exists(file) or (self._in_git and is_withheld(self.root, file)) for file in files)

    @cached_property
    def _project_files(self) -> dict[str, list[Path]]:
        """By report name. What git does not list is searched two levels deep, since data sets may lie below."""
        from rfreport.diff.repository import project_files

        files = [*self.root.glob("*.*"), *self.root.glob("[!.]*/*.*")]
        if self._in_git:
            files += project_files(self.root)
        by_name: dict[str, list[Path]] = {}
        for file in files:
            by_name.setdefault(report_name(file), []).append(file)
        return by_name

    def namesakes(self, name: str, like: Source | None = None) -> list[Path]:
        """Files that would write this report, in `configs` and in the folders that this build or `like` is from."""
        folders, suffixes = set(self._source_folders), set(CONFIG_SUFFIXES)
        if isinstance(like, Path):
            folders.add(self._top_folder(self._placed(like)))
            suffixes.add(like.suffix.lower())
        found = [path for folder in sorted(folders) for path in self._listing(folder).get(name, ())]
        return [path for path in found if path.suffix.lower() in suffixes]

    @cached_property
    def _source_folders(self) -> set[Path]:
        around = (folder / DEFAULT_FOLDER for folder in self._output.parents if folder.is_relative_to(self.root))
        folders = {self._top_folder(self._placed(path)) for path in self._named}
        return folders | set(islice(filter(Path.is_dir, around), 1))

    def _top_folder(self, file: Path) -> Path:
        """The outermost folder of the project that holds a file and not the output; else the file's own."""
        for folder in reversed(file.parents):
            if self._is_source_folder(folder):
                return folder
        return file.parent

    def _is_source_folder(self, folder: Path) -> bool:
        return folder.is_relative_to(self.root) and not self._output.is_relative_to(folder)

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            # Neither the whole project nor a folder outside it is searched in depth: data sets may lie there.
            files = files_in(folder, lambda _: None) if self._is_source_folder(folder) else folder.glob("*.*")
            for file in files:
                listing.setdefault(report_name(file), []).append(file)
        return self._listings[folder]


def _absolute(path: Path) -> Path:
    """`..` is resolved on the disk, since it may follow a link."""
    parts = path.absolute().parts
    if ".." not in parts:
        return path.absolute()
    last = len(parts) - parts[::-1].index("..")
    return Path(os.path.realpath(Path(*parts[:last])), *parts[last:])
